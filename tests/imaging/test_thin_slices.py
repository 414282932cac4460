import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covid_bundle.errors import StudyError
from covid_bundle.imaging import Preprocessing, find_scan, prepare
from covid_bundle.imaging.grid import Grid
from covid_bundle.imaging.orientation import Reorientation
from covid_bundle.phantoms.anatomy import make_phantom
from covid_bundle.reports.volumes import write_volume
from tests.support import save_dicom, save_nifti, slices_of

SKIPPING = Preprocessing(image_size=32, slice_gap_mm=3)


@pytest.fixture(scope="module")
def thin():
    """Its slices are 1 mm apart."""
    return make_phantom(2, shape=(320, 48, 60))


def grid_of(count, slice_mm):
    return Grid(np.diag([slice_mm, 1, 1, 1]), np.arange(count) * slice_mm, Reorientation((0, 1, 2), ()), 3)


@pytest.mark.parametrize(("slice_mm", "step"), [(0.625, 5), (1, 3), (1.9999, 2), (2.0001, 2), (2.5, 1), (10, 1)])
def test_about_one_slice_in_the_gap_is_read(slice_mm, step):
    assert grid_of(100, slice_mm).step == step


@given(st.integers(1, 60), st.floats(0.1, 12))
def test_every_slice_is_near_the_one_that_stands_for_it(count, slice_mm):
    grid = grid_of(count, slice_mm)
    standing_in = grid.spread(grid.sampled)
    assert (standing_in[grid.sampled] == grid.sampled).all()
    assert np.abs(standing_in - np.arange(count)).max() < 1.5 * grid.step


def test_dicom_and_nifti_skip_the_same_slices(thin, tmp_path):
    paths = save_dicom(slices_of(thin.study), tmp_path / "a"), save_nifti(thin.study, tmp_path / "a.nii", "AIR")
    dicom, nifti = (prepare(find_scan(path), SKIPPING) for path in paths)
    np.testing.assert_array_equal(dicom.images, nifti.images)
    np.testing.assert_array_equal(dicom.study.hu[dicom.kept], thin.study.hu[dicom.indices])
    assert set(np.diff(dicom.indices)) == {3}
    assert len(dicom.informative) == 320
    assert dicom.lung_mm == pytest.approx(
        prepare(find_scan(paths[0]), Preprocessing(image_size=32, slice_gap_mm=0)).lung_mm, abs=1
    )


def test_a_skipped_slice_must_still_be_whole(thin, tmp_path):
    file = save_dicom(slices_of(thin.study)[:9], tmp_path) / "IM000"
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(StudyError, match=r"IM000.*cut short"):
        prepare(find_scan(tmp_path), SKIPPING)


@pytest.mark.parametrize("axes", ["LPS", "RAS", "IRA", "PSL"])
def test_a_volume_is_written_back_on_its_sources_grid(phantom, tmp_path, axes):
    study = next(find_scan(source := save_nifti(phantom.study, tmp_path / "a.nii", axes)).read())
    write_volume(tmp_path / "b.nii", study.hu, study)
    theirs, ours = nibabel.load(source), nibabel.load(tmp_path / "b.nii")
    np.testing.assert_array_equal(ours.dataobj, theirs.dataobj)
    np.testing.assert_allclose(ours.affine, theirs.affine, atol=1e-3)
