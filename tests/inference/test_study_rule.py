from dataclasses import replace

import numpy as np
import pytest

from covid_bundle.imaging.outlining.outline import AERATED, OPACITY, Outline
from covid_bundle.imaging.outlining.pattern import OpacityPattern
from covid_bundle.inference import Predictor, load_model
from covid_bundle.inference.study_rule import CLASSES
from covid_bundle.phantoms.anatomy import make_phantom

CHEST = OpacityPattern(0.0, shown_share=1.0, aerated_hu=-850, lesser_side_share=0.3, dense_share=0.2, slice_shares=[1])
LOOKS_CLEAR, UNSURE, LOOKS_LIKE_COVID = [1.0, 0, 0], [0.4, 0.2, 0.4], [0.02, 0.03, 0.95]


def call(scores, **pattern):
    return CLASSES[load_model().info.study_rule(replace(CHEST, **pattern), np.array([scores])).argmax()]


def test_the_pattern_of_a_known_outline():
    labels, hu = np.zeros((4, 40, 40), np.uint8), np.full((4, 40, 40), -840, np.int16)
    labels[1:, 10:30, 4:14] = labels[1:, 10:30, 26:36] = AERATED
    labels[1, 10:16, 4:14] = labels[3, 10:12, 26:36] = OPACITY
    hu[1, 10:16, 4:14], hu[3, 10:12, 26:36] = -600, 0
    outline = Outline(labels, hu, (5, 10, 10), (slice(0, 40), slice(0, 40)), (40, 40))
    pattern = OpacityPattern.of(outline, outline.in_slice)
    assert pattern.opacity_percent == pytest.approx(100 * 80 / 1200)
    assert (pattern.lesser_side_share, pattern.dense_share, pattern.aerated_hu) == (0.25, 0.25, -840)
    assert pattern.slice_shares == [0.75, 0, 0.25]
    assert pattern.shown_share == pytest.approx(600 / (0.16 * 32**3))  # 600 ml, of lungs that are 32 cm wide


def test_the_classifier_alone_neither_clears_a_chest_nor_condemns_it():
    assert call(LOOKS_CLEAR, opacity_percent=3) != "clear"
    assert call(LOOKS_LIKE_COVID, opacity_percent=0) == "clear"
    assert call(LOOKS_LIKE_COVID, opacity_percent=3) == "covid"


def test_a_share_of_the_lungs_bases_says_less_than_that_of_a_chest():
    assert call(UNSURE, opacity_percent=1.5) != "clear"
    assert call(UNSURE, opacity_percent=1.5, shown_share=0.08) == "clear"
    assert call(LOOKS_LIKE_COVID, opacity_percent=25, shown_share=0.004) == "covid"  # one thin slice


@pytest.mark.parametrize("shape", [(12, 48, 60), (40, 128, 128)])
@pytest.mark.parametrize(("lesion_share", "label"), [(0, "clear"), (0.35, "covid")])
def test_phantoms_are_called_by_their_ground_glass(shape, lesion_share, label):
    phantoms = (make_phantom(seed, lesion_share=lesion_share, shape=shape) for seed in range(3))
    assert [Predictor().predict(each.study).label for each in phantoms] == [label] * 3
