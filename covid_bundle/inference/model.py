"""An exported model: where its files are, and what it says of itself."""

import json
import os
import shutil
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from covid_bundle import formats
from covid_bundle.caveats import Caveat
from covid_bundle.classes import Classes
from covid_bundle.errors import ModelError, first_line
from covid_bundle.formats import BUNDLE_IN_RUN, CHECKPOINTS, FINGERPRINTS, METADATA, METADATA_KEY, WEIGHTS, Stored
from covid_bundle.imaging.outlining.pattern import OpacityPattern
from covid_bundle.imaging.picture_check import Shown
from covid_bundle.imaging.preprocessing import Kind
from covid_bundle.inference.decision import Decision
from covid_bundle.inference.pooling import Pooling, Probabilities
from covid_bundle.inference.record import OutlinerInfo, TrainingRecord, read_caveats
from covid_bundle.inference.study_rule import StudyRule
from covid_bundle.locations import BUNDLE_ROOT
from covid_bundle.settings import ModelCard, Preprocessing

__all__ = ["WEIGHTS", "Model", "ModelInfo", "ModelLike", "load_model"]  # the configs of format 1 look for WEIGHTS here

SHIPPED = "shipped"


@dataclass(frozen=True)
class ModelInfo:
    """All that is needed to use the weights rightly. It never holds a patient's id or a path.

    Attributes:
        id: the start of a SHA-256 of the weights, the outliner's included, and of what ``calibrate`` has fitted.
        network: its registered name or, for a user's own, its class's.
        own_network: for a user's own, the ids of a config that define it, or none of them if they hold a path.
        image_decision: for one picture of a CT slice, and for whatever has no ``study_decision``.
        study_decision: fitted on whole studies or patients, if the validation data had enough of them.
        caveats: what any output of this model must say.
        outliner: None for radiographs, and in a model from before there were any.
        study_rule: where there is one, it makes a CT's probabilities from its outlines and slices, in place of pooling.
        checks_pictures: false if most of those that it was trained on would themselves have been refused as no chest.
        calibrated_on: after ``calibrate``, how many positive and other studies that had.
    """

    id: str
    network: str
    network_arguments: dict[str, Any]
    own_network: dict[str, Any] | None
    preprocessing: Preprocessing
    classes: Classes
    top_fraction: float
    image_decision: Decision
    study_decision: Decision | None
    caveats: tuple[Caveat, ...]
    training: TrainingRecord
    outliner: OutlinerInfo | None = None
    study_rule: StudyRule | None = None
    checks_pictures: bool = True
    calibrated_on: dict[str, int] | None = None

    @property
    def pooling(self) -> Pooling:
        return Pooling(self.classes, self.top_fraction)

    @property
    def card(self) -> ModelCard:
        return self.training.settings.model_card

    def decision(self, kind: Kind) -> Decision:
        whole_study = kind == "ct" or self.preprocessing.modality == "xray"
        return (whole_study and self.study_decision) or self.image_decision

    def study_probabilities(self, scores: Probabilities, pattern: OpacityPattern | None) -> Probabilities | None:
        """From its slices' scores, before the decision's calibration. None if the network calls every slice NiCT."""
        return self.study_rule(pattern, scores) if self.study_rule and pattern else self.pooling(scores)

    def picture_probabilities(self, scores: Probabilities, shown: Shown) -> Probabilities | None:
        """From the network's for it, NiCT too. None if it shows no chest, unless the model has a class for that."""
        if shown == "chest" or not self.checks_pictures:
            return scores
        if shown == "no_lung" and self.classes.uninformative:
            return np.eye(len(self.classes))[self.classes.index(self.classes.uninformative)]
        return None

    def to_dict(self) -> Stored:
        records = {"training": self.training.to_dict(), "outliner": self.outliner and self.outliner.to_dict()}
        return formats.MODEL.stamp(asdict(self) | records)

    @classmethod
    def from_dict(cls, stored: Stored) -> "ModelInfo":
        def decision(fields: Stored) -> Decision:
            return Decision(fields["threshold"], fields["scale"], tuple(fields["bias"]), fields.get("against_rest"))

        typed: Stored = {
            "preprocessing": Preprocessing(**stored["preprocessing"]),
            "classes": Classes(**stored["classes"] | {"names": tuple(stored["classes"]["names"])}),
            "image_decision": decision(stored["image_decision"]),
            "study_decision": stored["study_decision"] and decision(stored["study_decision"]),
            "caveats": read_caveats(stored["caveats"]),
            "training": TrainingRecord.from_dict(stored["training"]),
            "study_rule": stored.get("study_rule") and StudyRule(**stored["study_rule"]),
            "outliner": stored.get("outliner") and OutlinerInfo.from_dict(stored["outliner"]),
        }
        return cls(**stored | typed)


@dataclass(frozen=True)
class StoredOutliner:
    """An outliner's files, which lie under ``root`` as they do in a bundle."""

    root: Path
    info: OutlinerInfo

    @property
    def onnx(self) -> Path:
        return _existing(self.root / formats.OUTLINER_ONNX)

    @property
    def weights(self) -> Path:
        return _existing(self.root / formats.OUTLINER_WEIGHTS)

    def fingerprints(self) -> frozenset[str]:
        """Hashes of the studies that it was trained on."""
        return frozenset(_existing(self.root / formats.OUTLINER_FINGERPRINTS).read_text().split())

    def copy_to(self, root: Path) -> None:
        for name in formats.OUTLINER_FILES:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(_existing(self.root / name), root / name)


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise ModelError(f"{path} is missing from the model.")
    return path


@dataclass(frozen=True)
class Model:
    """``root`` is the bundle's folder, and ``run`` the run's around it, if it was loaded as one."""

    root: Path
    info: ModelInfo
    run: Path | None = None

    def file(self, name: str) -> Path:
        return _existing(self.root / name)

    def fingerprints(self) -> frozenset[str]:
        """Hashes of the prepared images that the classifier was trained on."""
        return frozenset(self.file(FINGERPRINTS).read_text().split())

    def calibration_fingerprints(self) -> frozenset[str]:
        """Those of the images that ``calibrate`` has used."""
        if not self.info.calibrated_on:
            return frozenset()
        return frozenset(self.file(formats.CALIBRATION_FINGERPRINTS).read_text().split())

    @cached_property
    def outliner(self) -> StoredOutliner | None:
        """None for radiographs. A CT model from before there were outliners has the shipped one."""
        if self.info.preprocessing.modality != "ct":
            return None
        owner = self if self.info.outliner else load_model()
        assert owner.info.outliner is not None
        return StoredOutliner(owner.root, owner.info.outliner)

    @property
    def outliner_onnx(self) -> Path | None:
        return self.outliner.onnx if self.outliner else None


ModelLike = Model | str | os.PathLike[str] | None


def load_model(path: ModelLike = None) -> Model:
    """Open a run or an exported bundle. No path, or the word "shipped", means the package's own model."""
    if isinstance(path, Model):
        return path
    folder = BUNDLE_ROOT if path is None or (str(path) == SHIPPED and not Path(path).exists()) else Path(path)
    if not folder.exists():
        raise ModelError(f"The model {folder} does not exist.")
    is_run = (folder / BUNDLE_IN_RUN / METADATA).is_file()
    root = folder / BUNDLE_IN_RUN if is_run else folder
    if not (root / METADATA).is_file():
        unfinished = (folder / CHECKPOINTS).is_dir()
        what = "a run that has not finished; resume it" if unfinished else "neither a run nor an exported bundle"
        raise ModelError(f"{folder} is {what}.")
    try:
        metadata = json.loads((root / METADATA).read_bytes())
        if METADATA_KEY not in metadata:
            raise ModelError(f"{folder} holds no trained model; name a run or an exported bundle with --model.")
        needs = f"covid_bundle {metadata['required_packages_version']['covid_bundle']} or later"
        info = ModelInfo.from_dict(formats.MODEL.upgrade(metadata[METADATA_KEY], folder, needs))
        return Model(root, info, folder if is_run else None)
    except (ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{root / METADATA} is damaged: {first_line(error)}.") from error
