import numpy as np

from covid_bundle.imaging.outlining.cleaning import remove_stray_lung
from covid_bundle.imaging.outlining.outline import AERATED, OPACITY

PIXEL_CM2 = 0.04


def test_specks_and_pieces_beyond_the_lungs_go_and_the_rim_of_a_base_stays():
    lungs = np.zeros((20, 96, 96), np.uint8)
    lungs[8:18, 20:70, 8:40] = AERATED
    lungs[8:18, 20:70, 56:88] = OPACITY
    lungs[8, 80:84, 20:40] = AERATED  # the rim
    labels = lungs.copy()
    labels[2:4, 30:42, 60:72] = AERATED  # bowel
    labels[12, 2:4, 2:4] = OPACITY
    remove_stray_lung(labels, PIXEL_CM2)
    assert np.array_equal(labels, lungs)


def test_a_sinus_alone_is_no_lung():
    labels = np.zeros((20, 96, 96), np.uint8)
    labels[5:9, 10:20, 40:50] = AERATED
    remove_stray_lung(labels, PIXEL_CM2)
    assert not labels.any()
