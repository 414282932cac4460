"""Signs that a figure will be too good."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from covid_bundle.cohort.splits import patient_key
from covid_bundle.cohort.table import Case

PATIENTS_UNKNOWN = (
    "Patients are unknown, so images of one patient may be in both training and testing, and figures may be too high."
)
SHORTCUT_GAIN = 0.5  # of the way from chance to a perfect balanced accuracy


def shared_patient_count(cases: Iterable[Case]) -> int:
    splits = defaultdict(set)
    for case in cases:
        if case.patient and case.split:
            splits[patient_key(case.patient)].add(case.split)
    return sum(len(found) > 1 for found in splits.values())


def split_caveats(cases: Sequence[Case]) -> list[str]:
    caveats = []
    if shared := shared_patient_count(cases):
        caveats.append(f"The split shares patients: {shared} are on more than one side, so figures are too high.")
    if not all(case.patient for case in cases):
        caveats.append(PATIENTS_UNKNOWN)
    return caveats


def shortcut_caveat(column: str, values: Sequence[str], labels: Sequence[str]) -> str | None:
    """Says so if a column alone predicts the label. Each case is guessed from the others with its value."""
    overall = Counter(labels)
    counts = Counter(zip(values, labels, strict=True))
    if len(overall) < 2 or len(set(values)) < 2:
        return None
    recalls = dict.fromkeys(overall, 0.0)
    for (value, label), count in counts.items():
        rival = max(counts[value, other] / overall[other] for other in overall if other != label)
        if (count - 1) / max(overall[label] - 1, 1) > rival:
            recalls[label] += count / overall[label]
    balanced_accuracy, chance = sum(recalls.values()) / len(overall), 1 / len(overall)
    if balanced_accuracy < chance + SHORTCUT_GAIN * (1 - chance):
        return None
    return (
        f"The {column} alone predicts the label, with a balanced accuracy of {balanced_accuracy:.0%}: "
        f"the model may have learned the {column} instead of the disease."
    )
