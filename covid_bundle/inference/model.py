"""An exported model: where its files are, and what it says of itself."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from covid_bundle.classes import Classes
from covid_bundle.errors import ModelError, first_line
from covid_bundle.imaging import Preprocessing
from covid_bundle.imaging.study import Kind
from covid_bundle.inference.decision import Decision
from covid_bundle.inference.pooling import Pooling
from covid_bundle.locations import BUNDLE_ROOT

FORMAT_VERSION = 1
METADATA_KEY = "covid_bundle"
METADATA = "configs/metadata.json"
WEIGHTS = "models/model.pt"
TORCHSCRIPT = "models/model.ts"
ONNX = "models/model.onnx"
FINGERPRINTS = "models/seen_images.txt"
BUNDLE_IN_RUN = "bundle"
SHIPPED = "shipped"


@dataclass(frozen=True)
class ModelInfo:
    """All that is needed to use the weights rightly. It never holds a patient's id or a path.

    Attributes:
        id: the start of the weights' SHA-256.
        image_decision: for one picture of a CT slice, and for whatever has no ``study_decision``.
        study_decision: fitted on whole studies or patients, if the validation data had enough of them.
        caveats: what any report on this model must say.
        training: its settings, size and course, for reports.
    """

    id: str
    network: str
    network_arguments: dict[str, Any]
    preprocessing: Preprocessing
    classes: Classes
    top_fraction: float
    image_decision: Decision = field(default_factory=Decision)
    study_decision: Decision | None = None
    caveats: tuple[str, ...] = ()
    training: dict[str, Any] = field(default_factory=dict)

    @property
    def pooling(self) -> Pooling:
        return Pooling(self.classes, self.top_fraction)

    @property
    def card(self) -> dict[str, Any]:
        """What whoever trained it says of its ``data``, ``terms`` and ``known_failures``."""
        return dict(self.training.get("settings", {}).get("model_card", {}))

    @property
    def known_failures(self) -> tuple[str, ...]:
        return tuple(self.card.get("known_failures", ()))

    def decision(self, kind: Kind) -> Decision:
        whole_study = kind == "ct" or self.preprocessing.modality == "xray"
        return (whole_study and self.study_decision) or self.image_decision

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "ModelInfo":
        def decision(fields: dict[str, Any]) -> Decision:
            return Decision(fields["threshold"], fields["scale"], tuple(fields["bias"]))

        return cls(
            id=stored["id"],
            network=stored["network"],
            network_arguments=stored["network_arguments"],
            preprocessing=Preprocessing(**stored["preprocessing"]),
            classes=Classes(**stored["classes"] | {"names": tuple(stored["classes"]["names"])}),
            top_fraction=stored["top_fraction"],
            image_decision=decision(stored["image_decision"]),
            study_decision=stored["study_decision"] and decision(stored["study_decision"]),
            caveats=tuple(stored["caveats"]),
            training=stored["training"],
        )


@dataclass(frozen=True)
class Model:
    """``root`` is the bundle's folder, and ``run`` the run's around it, if it was loaded as one."""

    root: Path
    info: ModelInfo
    run: Path | None = None

    def file(self, name: str) -> Path:
        if not (self.root / name).is_file():
            raise ModelError(f"{self.root / name} is missing from the model.")
        return self.root / name

    def fingerprints(self) -> frozenset[str]:
        """Hashes of the prepared images that the model was trained on."""
        return frozenset(self.file(FINGERPRINTS).read_text().split())


def load_model(path: str | os.PathLike[str] | None = None) -> Model:
    """Open a run or an exported bundle. No path, or the word "shipped", means the package's own model."""
    folder = BUNDLE_ROOT if path is None or (str(path) == SHIPPED and not Path(path).exists()) else Path(path)
    if not folder.exists():
        raise ModelError(f"The model {folder} does not exist.")
    is_run = (folder / BUNDLE_IN_RUN / METADATA).is_file()
    root = folder / BUNDLE_IN_RUN if is_run else folder
    if not (root / METADATA).is_file():
        unfinished = (folder / "checkpoints").is_dir()
        what = "a run that has not finished; resume it" if unfinished else "neither a run nor an exported bundle"
        raise ModelError(f"{folder} is {what}.")
    try:
        metadata = json.loads((root / METADATA).read_bytes())
        if METADATA_KEY not in metadata:
            raise ModelError(f"{folder} holds no trained model; name a run or an exported bundle with --model.")
        if metadata[METADATA_KEY]["format_version"] > FORMAT_VERSION:
            needed = metadata["required_packages_version"]["covid_bundle"]
            raise ModelError(f"{folder} needs covid_bundle {needed} or later.")
        return Model(root, ModelInfo.from_dict(metadata[METADATA_KEY]), folder if is_run else None)
    except (ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{root / METADATA} is damaged: {first_line(error)}.") from error
