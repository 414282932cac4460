"""Classification metrics for many weightings of the same cases at once, which is what a bootstrap needs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

PER_CLASS = ("accuracy", "sensitivity", "specificity", "precision", "recall", "f1", "auc", "kappa")
CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Predictions:
    """For each case its true class, its predicted class, (cases, classes) probabilities, and its patient."""

    truth: NDArray[np.intp]
    predicted: NDArray[np.intp]
    probabilities: Values
    patients: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, cases: NDArray[np.generic]) -> "Predictions":
        return Predictions(*(column[cases] for column in vars(self).values()))

    def one_against_rest(self, index: int) -> "Predictions":
        """As two classes, of which that one is the second."""
        truth, predicted = ((column == index).astype(np.intp) for column in (self.truth, self.predicted))
        own = self.probabilities[:, index]
        return Predictions(truth, predicted, np.stack([1 - own, own], 1), self.patients)


def confusion(predictions: Predictions, weights: Values) -> Values:
    """(weightings, true class, predicted class)."""
    count = predictions.probabilities.shape[1]
    cells = predictions.truth * count + predictions.predicted
    return np.array([np.bincount(cells, row, count**2) for row in weights], np.float64).reshape(-1, count, count)


def measure(predictions: Predictions, weights: Values | None = None) -> dict[str, Values]:
    """Every metric for each row of the (weightings, cases) ``weights``; NaN where it is undefined.

    ``class/<metric>`` is (weightings, classes), each class against the rest, and ``macro/<metric>`` is its mean over
    the classes that occur. The others are (weightings,).
    """
    weights = np.ones((1, len(predictions))) if weights is None else weights
    matrix = confusion(predictions, weights)
    total = weights.sum(1, keepdims=True)
    hits, actual, called = matrix.diagonal(0, 1, 2), matrix.sum(2), matrix.sum(1)
    rejections = total - actual - called + hits
    is_class = predictions.truth[:, None] == np.arange(matrix.shape[1])
    with np.errstate(divide="ignore", invalid="ignore"):
        accuracy = (hits + rejections) / total
        per_class = {
            "accuracy": accuracy,
            "sensitivity": hits / actual,
            "specificity": rejections / (total - actual),
            "precision": hits / called,
            "recall": hits / actual,
            "f1": 2 * hits / (actual + called),
            "auc": np.stack(
                [auc(*pair, weights) for pair in zip(is_class.T, predictions.probabilities.T, strict=True)], 1
            ),
            "kappa": _kappa(accuracy, (actual * called + (total - actual) * (total - called)) / total**2),
        }
        overall = {
            "accuracy": hits.sum(1) / total[:, 0],
            "kappa": _kappa(hits.sum(1) / total[:, 0], (actual * called / total**2).sum(1)),
            # Halved, so that for two classes it is the usual score of the positive one.
            "brier": weights @ ((predictions.probabilities - is_class) ** 2).sum(1) / 2 / total[:, 0],
            "calibration_error": _calibration_error(predictions, weights),
        }
        # A class that occurs but is never predicted counts as a precision of 0, or ignoring it would raise the mean.
        counted = per_class | {"precision": np.nan_to_num(per_class["precision"])}
        macro = {name: np.where(actual > 0, values, 0).sum(1) / (actual > 0).sum(1) for name, values in counted.items()}
    return (
        overall
        | {f"class/{name}": values for name, values in per_class.items()}
        | {f"macro/{name}": values for name, values in macro.items()}
    )


def _kappa(observed: Values, by_chance: Values) -> Values:
    return (observed - by_chance) / (1 - by_chance)


def auc(is_positive: NDArray[np.bool_], scores: Values, weights: Values) -> Values:
    """The chance that a positive outranks a negative, with ties as half."""
    order = np.argsort(scores, kind="stable")
    _, starts = np.unique(scores[order], return_index=True)
    positives = np.add.reduceat((weights * is_positive)[:, order], starts, 1)
    negatives = np.add.reduceat((weights * ~is_positive)[:, order], starts, 1)
    outranked = negatives.cumsum(1) - negatives / 2
    return (positives * outranked).sum(1) / (positives.sum(1) * negatives.sum(1))


def _calibration_error(predictions: Predictions, weights: Values) -> Values:
    """The expected calibration error of the likeliest class, in bins of equal width."""
    confidence = predictions.probabilities.max(1)
    surplus = confidence - (predictions.probabilities.argmax(1) == predictions.truth)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    by_bin = weights @ (surplus[:, None] * (bins[:, None] == np.arange(CALIBRATION_BINS)))
    return np.abs(by_bin).sum(1) / weights.sum(1)
