"""Signs that a figure will be too good."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from covid_bundle import caveats
from covid_bundle.caveats import Caveat
from covid_bundle.cohort.groups import patient_key
from covid_bundle.cohort.table import Case

SHORTCUT_GAIN = 0.5  # of the way from chance to a perfect balanced accuracy


def shared_patient_count(cases: Iterable[Case]) -> int:
    splits = defaultdict(set)
    for case in cases:
        if case.patient and case.split:
            splits[patient_key(case.patient)].add(case.split)
    return sum(len(found) > 1 for found in splits.values())


def split_caveats(cases: Sequence[Case]) -> list[Caveat]:
    found = []
    if shared := shared_patient_count(cases):
        found.append(caveats.shared_patients(shared))
    if not all(case.patient for case in cases):
        found.append(caveats.PATIENTS_UNKNOWN)
    return found


def shortcut_caveat(column: str, values: Sequence[str], labels: Sequence[str]) -> Caveat | None:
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
    return caveats.shortcut(column, balanced_accuracy)
