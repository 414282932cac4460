"""What a result is worth to a clinician, and what CLAIM and TRIPOD+AI ask to be reported of it.

``Predictions`` here have two classes, of which the second is positive.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from covid_bundle.evaluation.intervals import RESAMPLES, estimate, patient_weights
from covid_bundle.evaluation.metrics import Predictions, Values, auc, confusion
from covid_bundle.inference.decision import SMALLEST_PROBABILITY

THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
RISKS = np.arange(1, 100) / 100
NEWTON_STEPS, NEWTON_TOLERANCE = 25, 1e-6


def clinical_figures(predictions: Predictions, prevalence: float | None) -> dict[str, Any]:
    """Predictive values at ``prevalence``, or at the cases' own; likelihood ratios; calibration; and thresholds."""
    measured = _measure(predictions, np.ones((1, len(predictions))), prevalence)
    blocks = [_measure(predictions, own, prevalence) for own in patient_weights(predictions.patients, RESAMPLES, 0)]
    return {
        "prevalence": float(predictions.truth.mean()) if prevalence is None else prevalence,
        "prevalence_is_stated": prevalence is not None,
        "overall": {
            name: estimate(values[0], np.concatenate([block[name] for block in blocks]))
            for name, values in measured.items()
        },
        "thresholds": list(_threshold_rows(predictions, prevalence)),
        "decision_curve": list(_decision_curve(predictions, prevalence)),
    }


def beside_model(predictions: Predictions, values: Values) -> dict[str, Any]:
    """The AUC of other scores and the model's, on the cases that have one; higher is taken to mean positive."""
    own, values = predictions[np.isfinite(values)], values[np.isfinite(values)]

    def aucs(weights: Values) -> Values:
        with np.errstate(divide="ignore", invalid="ignore"):
            theirs, ours = (auc(own.truth == 1, scores, weights) for scores in (values, own.probabilities[:, 1]))
        return np.array([theirs, ours, ours - theirs])

    resampled = np.hstack([aucs(weights) for weights in patient_weights(own.patients, RESAMPLES, 0)])
    estimates = map(estimate, aucs(np.ones((1, len(own))))[:, 0], resampled)
    return {"n": len(own), **dict(zip(("auc", "model_auc", "difference"), estimates, strict=True))}


def _measure(predictions: Predictions, weights: Values, prevalence: float | None) -> dict[str, Values]:
    matrix, is_positive = confusion(predictions, weights), predictions.truth == 1
    log_odds = logit(predictions.probabilities[:, 1].clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY))
    with np.errstate(divide="ignore", invalid="ignore"):
        specificity, sensitivity = (matrix.diagonal(0, 1, 2) / matrix.sum(2)).T
        share = weights @ is_positive / weights.sum(1) if prevalence is None else prevalence
        return _predictive_values(sensitivity, specificity, share) | {
            "lr_positive": sensitivity / (1 - specificity),
            "lr_negative": (1 - sensitivity) / specificity,
            "calibration_slope": _slope(log_odds, is_positive, weights),
            "calibration_intercept": _intercept(log_odds, is_positive, weights),
        }


def _predictive_values(sensitivity: Any, specificity: Any, prevalence: Any) -> dict[str, Any]:
    found, cleared = sensitivity * prevalence, specificity * (1 - prevalence)
    missed, false_alarms = (1 - sensitivity) * prevalence, (1 - specificity) * (1 - prevalence)
    return {"ppv": found / (found + false_alarms), "npv": cleared / (cleared + missed)}


def _slope(log_odds: Values, is_positive: NDArray[np.bool_], weights: Values) -> Values:
    """Of a logistic regression of the truth on the log odds, for all weightings at once. Infinite if they separate."""
    intercept, slope = np.zeros((2, len(weights), 1))
    for _ in range(NEWTON_STEPS):
        fitted = expit(intercept + slope * log_odds)
        residual, variance = weights * (is_positive - fitted), weights * fitted * (1 - fitted)
        centre = (variance @ log_odds / variance.sum(1))[:, None]
        step = (residual * (log_odds - centre)).sum(1) / (variance * (log_odds - centre) ** 2).sum(1)
        intercept += (residual.sum(1) / variance.sum(1))[:, None] - step[:, None] * centre
        slope += step[:, None]
        if not (np.abs(step) > NEWTON_TOLERANCE).any():
            break
    has_both = (weights @ is_positive > 0) & (weights @ ~is_positive > 0) & (np.ptp(log_odds) > 0)
    return np.where(has_both, np.where(np.abs(step) <= NEWTON_TOLERANCE, slope[:, 0], np.inf), np.nan)


def _intercept(log_odds: Values, is_positive: NDArray[np.bool_], weights: Values) -> Values:
    """Calibration in the large: with the slope held at 1."""
    intercept = np.zeros((len(weights), 1))
    for _ in range(NEWTON_STEPS):
        fitted = expit(intercept + log_odds)
        step = (weights * (is_positive - fitted)).sum(1) / (weights * fitted * (1 - fitted)).sum(1)
        intercept += step.clip(-1, 1)[:, None]  # a full step overshoots where the model is sure
        if not (np.abs(step) > NEWTON_TOLERANCE).any():
            break
    return np.where(np.abs(step) <= NEWTON_TOLERANCE, intercept[:, 0], np.nan)


def _rates(predictions: Predictions, threshold: float) -> tuple[Any, Any]:
    """Sensitivity and specificity, if a probability of at least ``threshold`` is called positive."""
    called, is_positive = predictions.probabilities[:, 1] >= threshold, predictions.truth == 1
    return called[is_positive].mean(), 1 - called[~is_positive].mean()


def _threshold_rows(predictions: Predictions, prevalence: float | None) -> Iterator[dict[str, float | None]]:
    for threshold in THRESHOLDS:
        sensitivity, specificity = _rates(predictions, threshold)
        with np.errstate(invalid="ignore"):
            predictive = _predictive_values(sensitivity, specificity, prevalence or predictions.truth.mean())
        figures = {"threshold": threshold, "sensitivity": sensitivity, "specificity": specificity} | predictive
        yield {name: float(value) if np.isfinite(value) else None for name, value in figures.items()}


def _decision_curve(predictions: Predictions, prevalence: float | None) -> Iterator[dict[str, float]]:
    """Net benefit (Vickers and Elkin 2006), of acting on the model and of acting on everyone."""
    share = prevalence or float(predictions.truth.mean())
    for risk in RISKS.tolist():
        sensitivity, specificity = _rates(predictions, risk)
        harm = (1 - share) * risk / (1 - risk)
        yield {"threshold": risk, "model": float(sensitivity * share - (1 - specificity) * harm), "all": share - harm}
