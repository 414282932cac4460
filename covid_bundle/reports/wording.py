"""How figures are named and written, on pages and on the terminal alike."""

from typing import TYPE_CHECKING

from covid_bundle.inference import Result

if TYPE_CHECKING:
    from covid_bundle.evaluation.intervals import Estimate

METRIC_NAMES = {
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "auc": "AUC",
    "kappa": "Kappa",
    "brier": "Brier score",
    "calibration_error": "Calibration error",
}
OUTLINE_METRIC_NAMES = {
    "lung_dice": "Lung Dice",
    "lung_surface_mm": "Lung surface distance (mm)",
    "lung_hausdorff_mm": "Lung Hausdorff 95 (mm)",
    "lesion_dice": "Lesion Dice",
    "pooled_lesion_dice": "Lesion Dice, pooled",
    "lesion_surface_mm": "Lesion surface distance (mm)",
    "lesion_hausdorff_mm": "Lesion Hausdorff 95 (mm)",
    "opacity_error_points": "Opacity share, error (points)",
    "opacity_bias_points": "Opacity share, bias (points)",
}


def format_figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:z.3f}"


def format_estimate(estimate: "Estimate") -> str:
    """``0.912 (0.870 to 0.946)``."""
    if estimate["value"] is None:
        return format_figure(None)
    if estimate["low"] is None:
        return f"{format_figure(estimate['value'])} (no interval)"
    return f"{format_figure(estimate['value'])} ({format_figure(estimate['low'])} to {format_figure(estimate['high'])})"


def result_line(result: Result) -> str:
    """A study's result, for a log."""
    if result.label and result.probabilities:
        opacity = f", opacity {result.lungs.opacity_percent:.1f} %" if result.lungs else ""
        return f"{result.source}: {result.label} ({result.probabilities[result.label]:.3f}){opacity}"
    return f"{result.status}: {result.reason}"
