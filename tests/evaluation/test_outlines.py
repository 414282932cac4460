import numpy as np
import pytest
import torch
from monai import metrics

from covid_bundle.evaluation.outlines.agreement import Agreement, Overlap
from covid_bundle.evaluation.outlines.summary import summarize_outlines


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("slices", [np.s_[:], np.s_[16:17]])
def test_dice_and_distances_are_monais(phantom, slices):
    marked, found = phantom.lungs[slices], np.roll(phantom.lungs & ~phantom.lesions, (1, 3), (0, 2))[slices]
    overlap = Overlap.of(marked, found, phantom.study.spacing)
    pair = [torch.from_numpy(each.squeeze())[None, None] for each in (found, marked)]
    options = {"include_background": True, "spacing": phantom.study.spacing[-marked.squeeze().ndim :]}
    expected = (
        metrics.compute_dice(*pair),
        metrics.compute_average_surface_distance(*pair, symmetric=True, **options),
        metrics.compute_hausdorff_distance(*pair, percentile=95, **options),
    )
    assert (overlap.dice, overlap.surface_mm, overlap.hausdorff_mm) == pytest.approx(list(map(float, expected)), 1e-4)


def lesions(marked, found, shared):
    return Agreement(None, Overlap(marked, found, shared, None, None), marked / 10, found / 10)


def test_a_study_without_lesions_counts_in_the_opacity_error_and_pooled_dice_but_has_no_dice():
    figures = summarize_outlines([lesions(100, 100, 90), lesions(20, 0, 0), lesions(0, 80, 0)], "abc")["overall"]
    assert (figures["lesion_dice"]["value"], figures["lesion_dice"]["n"]) == (0.45, 2)
    assert figures["pooled_lesion_dice"]["value"] == 180 / 300
    assert (figures["opacity_error_points"]["value"], figures["opacity_bias_points"]["value"]) == (10 / 3, 2)
    assert figures["lung_dice"] == {"value": None, "low": None, "high": None, "n": 0}


def test_intervals_resample_patients_and_not_studies():
    studies = [lesions(100, 100, 90)] * 20 + [lesions(100, 100, 50)] * 20
    two, forty, one = (
        summarize_outlines(studies, patients)["overall"]["lesion_dice"]
        for patients in ("a" * 20 + "b" * 20, list(map(str, range(40))), "a" * 40)
    )
    assert (two["low"], two["high"]) == pytest.approx((0.5, 0.9))
    assert forty["high"] - forty["low"] == pytest.approx(2 * 1.96 * 0.2 / 40**0.5, abs=0.015)
    assert (one["value"], one["low"]) == (pytest.approx(0.7), None)
