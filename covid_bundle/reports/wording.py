"""How figures are named and written, on pages and on the terminal alike."""

from typing import TYPE_CHECKING, Any

from covid_bundle.inference import Result

if TYPE_CHECKING:
    from covid_bundle.evaluation.intervals import Estimate

ANY_MODELS_LIMIT = "Other scanners, hospitals and populations than the model has learned from may give worse results."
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
CLINICAL_NAMES = {
    "ppv": "PPV",
    "npv": "NPV",
    "lr_positive": "Likelihood ratio, positive",
    "lr_negative": "Likelihood ratio, negative",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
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


def format_interval(estimate: "Estimate") -> str:
    if estimate["low"] is None:
        return "no interval"
    high = "infinity" if estimate["high"] is None else format_figure(estimate["high"])
    return f"{format_figure(estimate['low'])} to {high}"


def format_estimate(estimate: "Estimate") -> str:
    """``0.912 (0.870 to 0.946)``."""
    value = format_figure(estimate["value"])
    return value if estimate["value"] is None else f"{value} ({format_interval(estimate)})"


def level_titles(report: dict[str, Any]) -> dict[str, str]:
    """Of an evaluation's summaries by table row and by patient, as far as it has them."""
    titles = {"by_image": f"By {report['unit']}", "by_patient": "By patient"}
    return {level: title for level, title in titles.items() if report[level]}


def verdict(result: Result) -> str:
    """``covid (0.920), opacity 12.6 %``."""
    if not (result.label and result.probabilities):
        return f"no score: {result.status.replace('_', ' ')}"
    opacity = f", opacity {result.lungs.opacity_percent:.1f} %" if result.lungs else ""
    return f"{result.label} ({result.probabilities[result.label]:.3f}){opacity}"


def result_line(result: Result) -> str:
    """A study's result, for a log."""
    return f"{result.source}: {verdict(result)}" if result.label else f"{result.status}: {result.reason}"
