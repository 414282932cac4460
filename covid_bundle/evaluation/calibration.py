"""Fitting calibration and a threshold, on validation data."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from covid_bundle.classes import Classes
from covid_bundle.errors import CohortError
from covid_bundle.evaluation.scoring import CaseScore, score_patients
from covid_bundle.inference.decision import Decision
from covid_bundle.inference.pooling import Pooling, Probabilities
from covid_bundle.settings import Modality

MIN_GROUPS_PER_CLASS = 3
SCALE_RANGE = (0.05, 20.0)  # above 0, so that calibration never turns the ranking round


def fit_decisions(
    rows: Sequence[CaseScore], pooling: Pooling, modality: Modality, target_sensitivity: float | None = None
) -> tuple[Decision, Decision | None]:
    """The decision for single pictures, and that for studies if ``rows`` hold enough whole studies or patients."""
    classes = pooling.classes
    positive = classes.index(classes.positive)
    for_images = Decision()
    if target_sensitivity is not None:
        truth, probabilities = _arrays(rows)
        for_images = Decision(fit_threshold(probabilities[:, positive], truth == positive, target_sensitivity))

    # A radiograph is a study, but only ids show that they are not all one patient's.
    studies = whole_studies(
        [row for row in rows if row.first.kind == "ct" or row.first.case.patient], pooling, modality
    )
    findings = [index for index, name in enumerate(classes.names) if name != classes.uninformative]
    if min(sum(study.truth == index for study in studies) for index in findings) < MIN_GROUPS_PER_CLASS:
        return for_images, None
    truth, probabilities = _arrays(studies)
    for_studies = fit_calibration(probabilities, truth, classes)
    threshold = fit_threshold(for_studies.calibrate(probabilities)[:, positive], truth == positive, target_sensitivity)
    return for_images, replace(for_studies, threshold=threshold)


def whole_studies(rows: Sequence[CaseScore], pooling: Pooling, modality: Modality) -> list[CaseScore]:
    """What calibration is applied to: whole chests, radiographs, and each known patient's CT pictures pooled."""
    pictures = [row for row in rows if row.first.kind != "ct"]
    studies = [row for row in rows if row.first.kind == "ct" and row.first.coverage != "part"]
    studies += pictures if modality == "xray" else score_patients(pictures, pooling)
    return [study for study in studies if pooling.classes.names[study.truth] != pooling.classes.uninformative]


def fit_against_rest(studies: Sequence[CaseScore], classes: Classes, target_sensitivity: float | None) -> Decision:
    """A decision on the positive class alone, which keeps the studies in their order and needs no other label."""
    positive, (truth, probabilities) = classes.index(classes.positive), _arrays(studies)
    is_positive, scores = truth == positive, probabilities[:, positive]
    pairs = np.stack([1 - scores, scores], 1)
    decision = replace(
        fit_calibration(pairs, is_positive.astype(np.intp), classes.positive_or_not()), against_rest=positive
    )
    threshold = fit_threshold(decision.calibrate(probabilities)[:, positive], is_positive, target_sensitivity)
    return replace(decision, threshold=threshold)


def fit_calibration(probabilities: Probabilities, truth: NDArray[np.intp], classes: Classes) -> Decision:
    """Platt's method, with his softened targets, which keep a few well separated studies from giving certainty."""
    used = np.array([name != classes.uninformative for name in classes.names])
    doubt = 1 / (np.bincount(truth)[truth] + 2)
    targets = np.outer(doubt / (used.sum() - 1), used)
    targets[np.arange(len(truth)), truth] = 1 - doubt

    def decision(parameters: NDArray[np.float64]) -> Decision:
        scale, *bias = parameters.tolist()
        return Decision(scale=scale, bias=tuple(value if use else None for value, use in zip(bias, used, strict=True)))

    def loss(parameters: NDArray[np.float64]) -> float:
        calibrated = decision(parameters).calibrate(probabilities)
        return float(-(targets * np.log(np.maximum(calibrated, 1e-300))).sum(1).mean())

    start = np.array([1.0] + [0.0] * len(classes))
    return decision(minimize(loss, start, bounds=[SCALE_RANGE] + [(None, None)] * len(classes)).x)


def fit_threshold(scores: Probabilities, is_positive: NDArray[np.bool_], target_sensitivity: float | None) -> float:
    """The most specific threshold that reaches the target; without one, that with the best Youden index.

    It lies midway between two scores, so that no case that it was fitted on sits on the edge.
    """
    positives, negatives = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
    if not len(positives):
        raise CohortError("The validation set has no case of the positive class, so no threshold can be fitted.")
    levels = np.unique(np.append(scores, 0))
    candidates = (levels[1:] + levels[:-1]) / 2
    found = len(positives) - np.searchsorted(positives, candidates)
    if target_sensitivity is not None:
        needed = math.ceil(round(target_sensitivity * len(positives), 6))
        return float(candidates[found >= needed].max(initial=0))
    youden = found / len(positives) + np.searchsorted(negatives, candidates) / len(negatives)
    best = candidates[np.isclose(youden, youden.max())]
    return float(best[np.abs(best - 0.5).argmin()])


def _arrays(scored: Sequence[CaseScore]) -> tuple[NDArray[np.intp], Probabilities]:
    return np.array([each.truth for each in scored]), np.array([each.probabilities for each in scored])
