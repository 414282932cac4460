import shutil
import subprocess
from pathlib import Path

import highdicom
import nibabel
import numpy as np
import pydicom
import pytest
from pydicom.sr.codedict import codes

from covid_bundle import __version__
from covid_bundle.phantoms.anatomy import make_phantom
from tests.support import json_lines, require, run_command, save_dicom, slices_of


def predict(path, folder):
    results = json_lines(run_command("predict", path, "--dicom", "--masks", "--json", "--output", folder))
    return {Path(each["source"]).name: each for each in results}


def datasets(folder, result):
    return {path.stem: pydicom.dcmread(path) for path in (folder / result["files"]["dicom"]).iterdir()}


def assert_valid(folder):
    require(shutil.which("dciodvfy"), "dciodvfy, from dicom3tools")
    files = list(folder.rglob("*.dcm"))
    assert files
    for file in files:
        report = subprocess.run(["dciodvfy", file], capture_output=True, text=True, errors="replace").stderr
        assert not [line for line in report.splitlines() if line.startswith("Error")], file


@pytest.fixture(scope="module")
def written(export, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dicom")
    return folder, predict(export, folder)


def test_the_report_holds_the_result_and_refers_to_the_key_slices(written, export, phantom):
    folder, result = written[0], written[1]["chest"]
    sources = {each.SOPInstanceUID: each for each in map(pydicom.dcmread, (export / "chest").iterdir())}
    report = highdicom.sr.srread(folder / result["files"]["dicom"] / "report.dcm")
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    (group,) = report.content.get_image_measurement_groups()
    figures = {each.name.meaning: each.value for each in group.get_measurements()}
    assert figures["Probability of covid"] == pytest.approx(result["probabilities"]["covid"], abs=1e-5)
    assert group.get_qualitative_evaluations()[0].value.meaning == result["label"]
    assert {"For research only, not for diagnosis.", f"{__version__} {result['model']}"} <= {
        each.get("TextValue") for each in group[0].ContentSequence
    }
    worst = sources[group.source_images[0].referenced_sop_instance_uid]
    assert phantom.lesions[len(phantom.lesions) - worst.InstanceNumber].any()
    own = datasets(folder, result)
    assert own["key_slice_1"].SourceImageSequence[0].ReferencedSOPInstanceUID == worst.SOPInstanceUID
    assert len(own) == 8
    for dataset in own.values():
        for keyword in ("StudyInstanceUID", "PatientID", "PatientName", "AccessionNumber", "StudyDate"):
            assert dataset[keyword].value == worst[keyword].value


@pytest.mark.parametrize("name", ["mr", "abdomen", "truncated"])
def test_an_abstention_is_reported_as_one(written, export, name):
    ((kind, report),) = datasets(written[0], written[1][name]).items()
    assert kind == "report"
    assert "No score" in str(report)
    assert "Probability" not in str(report)
    assert str(export).encode() not in Path(report.filename).read_bytes()


def test_without_uids_the_json_says_why_there_is_no_dicom(written):
    result = written[1]["anonymised"]
    assert (result["status"], list(result["files"])) == ("ok", ["masks"])
    assert "no valid StudyInstanceUID" in result["not_written"]["dicom"]


def test_the_validator_finds_no_error(written):
    assert_valid(written[0])


def test_missing_attributes_are_no_obstacle_and_an_accented_name_is_kept(phantom, tmp_path):
    slices = slices_of(phantom.study, SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Zoë")
    for dataset in slices:
        for keyword in ("PatientID", "PatientSex", "PatientBirthDate", "StudyID", "StudyTime", "AccessionNumber"):
            delattr(dataset, keyword)
    result = predict(save_dicom(slices, tmp_path / "study"), tmp_path / "out")["study"]
    assert {str(each.PatientName) for each in datasets(tmp_path / "out", result).values()} == {"Müller^Zoë"}
    assert_valid(tmp_path / "out")


def test_a_real_series_without_uids_is_scored_and_a_real_head_gets_a_valid_report(data, tmp_path):
    (chest,) = predict(data / "covid_series", tmp_path).values()
    assert (chest["status"], "no valid StudyInstanceUID" in chest["not_written"]["dicom"]) == ("ok", True)
    (head,) = predict(data / "dicom_forms/tilted_head", tmp_path).values()
    assert (head["status"], list(datasets(tmp_path, head))) == ("no_lung", ["report"])
    assert_valid(tmp_path)


def test_the_report_has_the_measurements_under_standard_codes(written):
    folder, result = written[0], written[1]["chest"]
    report = highdicom.sr.srread(folder / result["files"]["dicom"] / "report.dcm")
    (group,) = report.content.get_image_measurement_groups()
    volumes = {each.finding_sites[0].laterality.meaning: each for each in group.get_measurements(codes.SCT.Volume)}
    assert (volumes["Left"].value, volumes["Left"].unit.value) == (result["lungs"]["left"]["volume_ml"], "ml")
    (ground_glass,) = report.content.get_volumetric_roi_measurement_groups(finding_type=codes.DCM.GroundGlassOpacity)
    assert ground_glass.get_measurements(codes.SCT.Volume)[0].value == result["lungs"]["ground_glass_ml"]
    referenced = ground_glass.referenced_segment
    assert referenced.referenced_segment_numbers == [3]
    assert referenced.referenced_sop_instance_uid == datasets(folder, result)["segmentation"].SOPInstanceUID


def turned_round(datasets):
    """As a patient who lies prone is stored."""
    for dataset in datasets:
        rows, columns = dataset.pixel_array.shape
        across, down = (columns - 1) * dataset.PixelSpacing[1], (rows - 1) * dataset.PixelSpacing[0]
        dataset.ImagePositionPatient = np.add(dataset.ImagePositionPatient, [across, down, 0]).round(4).tolist()
        dataset.ImageOrientationPatient = [-1, 0, 0, 0, -1, 0]
        dataset.PixelData = dataset.pixel_array[::-1, ::-1].tobytes()
    return datasets


@pytest.mark.parametrize(
    ("shape", "store"),
    [((32, 96, 120), list), ((200, 63, 75), list), ((32, 96, 120), turned_round)],
    ids=["plain", "thin and odd", "prone"],
)
def test_the_segmentation_is_the_nifti_mask_on_the_sources_own_pixels(tmp_path, shape, store):
    phantom = make_phantom(1, lesion_share=0.3, shape=shape)
    study = save_dicom(store(slices_of(phantom.study)), tmp_path / "study")
    result = predict(study, tmp_path / "out")["study"]
    sources = sorted(map(pydicom.dcmread, study.iterdir()), key=lambda each: each.ImagePositionPatient[2])
    segmentation = highdicom.seg.segread(tmp_path / "out" / result["files"]["dicom"] / "segmentation.dcm")
    labels = segmentation.get_pixels_by_source_instance(
        [each.SOPInstanceUID for each in sources], combine_segments=True, assert_missing_frames_are_empty=True
    )
    np.testing.assert_array_equal(
        labels, np.asarray(nibabel.load(tmp_path / "out" / result["files"]["masks"]).dataobj).T
    )
    hu = np.stack([each.pixel_array for each in sources]) - 1024.0
    assert np.median(hu[labels == 1]) < -750 < np.median(hu[labels == 3]) < -300
    assert segmentation.FrameOfReferenceUID == sources[0].FrameOfReferenceUID
    assert segmentation.get_volume(combine_segments=True).spacing == pytest.approx(phantom.study.spacing, abs=1e-3)
    assert_valid(tmp_path / "out")


def test_a_multi_frame_file_is_referred_to_frame_by_frame(phantom, tmp_path):
    slices = slices_of(phantom.study)
    series = {
        "series_instance_uid": "1.2.3.4",
        "series_number": 2,
        "sop_instance_uid": "1.2.3.4.5",
        "instance_number": 1,
    }
    highdicom.legacy.LegacyConvertedEnhancedCTImage(slices, **series).save_as(tmp_path / "study.dcm")
    result = predict(tmp_path / "study.dcm", tmp_path / "out")["study.dcm"]
    segmentation = highdicom.seg.segread(tmp_path / "out" / result["files"]["dicom"] / "segmentation.dcm")
    labels = segmentation.get_pixels_by_source_frame(
        "1.2.3.4.5", range(1, 33), combine_segments=True, assert_missing_frames_are_empty=True
    )
    hu = pydicom.dcmread(tmp_path / "study.dcm").pixel_array - 1024.0
    assert np.median(hu[labels == 2]) < -750 < np.median(hu[labels == 3]) < -300
    assert_valid(tmp_path / "out")
