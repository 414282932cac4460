"""The figures of an evaluation. Each function draws on axes that the caller makes."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve, roc_curve

from covid_bundle.classes import Classes
from covid_bundle.evaluation.metrics import CALIBRATION_BINS, Predictions, Values

UNIT_RANGE = (-0.02, 1.02)
CASES_PER_BIN = 8
FLOW_LINE_INCHES = 0.17


def confusion_matrix(
    axes: Axes, counts: Sequence[Sequence[int]], names: Sequence[str], title: str = "Confusion"
) -> None:
    shares = np.divide(counts, np.maximum(np.sum(counts, 1, keepdims=True), 1))
    axes.pcolormesh(range(len(names)), range(len(names)), shares, cmap="Blues", vmin=0, vmax=1)
    axes.invert_yaxis()
    for (row, column), share in np.ndenumerate(shares):
        axes.text(
            column, row, str(counts[row][column]), ha="center", va="center", color="white" if share > 0.5 else "black"
        )
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(names)), names, rotation=90, va="center")
    axes.set(title=title, xlabel="Predicted", ylabel="True", aspect="equal")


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


def decision_curve(axes: Axes, rows: Sequence[Mapping[str, float]]) -> None:
    risks = [row["threshold"] for row in rows]
    axes.plot(risks, [row["model"] for row in rows], label="act on the model")
    axes.plot(risks, [row["all"] for row in rows], color="grey", label="act on everyone")
    axes.axhline(0, color="grey", linestyle=":", label="act on no one")
    highest = max(rows[0]["model"], rows[0]["all"], 0.05)
    axes.set(title="Decision curve", xlabel="Threshold probability", ylabel="Net benefit")
    axes.set(xlim=(0, 1), ylim=(-0.2 * highest, 1.1 * highest))
    axes.legend(frameon=False)


def flow_inches(stages: Sequence[Mapping[str, Any]]) -> float:
    """The height that the flow diagram needs."""
    return FLOW_LINE_INCHES * (_flow_lines(stages)[-1] + 3)


def flow_diagram(axes: Axes, stages: Sequence[Mapping[str, Any]]) -> None:
    """The stages from the top down, and to their right what is left out between them."""
    lines, box = _flow_lines(stages), {"boxstyle": "square,pad=0.5", "facecolor": "white"}
    arrow = {"arrowstyle": "->", "shrinkA": 0, "shrinkB": 5}
    for stage, line in zip(stages, lines, strict=True):
        axes.text(0.15, line, f"{stage['stage']}\nn = {stage['n']:,}", ha="center", va="center", bbox=box)
    for stage, (above, below) in zip(stages, pairwise(lines), strict=False):
        axes.annotate("", (0.15, below - 1), (0.15, above), arrowprops=arrow, zorder=0)
        if causes := [f"{count:,}  {cause}" for cause, count in stage["left_out"].items()]:
            middle = (above + below) / 2
            axes.annotate("", (0.36, middle), (0.15, middle), arrowprops=arrow)
            axes.text(0.36, middle, "\n".join(["Left out:", *causes]), va="center", bbox=box)
    axes.set(xlim=(0, 1), ylim=(lines[-1] + 1.5, -1.5))
    axes.set_axis_off()


def _flow_lines(stages: Sequence[Mapping[str, Any]]) -> list[int]:
    """How many lines of text from the top each stage lies."""
    return [0, *accumulate(max(5, len(stage["left_out"]) + 3) for stage in stages[:-1])]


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
