"""The settings of a training config: its plain values, as against its components."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from covid_bundle.imaging.preprocessing import Modality
from covid_bundle.training.optimizers import OptimizerName
from covid_bundle.training.run import IMPLIED_SETTINGS
from covid_bundle.training.schedules import ScheduleName
from covid_bundle.workflows.context import running_parser

Share = Annotated[float, Field(gt=0, le=1)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
PATHS = ("dataset_dir", "output_dir", "cache_dir", "initial_model")


class ModelCard(BaseModel):
    """What only the person who trains a model can say of it."""

    model_config = ConfigDict(extra="forbid")

    data: str = ""
    terms: str = ""
    known_failures: list[str] = []


class PortableSettings(BaseModel):
    """Those that say how a model was made, and are stored in it.

    train.json has the defaults. One that stands here is what a stored config means by not naming the setting.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    seed: NonNegativeInt
    modality: Modality
    positive_class: str | None
    target_sensitivity: Share | None
    image_size: int
    window_level: float
    window_width: PositiveFloat
    crop_to_lungs: bool
    slice_gap_mm: NonNegativeFloat = IMPLIED_SETTINGS["slice_gap_mm"]
    top_fraction: Share
    slices_per_study: PositiveInt
    network_name: str
    network_arguments: dict[str, Any]
    pretrained: bool
    epochs: PositiveInt
    patience: PositiveInt | None
    val_interval: PositiveInt
    batch_size: Annotated[int, Field(ge=2)]
    optimizer_name: OptimizerName
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    momentum: BelowOne
    epsilon: PositiveFloat
    gradient_centralization: bool
    schedule: ScheduleName
    weighted_sampling: bool
    label_smoothing: BelowOne
    flip: bool
    rotation_degrees: NonNegativeFloat
    zoom: BelowOne
    shift: BelowOne
    gamma: NonNegativeFloat
    sharpness: NonNegativeFloat
    noise: NonNegativeFloat
    model_card: ModelCard = ModelCard()


class Settings(PortableSettings):
    """With those of one machine or one call. A path must never enter a model, nor a permission pass to the next run."""

    dataset_dir: Path | None
    output_dir: Path | None
    cache_dir: Path | None
    initial_model: Path | None
    resume: bool
    workers: NonNegativeInt
    mixed_precision: bool | None = None
    compile: bool = False
    hold_on_device: bool | None = None
    allow_shared_patients: bool

    def portable(self) -> dict[str, Any]:
        return self.model_dump(include=set(PortableSettings.model_fields))


def running_settings() -> Settings:
    parser = running_parser()
    given = {name: parser.get_parsed_content(name) for name in Settings.model_fields if name in parser.get()}
    # MONAI's command line leaves null as text, and makes a number of a folder that is named like one.
    given = {name: None if value == "null" else value for name, value in given.items()}
    paths = {name: Path(str(given[name])).absolute() for name in PATHS if given[name] is not None}
    return Settings.model_validate(given | paths)


def check_settings() -> None:
    """Check the running config's settings, and give each its type there: MONAI passes ``false`` on as text."""
    parser = running_parser()
    parser.update(running_settings().model_dump(mode="json"))
    parser.parse(reset=True)
