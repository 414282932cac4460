"""Every reason that we know of to doubt a figure or a result. Each is worded here, and every output shows it."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto


class Kind(StrEnum):
    PHANTOMS = auto()
    PATIENTS_UNKNOWN = auto()
    SHARED_PATIENTS = auto()
    SHORTCUT = auto()
    VALIDATION_SPLIT = auto()
    SEEN_IN_TRAINING = auto()
    NOT_SCORED = auto()
    PARTS_OF_CHESTS = auto()
    OTHER_OUTLINER = auto()
    MISSING_CLASS = auto()
    STACK_OF_PICTURES = auto()
    UNCHECKED_PICTURES = auto()
    USED_FOR_CALIBRATION = auto()


@dataclass(frozen=True)
class Caveat:
    kind: Kind
    text: str

    def __str__(self) -> str:
        return self.text


PHANTOMS = Caveat(Kind.PHANTOMS, "The model was trained on phantoms, and says nothing about patients.")
PATIENTS_UNKNOWN = Caveat(
    Kind.PATIENTS_UNKNOWN,
    "Patients are unknown, so images of one patient may be in both training and testing, and figures may be too high.",
)
VALIDATION_SPLIT = Caveat(
    Kind.VALIDATION_SPLIT, "Validation cases choose a model's epoch, calibration and threshold, so they flatter it."
)
OTHER_OUTLINER = Caveat(
    Kind.OTHER_OUTLINER, "The model's outliner was replaced after its probabilities were calibrated and measured."
)
STACK_OF_PICTURES = Caveat(
    Kind.STACK_OF_PICTURES, "A stack of pictures has estimated Hounsfield units and spacing, so nothing is measured."
)
CALIBRATED_ON_PHANTOMS = Caveat(
    Kind.USED_FOR_CALIBRATION, "The model was calibrated on phantoms, so its probabilities say nothing about patients."
)
CALIBRATED_ON_TRAINING_CASES = Caveat(
    Kind.USED_FOR_CALIBRATION, "The model was calibrated on cases that it was trained on, so it may be too sure."
)
UNCHECKED_PICTURES = Caveat(
    Kind.UNCHECKED_PICTURES,
    "Most of the model's training pictures do not look like a chest to our check, so it scores any picture unchecked.",
)


def shared_patients(count: int) -> Caveat:
    text = f"The split shares patients: {count} are on more than one side, so figures are too high."
    return Caveat(Kind.SHARED_PATIENTS, text)


def shortcut(column: str, balanced_accuracy: float) -> Caveat:
    text = (
        f"The {column} alone predicts the label, with a balanced accuracy of {balanced_accuracy:.0%}: "
        f"the model may have learned the {column} instead of the disease."
    )
    return Caveat(Kind.SHORTCUT, text)


def seen_in_training(count: int, total: int) -> Caveat:
    text = f"The model was trained on {count} of these {total} cases, or on their patients."
    return Caveat(Kind.SEEN_IN_TRAINING, text)


def used_for_calibration(count: int, total: int) -> Caveat:
    text = f"The model's calibration and threshold were fitted on {count} of these {total} cases, or on their patients."
    return Caveat(Kind.USED_FOR_CALIBRATION, text)


def missing_classes(names: Iterable[str]) -> Caveat:
    text = f"No case is {' or '.join(names)}, so the figures say nothing of how the model does on such cases."
    return Caveat(Kind.MISSING_CLASS, text)


def parts_of_chests(count: int) -> Caveat:
    text = (
        f"{count} cases cover only a part of the lungs. Where nothing is found in one, it counts here as a negative "
        "result, but predict calls it incomplete."
    )
    return Caveat(Kind.PARTS_OF_CHESTS, text)


def not_scored(count: int) -> Caveat:
    return Caveat(Kind.NOT_SCORED, f"{count} cases got no score and are in no figure; predictions.csv says why.")


def outliner_saw(count: int, total: int) -> Caveat:
    text = f"The outliner was trained on {count} of these {total} cases, or on their patients."
    return Caveat(Kind.SEEN_IN_TRAINING, text)


def not_outlined(count: int) -> Caveat:
    return Caveat(Kind.NOT_SCORED, f"{count} cases with masks could not be used; outlines.csv says why.")


def distinct(*groups: Iterable[Caveat]) -> tuple[Caveat, ...]:
    """Those of all the groups, each once."""
    return tuple(dict.fromkeys(caveat for group in groups for caveat in group))


def sentences(caveats: Iterable[Caveat]) -> list[str]:
    return [caveat.text for caveat in caveats]
