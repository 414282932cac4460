"""The figures of many studies' outlines, each with its interval."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from covid_bundle.evaluation.intervals import RESAMPLES, Estimate, estimate, patient_weights
from covid_bundle.evaluation.outlines.agreement import Agreement, Overlap

METRICS = (
    *("lung_dice", "lung_surface_mm", "lung_hausdorff_mm"),
    *("lesion_dice", "pooled_lesion_dice", "lesion_surface_mm", "lesion_hausdorff_mm"),
    *("opacity_error_points", "opacity_bias_points"),
)


class Figure(Estimate):
    """``n`` counts the studies that have it."""

    n: int


class OutlineSummary(TypedDict):
    n: int
    patients: int
    overall: dict[str, Figure]


def study_figures(agreement: Agreement) -> dict[str, float | None]:
    """Those of METRICS that a study has by itself."""
    figures: dict[str, float | None] = {}
    for name, overlap in (("lung", agreement.lungs), ("lesion", agreement.lesions)):
        figures[f"{name}_dice"] = overlap.dice if overlap else None
        figures[f"{name}_surface_mm"] = overlap.surface_mm if overlap else None
        figures[f"{name}_hausdorff_mm"] = overlap.hausdorff_mm if overlap else None
    error = agreement.opacity_error
    return figures | {"opacity_error_points": None if error is None else abs(error), "opacity_bias_points": error}


def summarize_outlines(agreements: Sequence[Agreement], patients: Sequence[str]) -> OutlineSummary:
    """Each figure is a mean over the studies that have it, but pooled Dice counts all their voxels together."""
    figures = [study_figures(each) for each in agreements]
    overall = {}
    for metric in METRICS:
        if metric == "pooled_lesion_dice":
            fractions = [_dice_fraction(each.lesions) for each in agreements]
        else:
            fractions = [(own[metric] or 0.0, float(own[metric] is not None)) for own in figures]
        overall[metric] = _ratio_of_sums(fractions, patients)
    return {"n": len(agreements), "patients": len(set(patients)), "overall": overall}


def _dice_fraction(overlap: Overlap | None) -> tuple[float, float]:
    return (2 * overlap.shared, overlap.marked + overlap.found) if overlap else (0, 0)


def _ratio_of_sums(fractions: Sequence[tuple[float, float]], patients: Sequence[str]) -> Figure:
    """From each study's numerator and denominator. Only the patients who have the figure are resampled."""
    terms = np.array(fractions, np.float64)
    counted = terms[:, 1] > 0
    if not counted.any():
        return {"value": None, "low": None, "high": None, "n": 0}
    terms, owners = terms[counted], np.unique(np.array(list(patients))[counted], return_inverse=True)[1]
    value = float(np.divide(*terms.sum(0)))
    if owners.max() == 0:  # every resample of one patient is the same, and the interval would be a point
        return {"value": value, "low": None, "high": None, "n": len(terms)}
    sums = np.concatenate([weights @ terms for weights in patient_weights(owners, RESAMPLES, seed=0)])
    return {**estimate(value, sums[:, 0] / sums[:, 1]), "n": len(terms)}
