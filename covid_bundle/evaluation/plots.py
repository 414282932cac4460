"""The figures of an evaluation. Each function draws on axes that the caller makes."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve, roc_curve

from covid_bundle.classes import Classes
from covid_bundle.evaluation.metrics import CALIBRATION_BINS, Predictions, Values

UNIT_RANGE = (-0.02, 1.02)
CASES_PER_BIN = 8


def confusion_matrix(
    axes: Axes, counts: Sequence[Sequence[int]], names: Sequence[str], title: str = "Confusion"
) -> None:
    shares = np.divide(counts, np.maximum(np.sum(counts, 1, keepdims=True), 1))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        axes.text(
            column, row, str(counts[row][column]), ha="center", va="center", color="white" if share > 0.5 else "black"
        )
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(names)), names, rotation=90, va="center")
    axes.set(title=title, xlabel="Predicted", ylabel="True")


def roc(axes: Axes, predictions: Predictions, classes: Classes) -> None:
    for name, truth, scores in _one_against_rest(predictions, classes):
        axes.plot(*roc_curve(truth, scores)[:2], label=name)
    _finish_curve(axes, "ROC", "1 - specificity", "Sensitivity", diagonal=True)


def precision_recall(axes: Axes, predictions: Predictions, classes: Classes) -> None:
    for name, truth, scores in _one_against_rest(predictions, classes):
        precision, recall, _ = precision_recall_curve(truth, scores)
        axes.step(recall, precision, where="post", label=name)
    _finish_curve(axes, "Precision and recall", "Recall", "Precision", diagonal=False)


def calibration(axes: Axes, predictions: Predictions, classes: Classes) -> None:
    bins = int(np.clip(len(predictions) // CASES_PER_BIN, 2, CALIBRATION_BINS))
    for name, truth, scores in _one_against_rest(predictions, classes):
        observed, predicted = calibration_curve(truth, scores.clip(0, 1), n_bins=bins, strategy="quantile")
        axes.plot(predicted, observed, marker="o", markersize=4, label=name)
    _finish_curve(axes, "Calibration", "Predicted probability", "Observed share", diagonal=True)


def by_epoch(axes: Axes, epochs: Sequence[Mapping[str, float]], metric: str, kept: int) -> None:
    for prefix, label in (("train", "training"), ("val", "validation")):
        points = [(epoch["epoch"], epoch[key]) for epoch in epochs if (key := f"{prefix}_{metric}") in epoch]
        axes.plot(*zip(*points, strict=True), marker=".", label=label)
    axes.axvline(kept, color="grey", linestyle=":", label="kept")
    axes.locator_params("x", integer=True)
    axes.set(title=metric.capitalize(), xlabel="Epoch")
    axes.legend(frameon=False)


def radar(axes: Axes, metrics: Sequence[str], models: Mapping[str, Sequence[float]]) -> None:
    """``axes`` must be polar."""
    angles = np.linspace(0, 2 * np.pi, len(metrics) + 1)
    for name, values in models.items():
        axes.plot(angles, [*values, values[0]], marker=".", label=name)
    lowest = np.nanmin([*(value for values in models.values() for value in values), 1])
    axes.set_ylim(np.floor(lowest * 10 - 0.5) / 10, 1)
    axes.set_xticks(angles[:-1], metrics)
    axes.tick_params("x", pad=12)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1.15, 1))


def _one_against_rest(predictions: Predictions, classes: Classes) -> Iterator[tuple[str, NDArray[np.bool_], Values]]:
    for index, name in enumerate(classes.names):
        truth = predictions.truth == index
        if truth.any() and not truth.all() and (len(classes) > 2 or name == classes.positive):
            yield name, truth, predictions.probabilities[:, index]


def _finish_curve(axes: Axes, title: str, across: str, up: str, *, diagonal: bool) -> None:
    if axes.lines:
        axes.legend(frameon=False)
    if diagonal:
        axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    axes.set(title=title, xlabel=across, ylabel=up, xlim=UNIT_RANGE, ylim=UNIT_RANGE, aspect="equal")
