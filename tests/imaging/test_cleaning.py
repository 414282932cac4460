import numpy as np
import pytest

from covid_bundle.imaging.outlining.cleaning import remove_stray_lung
from covid_bundle.imaging.outlining.outline import AERATED, OPACITY
from covid_bundle.imaging.outlining.outliner import stored_outliner

SPACING_MM = (5, 2, 2)


def test_specks_and_pieces_beyond_the_lungs_go_and_the_rim_of_a_base_stays():
    lungs = np.zeros((20, 96, 96), np.uint8)
    lungs[8:18, 20:70, 8:40] = AERATED
    lungs[8:18, 20:70, 56:88] = OPACITY
    lungs[8, 80:84, 20:40] = AERATED  # the rim
    labels = lungs.copy()
    labels[2:4, 30:42, 60:72] = AERATED  # bowel
    labels[12, 2:4, 2:4] = OPACITY
    remove_stray_lung(labels, SPACING_MM)
    assert np.array_equal(labels, lungs)


def test_a_sinus_alone_is_no_lung():
    labels = np.zeros((20, 96, 96), np.uint8)
    labels[5:9, 10:20, 40:50] = AERATED
    remove_stray_lung(labels, SPACING_MM)
    assert not labels.any()


@pytest.mark.parametrize(("slices", "is_lung"), [(np.s_[8:11], False), (np.s_[17:], True)])
def test_a_small_piece_is_lung_only_if_the_volume_cuts_it(slices, is_lung):
    labels = np.zeros((20, 96, 96), np.uint8)
    labels[slices, 40:56, 40:56] = AERATED  # 15 ml
    remove_stray_lung(labels, SPACING_MM)
    assert labels.any() == is_lung


@pytest.mark.parametrize("padding", [-1024, -400, 0, 3071])
def test_a_childs_lungs_are_found_in_a_wide_field_with_any_padding(phantom, padding):
    margins = ((0, 0), (60, 60), (70, 70))
    hu, lungs = np.pad(phantom.study.hu, margins, constant_values=padding), np.pad(phantom.lungs, margins)
    outline = stored_outliner()(hu, tuple(0.35 * mm for mm in phantom.study.spacing))
    found = outline.on_study_grid(outline.labels) > 0
    assert 2 * (found & lungs).sum() / (found.sum() + lungs.sum()) > 0.95
