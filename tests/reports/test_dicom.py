import shutil
import subprocess
from pathlib import Path

import highdicom
import pydicom
import pytest

from covid_bundle import __version__
from tests.support import json_lines, require, run_command, save_dicom, slices_of


def predict(path, folder):
    results = json_lines(run_command("predict", path, "--dicom", "--json", "--output", folder))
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


def test_the_report_holds_the_result_and_refers_to_the_key_slices(written, export):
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
    scored = [each for each in result["slices"] if each["probabilities"]]
    worst = sources[group.source_images[0].referenced_sop_instance_uid]
    assert worst.ImagePositionPatient[2] == pytest.approx(
        min(scored, key=lambda each: each["probabilities"]["clear"])["z_mm"], abs=1e-3
    )
    own = datasets(folder, result)
    assert own["key_slice_1"].SourceImageSequence[0].ReferencedSOPInstanceUID == worst.SOPInstanceUID
    assert len(own) == 7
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
    assert (result["status"], result["files"]) == ("ok", {})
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
