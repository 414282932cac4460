"""All that we store for a later release to open: each file's name, its format's version, and the upgrades on load."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covid_bundle.caveats import VALIDATION_SPLIT, Kind
from covid_bundle.errors import ModelError, first_line

Stored = dict[str, Any]

# In a bundle.
METADATA = "configs/metadata.json"
METADATA_KEY = "covid_bundle"
WEIGHTS = "models/model.pt"
TORCHSCRIPT = "models/model.ts"
ONNX = "models/model.onnx"
HEAT_ONNX = "models/heat.onnx"  # only where the network scores each place
FINGERPRINTS = "models/seen_images.txt"
MODEL_CARD = "docs/README.md"
DATA_LICENSE = "docs/data_license.txt"
OUTLINER_WEIGHTS = "models/outliner.pt"
OUTLINER_ONNX = "models/outliner.onnx"
OUTLINER_FINGERPRINTS = "models/outliner_seen_images.txt"
OUTLINER_FILES = (OUTLINER_WEIGHTS, OUTLINER_ONNX, OUTLINER_FINGERPRINTS)
CALIBRATION_FINGERPRINTS = "models/calibration_images.txt"  # only after calibrate
MODEL_FILES = (METADATA, WEIGHTS, TORCHSCRIPT, ONNX, FINGERPRINTS, HEAT_ONNX, *OUTLINER_FILES, CALIBRATION_FINGERPRINTS)

# In a run.
BUNDLE_IN_RUN = "bundle"
OUTLINER_IN_RUN = "outliner"
OUTLINER_RECORD = "outliner/outliner.json"
RUN_RECORD = "run.json"
RUN_CONFIG = "config.json"
SPLIT_OF_RUN = "split.csv"
EXCLUDED_OF_RUN = "excluded.csv"
METRICS = "metrics.json"
TENSORBOARD = "tensorboard"
CHECKPOINTS = "checkpoints"
BEST_CHECKPOINT = "checkpoints/best.pt"
LAST_CHECKPOINT = "checkpoints/last.pt"

# In the folder of a cohort, of results, of an evaluation and of a comparison.
TABLE_IN_FOLDER = "cohort.csv"
RESULTS_TABLE = "results.csv"
RESULTS_INDEX = "index.html"
INPUT_STAMPS = ".inputs"
NODE_STATE = ".node"
DIGEST_LENGTH = 12
RESULT_NAME = re.compile(rf".*-[0-9a-f]{{{DIGEST_LENGTH}}}([.-].*)?")  # of all that is written for one study
EVALUATION_JSON = "evaluation.json"
EVALUATION_PAGE = "evaluation.html"
PREDICTIONS_TABLE = "predictions.csv"
FIGURES, TABLES = "figures", "tables"
OUTLINES_TABLE = "outlines.csv"
COMPARISON_JSON = "comparison.json"
COMPARISON_PAGE = "comparison.html"
COMPARISON_TABLE = "comparison.csv"


@dataclass(frozen=True)
class Format:
    """A kind of stored record. The first of ``upgrades`` turns version 1 into 2, and so on.

    A record that only gains a field with a default keeps its version.
    """

    upgrades: tuple[Callable[[Stored], Stored], ...] = ()

    @property
    def version(self) -> int:
        return len(self.upgrades) + 1

    def stamp(self, content: Stored) -> Stored:
        """The content, ready to be stored."""
        return {"format_version": self.version, **content}

    def upgrade(self, stored: Stored, file: Path, needs: str = "a later covid_bundle") -> Stored:
        """What any release has stored in ``file``, as this one would store it, less its version."""
        content = dict(stored)
        version = content.pop("format_version")
        if version > self.version:
            raise ModelError(f"{file} needs {needs}.")
        for step in self.upgrades[version - 1 :]:
            content = step(content)
        return content

    def read(self, file: Path) -> Stored:
        try:
            return self.upgrade(json.loads(file.read_bytes()), file)
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(f"{file} is damaged: {first_line(error)}.") from error


# What format 1 meant by not naming a setting. They are spelled out, since a default may change and these must not.
_IMPLIED_PREPROCESSING_1 = {"slice_gap_mm": 0.0, "margin_mm": 10.0, "volume_depth": None, "cut_by": "thresholds"}
_IMPLIED_SETTINGS_1: Stored = _IMPLIED_PREPROCESSING_1 | {"model_card": {}}
_CAVEAT_OPENINGS_1 = {
    "The model was trained on phantoms": Kind.PHANTOMS,
    "Patients are unknown": Kind.PATIENTS_UNKNOWN,
    "The split shares patients": Kind.SHARED_PATIENTS,
}


def _model_1_to_2(model: Stored) -> Stored:
    training = model["training"]
    results = {
        split: {"rows": rows, "caveats": [VALIDATION_SPLIT.text] if split == "val" else []}
        for split, rows in training.get("results", {}).items()
    }
    return model | {
        "own_network": None,
        "preprocessing": _IMPLIED_PREPROCESSING_1 | model["preprocessing"],
        "caveats": [
            {"kind": kind, "text": text}
            for text in model["caveats"]
            for opening, kind in _CAVEAT_OPENINGS_1.items()
            if text.startswith(opening)
        ],
        "training": training | {"settings": _IMPLIED_SETTINGS_1 | training["settings"], "results": results},
    }


def _run_1_to_2(run: Stored) -> Stored:
    return run | {"settings": _IMPLIED_SETTINGS_1 | run["settings"], "overlay": {}}


_IMPLIED_SETTINGS_2 = {"weight_average": 0.0}


def _model_2_to_3(model: Stored) -> Stored:
    training = model["training"]
    return model | {"training": training | {"settings": _IMPLIED_SETTINGS_2 | training["settings"]}}


def _run_2_to_3(run: Stored) -> Stored:
    return run | {"settings": _IMPLIED_SETTINGS_2 | run["settings"]}


MODEL = Format((_model_1_to_2, _model_2_to_3))
RUN = Format((_run_1_to_2, _run_2_to_3))
CHECKPOINT = Format()
STANDING = Format()
READING = Format()
RESULT = Format()
EVALUATION = Format()
COMPARISON = Format()
