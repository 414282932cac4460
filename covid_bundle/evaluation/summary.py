"""Every metric of one set of predictions, with its interval."""

from typing import TypedDict

import numpy as np

from covid_bundle.classes import Classes
from covid_bundle.evaluation.intervals import RESAMPLES, Estimate, estimate, resample
from covid_bundle.evaluation.metrics import PER_CLASS, Predictions, confusion, measure

OF_ALL_CLASSES = ("accuracy", "kappa", "brier", "calibration_error")
HEADLINE = ("accuracy", "sensitivity", "specificity", "precision", "recall", "f1", "auc", *OF_ALL_CLASSES[1:])


class Summary(TypedDict):
    """``confusion`` has a row for each true class. See :func:`headline_column` for ``overall``."""

    n: int
    patients: int
    overall: dict[str, Estimate]
    by_class: dict[str, dict[str, Estimate]]
    macro: dict[str, Estimate]
    confusion: list[list[int]]


def headline_column(metric: str, classes: Classes) -> tuple[str, int | None]:
    """Where ``measure`` has the figure that papers quote: the positive class's of two, and the mean of more."""
    if metric in OF_ALL_CLASSES:
        return metric, None
    return (f"class/{metric}", classes.index(classes.positive)) if len(classes) == 2 else (f"macro/{metric}", None)


def summarize(predictions: Predictions, classes: Classes, resamples: int = RESAMPLES) -> Summary:
    measured, resampled = measure(predictions), resample(predictions, resamples)

    def figure(name: str, index: int | None = None) -> Estimate:
        column = ... if index is None else index
        trials = _independent_trials(name, index, predictions)
        return estimate(float(measured[name][0, column]), resampled[name][:, column], trials)

    return {
        "n": len(predictions),
        "patients": len(np.unique(predictions.patients)),
        "overall": {metric: figure(*headline_column(metric, classes)) for metric in HEADLINE},
        "by_class": {
            name: {metric: figure(f"class/{metric}", index) for metric in PER_CLASS}
            for index, name in enumerate(classes.names)
        },
        "macro": {metric: figure(f"macro/{metric}") for metric in PER_CLASS},
        "confusion": confusion(predictions, np.ones((1, len(predictions))))[0].astype(int).tolist(),
    }


def _independent_trials(name: str, index: int | None, predictions: Predictions) -> int | None:
    """How many patients a proportion is of or, for an AUC, how many separate pairs they make. None for the rest."""
    truth, everyone = predictions.truth, np.ones(len(predictions), bool)
    if name.endswith("/auc"):
        sides = [truth == each for each in np.unique(truth)] if index is None else [truth == index, truth != index]
        return min(len(np.unique(predictions.patients[side])) for side in sides)
    cases = {
        "accuracy": everyone,
        "class/accuracy": everyone,
        "class/sensitivity": truth == index,
        "class/recall": truth == index,
        "class/specificity": truth != index,
        "class/precision": predictions.predicted == index,
    }.get(name)
    return None if cases is None else len(np.unique(predictions.patients[cases]))
