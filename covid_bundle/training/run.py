"""A run's folder. docs/training.md lists what it holds."""

import json
import platform
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from covid_bundle import __version__, processes
from covid_bundle.cohort.cohort import Cohort
from covid_bundle.cohort.table import SPLIT_OF_RUN
from covid_bundle.errors import SettingError
from covid_bundle.inference.model import BUNDLE_IN_RUN
from covid_bundle.locations import BUNDLE_ROOT
from covid_bundle.output import remove_drafts, require_unused, write_csv, write_json

FORMAT_VERSION = 1
CONFIG = "config.json"
LIBRARIES = (
    "monai",
    "torch",
    "torchvision",
    "timm",
    "pytorch-ignite",
    "numpy",
    "scipy",
    "pydicom",
    "pillow",
    "onnxruntime",
)
# Settings that may differ when a run is resumed, since they change nothing that it has learned.
FREE_ON_RESUME = ("epochs", "patience", "target_sensitivity", "model_card")
# What a stored run or model means by not naming a setting, where that is not the default.
IMPLIED_SETTINGS = {"slice_gap_mm": 0}


class RunFolder:
    """Nothing is written until ``start``."""

    def __init__(self, *, output_dir: str | Path | None = None, resume: bool = False) -> None:
        if resume and output_dir is None:
            raise SettingError("To resume, name the run as the output.")
        self.path = Path(output_dir or processes.gather(time.strftime("runs/%Y%m%d-%H%M%S"))[0])
        self.resumed = resume and (self.path / "run.json").exists()
        if self.path.resolve().is_relative_to(BUNDLE_ROOT / "models"):
            raise SettingError(f"{self.path} is the place of the shipped model; choose another output.")
        if resume and processes.is_first() and (self.resumed or any(self.path.glob(".*.run.json"))):
            remove_drafts(self.path)
        if not self.resumed and processes.is_first():
            require_unused(self.path)
        self.metrics = self.path / "metrics.json"
        self.tensorboard = self.path / "tensorboard"
        self.best_checkpoint = self.path / "checkpoints" / "best.pt"
        self.last_checkpoint = self.path / "checkpoints" / "last.pt"
        self.bundle = self.path / BUNDLE_IN_RUN

    def start(self, config: dict[str, Any], settings: dict[str, Any], cohort: Cohort) -> None:
        """Record how the run is made, or check that it goes on as it began."""
        record = {
            "format_version": FORMAT_VERSION,
            "seed": settings["seed"],
            "settings": settings,
            "versions": {"covid_bundle": __version__, "python": platform.python_version()}
            | {name: version(name) for name in LIBRARIES},
            "cases": [f"{each.fingerprint} {each.case.split} {each.case.label}" for each in cohort.cases],
        }
        if self.resumed:
            self._check_same(json.loads(json.dumps(record)))
        processes.wait_for_all()
        if not processes.is_first():
            return
        if not self.resumed:
            require_unused(self.path)  # again, since preparing the cohort may have taken hours
        write_json(self.path / "run.json", record)
        write_json(self.path / CONFIG, config)
        rows = [each.case.to_row(self.path) for each in cohort.cases]
        write_csv(self.path / SPLIT_OF_RUN, list(rows[0]), rows)
        if cohort.excluded:
            left_out = [each.case.to_row(self.path) | {"reason": each.reason} for each in cohort.excluded]
            write_csv(self.path / "excluded.csv", ["image", "label", "reason"], left_out)

    def _check_same(self, record: dict[str, Any]) -> None:
        began = json.loads((self.path / "run.json").read_bytes())
        for name, value in (IMPLIED_SETTINGS | began["settings"]).items():
            if name not in FREE_ON_RESUME and record["settings"].get(name, value) != value:
                raise SettingError(f"{self.path} began with {name} = {value!r}, so it cannot be resumed with another.")
        if began["cases"] != record["cases"]:
            raise SettingError(f"{self.path} began with other images, labels or splits, so it cannot be resumed.")
