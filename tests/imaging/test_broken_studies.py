import shutil
import zipfile

import nibabel
import numpy as np
import pytest
from pydicom import uid

from covid_bundle import load_study
from covid_bundle.errors import StudyError
from covid_bundle.imaging import find_scans
from covid_bundle.phantoms.anatomy import make_phantom
from tests.imaging.test_dicom_forms import SYNTAXES, compress
from tests.support import save_dicom, save_nifti, slices_of

STUDY = make_phantom(3, shape=(64, 20, 24)).study  # 5 mm apart


def error_of(path):
    with pytest.raises(StudyError) as caught:
        load_study(path)
    assert caught.value.status == "error"
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_a_slice_cut_short_anywhere_is_named(tmp_path, syntax):
    datasets = slices_of(STUDY)[:4]
    for dataset in datasets:
        compress(dataset, syntax)
    victim = save_dicom(datasets, tmp_path) / "IM001"
    whole = victim.read_bytes()
    for length in range(132, len(whole) - 12, 23):
        victim.write_bytes(whole[:length])
        assert "IM001" in error_of(tmp_path), length


@pytest.mark.parametrize("content", [b"", bytes(100), b"not DICOM" * 99])
def test_a_dcm_file_without_a_header_is_junk_unless_a_slice_is_missing(tmp_path, content):
    (save_dicom(slices_of(STUDY), tmp_path) / "lost.dcm").write_bytes(content)
    assert len(load_study(tmp_path).hu) == 64
    (tmp_path / "IM030").unlink()
    assert "lost.dcm" in error_of(tmp_path)


def test_garbled_jpeg_data_is_not_filled_in(tmp_path):
    (dataset,) = slices_of(STUDY)[:1]
    compress(dataset, uid.JPEGLosslessSV1)
    dataset.PixelData = dataset.PixelData[:-200] + b"\xff\x42" * 10 + dataset.PixelData[-180:]
    assert "damaged" in error_of(save_dicom([dataset], tmp_path))


@pytest.mark.parametrize("keyword", ["RescaleSlope", "RescaleIntercept", "ImagePositionPatient"])
def test_a_slice_without_a_tag_that_it_needs_is_named(tmp_path, keyword):
    datasets = slices_of(STUDY)
    delattr(datasets[5], keyword)
    assert "IM005 lacks" in error_of(save_dicom(datasets, tmp_path))


def test_up_to_ten_millimetres_may_be_missing(tmp_path):
    datasets = slices_of(STUDY)
    assert len(load_study(save_dicom(datasets[:20] + datasets[22:], tmp_path / "ten")).hu) == 62
    assert "15 mm of slices are missing" in error_of(save_dicom(datasets[:20] + datasets[23:], tmp_path / "more"))


def test_phases_that_nothing_tells_apart_give_an_error(tmp_path):
    both = slices_of(STUDY, SOPInstanceUID="") + slices_of(STUDY, SOPInstanceUID="", RescaleIntercept=-900)
    assert "different images at one position" in error_of(save_dicom(both, tmp_path))


@pytest.mark.parametrize("claim", [{"Rows": 60000, "Columns": 60000}, {"NumberOfFrames": 2_000_000_000}])
def test_a_dicom_size_past_the_limit_is_refused_from_the_header(tmp_path, claim):
    assert "limit" in error_of(save_dicom(slices_of(STUDY, **claim)[:2], tmp_path))


def test_a_volume_size_past_the_limit_is_refused_from_the_header(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((4000, 4000, 4000))
    header["vox_offset"] = 352
    (tmp_path / "huge.nii").write_bytes(header.binaryblock + bytes(100))
    assert "limit" in error_of(tmp_path / "huge.nii")


def test_a_zip_member_past_the_limit_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("big", b"")
        archive.getinfo("big").file_size = 5 * 2**30
    assert "limit" in error_of(tmp_path / "export.zip")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha", "a.png", "a.dcm", "a.zip", "a.txt"])
def test_a_file_that_is_not_what_its_name_says_is_named(tmp_path, name):
    (tmp_path / name).write_text("not an image\n" * 40)
    assert name in error_of(tmp_path / name)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_volume_cut_short_is_named(tmp_path, name):
    path = save_nifti(STUDY, tmp_path / name)
    path.write_bytes(path.read_bytes()[:9000])
    assert name in error_of(path)


def test_a_stray_damaged_file_among_many_studies_spoils_none(tmp_path):
    for patient in "AB":
        save_dicom(slices_of(STUDY, patient), tmp_path, prefix=patient)
    shutil.copy(tmp_path / "A000", tmp_path / "stray")
    with open(tmp_path / "stray", "r+b") as file:
        file.truncate(200)
    *studies, stray = find_scans(tmp_path)
    assert [np.array_equal(next(scan.read()).hu, STUDY.hu) for scan in studies] == [True, True]
    assert "stray" in str(stray.error)
