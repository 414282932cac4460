"""Every setting of training, declared once: its default, its check, and how long it holds.

``python -m scripts.write_settings`` lists them in configs/train.json, where MONAI's tools and overlays find them.
docs/training.md says what each one does.
"""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from enum import Enum, auto
from pathlib import Path
from typing import Any, ClassVar, Literal

from covid_bundle.errors import SettingError

Modality = Literal["ct", "xray"]
OptimizerName = Literal["sgd", "adam", "adamw", "muon", "nadam", "radam"]
ScheduleName = Literal["one_cycle", "step", "plateau", "constant"]


class Scope(Enum):
    """How long a setting holds.

    Attributes:
        CALL: it is never stored in a model, which a path must not enter, nor a permission pass on from.
        FREE: it is stored, and may change when a run is resumed, since it changes nothing that has been learned.
        FIXED: it is stored, and a resumed run must keep it.
        INHERITED: it is fixed, and fine-tuning takes it over, since the weights make sense only with it.
    """

    CALL = auto()
    FREE = auto()
    FIXED = auto()
    INHERITED = auto()


CALL, FREE, FIXED, INHERITED = Scope


def setting(default: Any, scope: Scope, **limits: float) -> Any:
    """A field of Settings. ``limits`` are pydantic's: ``gt``, ``ge``, ``lt`` and ``le``."""
    metadata = {"scope": scope, **limits}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class ModelCard:
    """What only the person who trains a model can say of it."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid"}

    data: str = ""
    terms: str = ""
    known_failures: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    """The settings that decide what a network sees of a study."""

    modality: Modality = setting("ct", INHERITED)
    image_size: int = setting(192, INHERITED, ge=32, le=1024)
    volume_depth: int | None = setting(None, INHERITED, ge=8, le=512)
    window_level: float = setting(-600.0, INHERITED)
    window_width: float = setting(1500.0, INHERITED, gt=0)
    crop_to_lungs: bool = setting(True, INHERITED)
    cut_by: Literal["outline", "thresholds"] = setting("outline", INHERITED)
    margin_mm: float = setting(10.0, INHERITED, ge=0)
    slice_gap_mm: float = setting(3.0, INHERITED, ge=0)

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Of one of a network's inputs, without its channel: a slice, or for a 3D network the lungs."""
        square = self.image_size, self.image_size
        return (self.volume_depth, *square) if self.volume_depth else square


@dataclass(frozen=True, kw_only=True)
class Settings(Preprocessing):
    """All of them. Values from a user go through :meth:`checked`."""

    __pydantic_config__: ClassVar[Any] = {"coerce_numbers_to_str": True, "allow_inf_nan": False}

    dataset_dir: Path | None = setting(None, CALL)
    output_dir: Path | None = setting(None, CALL)
    cache_dir: Path | None = setting(None, CALL)
    initial_model: Path | None = setting(None, CALL)
    outliner: Path | None = setting(None, CALL)
    resume: bool = setting(False, CALL)
    allow_shared_patients: bool = setting(False, CALL)
    workers: int = setting(0, CALL, ge=0)
    mixed_precision: bool | None = setting(None, CALL)
    compile: bool = setting(False, CALL)
    hold_on_device: bool | None = setting(None, CALL)

    positive_class: str | None = setting(None, FIXED)
    target_sensitivity: float | None = setting(None, FREE, gt=0, le=1)
    model_card: ModelCard = setting(ModelCard(), FREE)
    top_fraction: float = setting(0.1, INHERITED, gt=0, le=1)
    slices_per_study: int = setting(16, FIXED, gt=0)

    network_name: str = setting("covid_resnet", INHERITED)
    network_arguments: dict[str, Any] = setting({}, INHERITED)
    pretrained: bool = setting(True, FIXED)

    seed: int = setting(0, FIXED, ge=0)
    epochs: int = setting(6, FREE, gt=0)
    patience: int | None = setting(6, FREE, gt=0)
    val_interval: int = setting(1, FIXED, gt=0)
    batch_size: int = setting(32, FIXED, ge=2)
    optimizer_name: OptimizerName = setting("adamw", FIXED)
    learning_rate: float = setting(7e-5, FIXED, gt=0)
    weight_decay: float = setting(0.05, FIXED, ge=0)
    momentum: float = setting(0.9, FIXED, ge=0, lt=1)
    epsilon: float = setting(1e-8, FIXED, gt=0)
    gradient_centralization: bool = setting(False, FIXED)
    schedule: ScheduleName = setting("one_cycle", FIXED)
    weight_average: float = setting(0.15, FREE, ge=0, le=1)
    weighted_sampling: bool = setting(False, FIXED)
    label_smoothing: float = setting(0.05, FIXED, ge=0, lt=1)

    flip: bool = setting(True, FIXED)
    rotation_degrees: float = setting(20.0, FIXED, ge=0)
    zoom: float = setting(0.25, FIXED, ge=0, lt=1)
    shift: float = setting(0.08, FIXED, ge=0, lt=1)
    gamma: float = setting(0.5, FIXED, ge=0)
    sharpness: float = setting(1.0, FIXED, ge=0)
    noise: float = setting(0.02, FIXED, ge=0)

    @property
    def starts_trained(self) -> bool:
        """Whether an outlining run goes on from an outliner."""
        return bool(self.initial_model or self.outliner)

    def __post_init__(self) -> None:
        if self.volume_depth and self.modality != "ct":
            raise SettingError("volume_depth is for CT; a radiograph has no depth.")

    @classmethod
    def checked(cls, **values: Any) -> "Settings":
        """Check each value and give it its type: MONAI's command line passes ``false`` and ``null`` on as text."""
        from pydantic import TypeAdapter, ValidationError  # here, since predict reads settings but checks none

        for name, value in values.items():
            if name not in SCOPES:
                raise unknown_setting(name, SCOPES)
            if value == "null":
                values[name] = None
            elif name in _PATHS and value is not None and not _names_shipped_model(name, value):
                values[name] = Path(str(value)).absolute()  # a folder named 2020 comes as a number
        try:
            return TypeAdapter(cls).validate_python(values)
        except ValidationError as error:
            fault = error.errors()[0]
            name, cause = str(fault["loc"][0]), fault["msg"].lower()
            raise SettingError(f"The setting {name} cannot be {values[name]!r}: {cause}.") from error

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Settings":
        card = dict(stored["model_card"])
        card["known_failures"] = tuple(card.get("known_failures", ()))
        return cls(**{**stored, "model_card": ModelCard(**card)})

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(**{each.name: getattr(self, each.name) for each in fields(Preprocessing)})

    def of_scope(self, *scopes: Scope) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if SCOPES[name] in scopes}

    def stored(self) -> dict[str, Any]:
        """Those that say how a model was made, and are stored in it."""
        return self.of_scope(FREE, FIXED, INHERITED)


SCOPES: dict[str, Scope] = {each.name: each.metadata["scope"] for each in fields(Settings)}
_PATHS = [each.name for each in fields(Settings) if each.type == Path | None]


def _names_shipped_model(name: str, value: object) -> bool:
    return name in ("initial_model", "outliner") and str(value) == "shipped"


def unknown_setting(name: str, known: Iterable[str]) -> SettingError:
    (nearest,) = difflib.get_close_matches(name, list(known), n=1, cutoff=0)
    return SettingError(f"There is no setting {name!r}; the nearest is {nearest!r}.")
