"""From a network's scores for slices to scores for the rows of a table, and for its patients."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covid_bundle.classes import Classes
from covid_bundle.cohort.cache import PreparedCase
from covid_bundle.cohort.groups import patient_key
from covid_bundle.inference.model import ModelInfo
from covid_bundle.inference.pooling import Pooling, Probabilities


@dataclass(frozen=True)
class CaseScore:
    """A row, or a patient's rows, with its true class and uncalibrated probabilities."""

    cases: tuple[PreparedCase, ...]
    truth: int
    probabilities: Probabilities

    @property
    def first(self) -> PreparedCase:
        return self.cases[0]


def by_case(cases: Sequence[PreparedCase], slice_scores: Probabilities) -> list[Probabilities]:
    return np.split(slice_scores, np.cumsum([each.slice_count for each in cases])[:-1])


def score_rows(
    cases: Sequence[PreparedCase], slice_scores: Probabilities, pooling: Pooling, model: ModelInfo | None = None
) -> list[CaseScore]:
    """A volume is pooled, and is missing if all of it is called NiCT. A picture keeps its own scores, NiCT too.

    A finished ``model`` may have a rule for volumes in place of pooling, and refuses pictures that show no chest.
    """
    rows = []
    for each, scores in zip(cases, by_case(cases, slice_scores), strict=True):
        if each.kind == "ct":
            probabilities = model.study_probabilities(scores, each.pattern) if model else pooling(scores)
        else:
            probabilities = model.picture_probabilities(scores[0], each.shown) if model else scores[0]
        if probabilities is not None:
            rows.append(CaseScore((each,), pooling.classes.index(each.case.label), probabilities))
    return rows


def score_patients(rows: Sequence[CaseScore], pooling: Pooling) -> list[CaseScore]:
    """Pool each known patient's rows as a study's slices are. A patient with no lung to judge is missing."""
    own_rows = defaultdict(list)
    for row in rows:
        if patient := row.first.case.patient:
            own_rows[patient_key(patient)].append(row)
    patients = []
    for own in own_rows.values():
        truth = _patient_truth([row.truth for row in own], pooling.classes)
        probabilities = pooling(np.array([row.probabilities for row in own]))
        if truth is not None and probabilities is not None:
            patients.append(CaseScore(tuple(row.first for row in own), truth, probabilities))
    return patients


def _patient_truth(truths: list[int], classes: Classes) -> int | None:
    """An ill patient has clear slices too, so the positive class wins, and then any finding over none."""
    counts = Counter(truth for truth in truths if classes.names[truth] != classes.uninformative)

    def precedence(truth: int) -> tuple[bool, bool, int]:
        return classes.names[truth] == classes.positive, classes.names[truth] != classes.normal, counts[truth]

    return max(counts, key=precedence, default=None)
