import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covid_bundle.imaging.cropping import informative_slices, lung_box
from covid_bundle.imaging.outlining.outliner import stored_outliner
from covid_bundle.imaging.study import to_hu
from covid_bundle.phantoms.anatomy import make_phantom


def find_lungs(hu, spacing):
    return stored_outliner()(to_hu(hu), spacing)


def kept(hu, spacing):
    return informative_slices(find_lungs(hu, spacing).in_slice)


def assert_agrees_away_from_the_ends(found, lungs):
    first, last = np.flatnonzero(lungs.any((1, 2)))[[0, -1]]
    assert found[first + 2 : last - 1].all()
    assert not found[:first].any()  # the stomach's gas
    assert not found[last + 1 :].any()  # the trachea


@settings(max_examples=12)
@given(seed=st.integers(0, 999), side=st.sampled_from([64, 100, 256]), noise=st.sampled_from([0, 60]))
def test_the_filter_keeps_the_lungs_at_any_resolution(seed, side, noise):
    phantom = make_phantom(seed, lesion_share=0.5, shape=(32, side, side))
    hu = phantom.study.hu + np.random.default_rng(seed).normal(0, noise, phantom.lungs.shape)
    assert_agrees_away_from_the_ends(kept(hu, phantom.study.spacing), phantom.lungs)


def test_the_mask_overlaps_the_true_lungs(phantom):
    outline = find_lungs(phantom.study.hu, phantom.study.spacing)
    mask = outline.on_study_grid(outline.labels) > 0
    assert 2 * (mask & phantom.lungs).sum() / (mask.sum() + phantom.lungs.sum()) > 0.95


@pytest.mark.parametrize("field", [np.s_[:, :, 30:90], np.s_[:, 34:62, 28:92]])
def test_lungs_that_the_field_of_view_cuts_are_kept(phantom, field):
    assert_agrees_away_from_the_ends(kept(phantom.study.hu[field], phantom.study.spacing), phantom.lungs[field])


@pytest.mark.parametrize("airless", [np.s_[:, :, :60], np.s_[:, :, 60:], np.s_[:, 50:], np.s_[13:17]])
def test_consolidated_lung_is_neither_dropped_nor_cropped_away(phantom, airless):
    hu = phantom.study.hu.copy()
    hu[airless][phantom.lungs[airless]] = 30
    lungs = find_lungs(hu, phantom.study.spacing)
    assert informative_slices(lungs.in_slice)[8:24].all()
    rows, columns = lung_box(lungs.footprint, phantom.study.spacing[1:])
    assert phantom.lungs[:, rows, columns].sum() > 0.98 * phantom.lungs.sum()


def test_gas_and_a_foam_mattress_are_not_lung(phantom):
    hu = np.where(phantom.lungs, 40, phantom.study.hu)
    hu[:, 80:84, 10:110] = hu[:, 86:95, 10:110] = -880
    hu[10:16, 35:55, 25:50] = -985  # a distended bowel
    assert not kept(hu, phantom.study.spacing).any()
