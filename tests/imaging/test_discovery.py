import shutil
from pathlib import Path

import pytest

from covid_bundle import load_study
from covid_bundle.errors import StudyError
from covid_bundle.imaging import Preprocessing, find_scan, find_scans, prepare
from covid_bundle.phantoms.anatomy import make_phantom
from tests.support import save_dicom, save_nifti, save_picture, slices_of

STUDY = make_phantom(3, shape=(10, 20, 24)).study


def series(number, count=10, study=STUDY, **elements):
    own = {"StudyInstanceUID": "1.2.3", "SeriesInstanceUID": f"1.2.3.{number}", "SeriesNumber": number}
    return slices_of(study, **own, **{"SliceThickness": 2} | elements)[:count]


@pytest.mark.parametrize(
    ("worse", "reason"),
    [
        ({"BodyPartExamined": "ABDOMEN"}, "chest"),
        ({"count": 3}, "covers much more"),
        ({"SliceThickness": 5}, "1-3 mm"),
        ({"ConvolutionKernel": "B30f"}, "lung kernel"),
        ({"count": 9}, "more slices"),
        ({"SeriesDescription": "Thorax MIP"}, "projection"),
        ({"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}, "not axial"),
        ({"Modality": "PT"}, "modality is PT"),
    ],
)
def test_the_best_series_is_chosen_and_the_other_gets_a_reason(tmp_path, worse, reason):
    best = {"ConvolutionKernel": "B70f", "ImageType": ["DERIVED", "SECONDARY", "REFORMATTED"]}
    save_dicom(series(1, **best | worse), tmp_path / "a")
    save_dicom(series(2, **best), tmp_path / "b")
    chosen, other = find_scan(tmp_path).verdicts
    assert (chosen.series.tags.number, chosen.passed_over) == ("2", None)
    assert reason in other.passed_over


def test_the_next_series_stands_in_for_one_without_lung(tmp_path, phantom):
    save_dicom(series(1, 32, phantom.study, RescaleIntercept=0), tmp_path / "solid")
    save_dicom(series(2, 32, phantom.study), tmp_path / "chest")
    assert prepare(find_scan(tmp_path), Preprocessing()).study.series_uid == "1.2.3.2"


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
@pytest.mark.parametrize("stand_in", ["", "ANON", "1.2.3", "896911bf-1143-4c8d-8f04-f3cd1a7f6204"])
def test_anonymised_studies_with_the_same_ids_stay_apart(tmp_path, stand_in):
    same = dict.fromkeys(["SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "AccessionNumber"], stand_in[:16])
    for seed, shift_mm in ((1, 0), (2, 7)):
        study = make_phantom(seed, shape=(4, 20, 24)).study
        study.affine[2, 3] += shift_mm
        save_dicom(slices_of(study, **same | {"StudyInstanceUID": stand_in}), tmp_path / str(seed))
    assert [Path(scan.source).name for scan in find_scans(tmp_path)] == ["1", "2"]


def test_pictures_beside_dicom_masks_and_hidden_files_are_not_studies(tmp_path):
    for name in ("images/a.png", "masks/a.png", "images/a_mask.png", "images/.a.png", ".trash/a.png"):
        save_picture(tmp_path / "pictures" / name, 0)
    assert [Path(scan.source) for scan in find_scans(tmp_path / "pictures")] == [tmp_path / "pictures/images/a.png"]
    save_picture(save_dicom(slices_of(STUDY), tmp_path / "dicom") / "preview.png", 0)
    assert find_scan(tmp_path / "dicom").source == str(tmp_path / "dicom")


def test_a_path_may_lead_into_a_zip(tmp_path):
    for name in ("study1", "study10"):
        save_dicom(slices_of(STUDY, name), tmp_path / "export" / name)
    save_nifti(STUDY, tmp_path / "export" / "volume.nii.gz")
    archive = Path(shutil.make_archive(str(tmp_path / "export"), "zip", tmp_path / "export"))
    sources = [Path(scan.source) for scan in find_scans(archive)]
    assert sources == [archive / "study1", archive / "study10", archive / "volume.nii.gz"]
    assert all((load_study(source).hu == STUDY.hu).all() for source in sources)
    with pytest.raises(StudyError, match="more than one study"):
        load_study(archive)


def test_a_link_that_leads_in_a_circle_is_followed_once(tmp_path):
    (save_dicom(slices_of(STUDY), tmp_path) / "loop").symlink_to(tmp_path)
    assert len(find_scan(tmp_path).frames) == 10


def test_a_series_without_the_accession_number_is_still_of_its_study(tmp_path):
    save_dicom(series(1, 1, AccessionNumber="", StudyDate="", Modality="OT"), tmp_path / "a")
    save_dicom(series(2), tmp_path / "b")
    assert find_scan(tmp_path).tags.accession == "AP1"
