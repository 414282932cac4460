import numpy as np
import pydicom
import pytest

from covid_bundle import load_study
from covid_bundle.imaging import Preprocessing, find_scan, prepare
from tests.support import run_python, save_nifti


def informative(path):
    return prepare(find_scan(path), Preprocessing(image_size=32, slice_gap_mm=0)).informative


READ_WITH_ITK = """
import sys, itk, numpy
names = itk.GDCMSeriesFileNames.New(Directory=sys.argv[1])
image = itk.imread(names.GetFileNames(names.GetSeriesUIDs()[0]), itk.SS)
assert numpy.array_equal(itk.array_from_matrix(image.GetDirection()), numpy.eye(3))
spacing, origin = list(image.GetSpacing()), list(image.GetOrigin())
numpy.savez(sys.argv[2], hu=itk.array_from_image(image), spacing=spacing, origin=origin)
"""


def test_a_real_series_equals_itks_reading(data, tmp_path):
    outcome = run_python("-c", READ_WITH_ITK, data / "covid_series", tmp_path / "itk.npz")
    assert outcome.returncode == 0, outcome.stderr
    study, theirs = load_study(data / "covid_series"), np.load(tmp_path / "itk.npz")
    assert study.hu.shape == (133, 512, 512)
    np.testing.assert_array_equal(study.hu, theirs["hu"])
    np.testing.assert_allclose(study.spacing, theirs["spacing"][::-1], atol=1e-4)
    np.testing.assert_allclose(study.affine[:3, 3], theirs["origin"], atol=1e-3)


def test_the_same_study_as_nifti_in_another_axis_order_gives_the_same_slices(data, tmp_path):
    nifti = save_nifti(load_study(data / "covid_series"), tmp_path / "study.nii", "ARI")
    ours, theirs = (prepare(find_scan(path), Preprocessing()) for path in (data / "covid_series", nifti))
    np.testing.assert_array_equal(ours.images, theirs.images)
    np.testing.assert_allclose(ours.study.z_mm, theirs.study.z_mm, atol=1e-3)


def test_every_transfer_syntax_gives_the_same_hounsfield_units(data):
    plain = pydicom.dcmread(data / "dicom_forms/syntaxes/implicit_le.dcm")
    expected = np.maximum(plain.pixel_array * plain.RescaleSlope + plain.RescaleIntercept, -1024)
    files = sorted((data / "dicom_forms/syntaxes").iterdir())
    assert len(files) == 10
    for file in files:
        error = np.abs(load_study(file).hu[0] - expected).mean()
        assert error < 3 if "lossy" in file.name else error == 0, file.name


def test_an_enhanced_file_is_read_as_its_frames(data):
    assert load_study(data / "dicom_forms/enhanced_ct_brain.dcm").hu.shape == (2, 512, 512)


def test_a_monochrome1_radiograph_is_read_with_bones_white(data):
    file = data / "dicom_forms/radiograph_monochrome1.dcm"
    grey = load_study(file).hu[0]
    rows, columns = grey.shape
    spine, lung = (grey[rows // 3 : rows // 2, int(at * columns) - 9 : int(at * columns) + 9] for at in (0.5, 0.3))
    assert spine.mean() > lung.mean() + 30


@pytest.mark.parametrize("name", ["tumour_a", "tumour_b"])
def test_the_filter_agrees_with_published_lung_masks(data, name):
    truth = load_study(data / f"volumes/{name}_lungs.nii.gz").hu.any((1, 2))
    ends = np.flatnonzero(truth)[[0, -1]]
    away = np.abs(np.arange(len(truth))[:, None] - ends).min(1) > 3
    assert (informative(data / f"volumes/{name}.nii.gz") == truth)[away].mean() >= 0.99


def test_the_filter_keeps_the_radiologists_lesion_slices(data):
    instance_numbers = np.r_[25:49, 67:111]
    assert informative(data / "covid_series")[133 - instance_numbers].all()
