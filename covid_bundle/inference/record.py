"""How a model was trained and how it has done, as its bundle stores it."""

from dataclasses import asdict, dataclass, field
from typing import Any

from covid_bundle.caveats import Caveat, Kind
from covid_bundle.formats import Stored
from covid_bundle.settings import ModelCard, Settings

Epoch = dict[str, float]  # its number under "epoch", and each metric by name


@dataclass(frozen=True)
class SplitResults:
    """The figures of one evaluation that the model card shows.

    Attributes:
        rows: for all cases and for each source, ``n``, ``patients`` and each metric with its interval.
        caveats: what that evaluation said of them.
    """

    rows: dict[str, dict[str, Any]]
    caveats: tuple[str, ...]


@dataclass(frozen=True)
class TrainingRecord:
    """It never holds a patient's id or a path.

    Attributes:
        settings: those that are stored with a model; the others have their defaults.
        parameters: how many weights the network has.
        cases: how many there were in each split, by label.
        best: the epoch that was kept.
        results: by split.
    """

    settings: Settings
    parameters: int
    cases: dict[str, dict[str, int]]
    best: Epoch
    epochs: list[Epoch]
    results: dict[str, SplitResults] = field(default_factory=dict)

    def to_dict(self) -> Stored:
        return asdict(self) | {"settings": self.settings.stored()}

    @classmethod
    def from_dict(cls, stored: Stored) -> "TrainingRecord":
        results = {split: SplitResults(own["rows"], tuple(own["caveats"])) for split, own in stored["results"].items()}
        typed: Stored = {"settings": Settings.from_stored(stored["settings"]), "results": results}
        return cls(**stored | typed)


@dataclass(frozen=True)
class OutlinerInfo:
    """A model's outlining network, which has a training of its own.

    Attributes:
        id: the start of its weights' SHA-256.
        caveats: what any figure of its outlines must say.
        training: its ``cases`` are counted by what their masks outline.
    """

    id: str
    caveats: tuple[Caveat, ...]
    training: TrainingRecord

    @property
    def card(self) -> ModelCard:
        return self.training.settings.model_card

    def to_dict(self) -> Stored:
        return asdict(self) | {"training": self.training.to_dict()}

    @classmethod
    def from_dict(cls, stored: Stored) -> "OutlinerInfo":
        return cls(stored["id"], read_caveats(stored["caveats"]), TrainingRecord.from_dict(stored["training"]))


def read_caveats(stored: list[Stored]) -> tuple[Caveat, ...]:
    return tuple(Caveat(Kind(each["kind"]), each["text"]) for each in stored)
