"""A site's own export and sheet, with a model that has never seen them."""

import json
import shutil
import zipfile

import numpy as np
import pytest

from covid_bundle import Predictor, formats, load_study
from covid_bundle.inference import load_model
from tests.support import ROOT, json_lines, read_rows, run_command, save_dicom, slices_of


@pytest.fixture(scope="module")
def site(phantoms, tmp_path_factory):
    """Patient 29 has two tests that disagree, 30 none, and 31 has the images of 1."""
    folder = tmp_path_factory.mktemp("site")
    shutil.copytree(phantoms / "studies", folder / "export")
    again = slices_of(
        load_study(phantoms / "studies/001"), "000031", PatientBirthDate="19500401", ContrastBolusAgent="x"
    )
    save_dicom(again, folder / "export/again")
    results = ["negative" if number % 2 else "positive" for number in range(32)]
    lines = [f"{n},Doe,1.2.1950,{results[n]},{4 - n % 2 - n % 3},=ward" for n in (*range(1, 30), 31)]
    header = "Patient ID,Surname,Date of birth,PCR,CO-RADS,Split"
    (folder / "sheet.csv").write_text("\n".join([header, *lines, "29,Doe,1.2.1950,positive,,"]))
    outcome = run_command(
        "cohort", folder / "export", "--labels", folder / "sheet.csv", "--output", folder / "cohort.csv"
    )
    assert "1 studies repeat another's images" in outcome.stdout
    return folder


@pytest.fixture(scope="module")
def calibrated(site):
    outcome = run_command(
        "calibrate", "shipped", site / "cohort.csv", "--split", "train", "--output", site / "calibrated"
    )
    assert outcome.exit_code == 0, outcome.stderr
    return site / "calibrated"


def test_the_table_keeps_her_columns_and_the_headers_but_no_name_or_birth_date(site):
    first, *_, again = read_rows(site / "cohort.csv")
    assert [first[name] for name in ("age", "sex", "study_date", "contrast")] == ["25", "F", "2020-03-13", "no"]
    assert (first["CO-RADS"], first["sheet_Split"]) == ("2", "'=ward")
    assert [again[name] for name in ("age", "contrast", "duplicate_of", "split")] == [
        "69",
        "yes",
        "A000001",
        first["split"],
    ]
    assert not {"Doe", "1.2.1950"} & set(first.values())


def test_any_positive_test_may_decide(site, tmp_path):
    run_command(
        "cohort", site / "export", "--labels", site / "sheet.csv", "--any-positive", "--output", tmp_path / "c.csv"
    )
    assert {row["patient"]: row["label"] for row in read_rows(tmp_path / "c.csv")}["000029"] == "positive"


def test_a_model_that_never_saw_the_cohort_is_evaluated_on_all_of_it(site, tmp_path):
    options = ("--against", "co-rads", "--against", "opacity_percent", "--prevalence", 0.05, "--output", tmp_path)
    outcome = run_command("evaluate", "shipped", site / "cohort.csv", *options)
    assert "By study (n = 29)" in outcome.stdout
    report = json.loads((tmp_path / "evaluation.json").read_text())
    assert report["flow"][0] == {
        "stage": "In the export",
        "n": 31,
        "left_out": {"conflicting labels": 1, "no row in the sheet": 1},
    }
    assert list(report["by_column"]["age"]) == ["18 to 39", "40 to 59", "60 to 79", "80 and over"]
    assert (list(report["against"]), report["clinical"]["prevalence"]) == (["CO-RADS", "opacity_percent"], 0.05)
    ages = [float(row["age"]) for row in read_rows(site / "cohort.csv")]
    (age,) = (row for row in read_rows(tmp_path / "tables/characteristics.csv") if "median" in row["Category"])
    assert age["Scored"].startswith(f"{np.median(ages):g} (")
    assert "conflicting labels" in (tmp_path / "figures/flow.svg").read_text()


def test_calibration_keeps_the_weights_and_the_order_of_studies(site, calibrated):
    for name in (formats.WEIGHTS, formats.ONNX, formats.OUTLINER_ONNX):
        assert (calibrated / name).read_bytes() == (ROOT / name).read_bytes()
    info = load_model(calibrated).info
    assert info.id != load_model().info.id
    with zipfile.ZipFile(calibrated / formats.TORCHSCRIPT) as archive:
        assert info.id in archive.read("model/extra/metadata.json").decode()
    before, after = (
        [Predictor(model).predict(site / "export" / f"{number:03}") for number in range(1, 7)]
        for model in (None, calibrated)
    )
    orders = [np.argsort([each.probabilities["covid"] for each in own]).tolist() for own in (before, after)]
    assert orders[0] == orders[1]
    assert [each.label == "covid" for each in after] == [False, True] * 3
    assert (after[0].threshold, sum(after[0].probabilities.values())) == pytest.approx(
        (info.study_decision.threshold, 1)
    )
    assert not any(b"A000001" in file.read_bytes() for file in calibrated.rglob("*.*"))


def test_evaluation_knows_the_patients_that_calibration_used(site, calibrated, tmp_path):
    rows = read_rows(site / "cohort.csv")
    (report,) = json_lines(run_command("evaluate", calibrated, site / "cohort.csv", "--json"))
    assert (report["split"], report["used_for_calibration"]) == ("test", 0)
    used, unused = (next(row for row in rows if row["split"] == split) for split in ("train", "test"))
    lines = [f"{site / row['image']},{row['label']},one patient,{row['split']}" for row in (used, unused)]
    (tmp_path / "later.csv").write_text("\n".join(["image,label,patient,split", *lines]))
    assert run_command("export", calibrated, "--output", tmp_path / "anew").exit_code == 0
    (report,) = json_lines(run_command("evaluate", tmp_path / "anew", tmp_path / "later.csv", "--json"))
    assert "fitted on 1 of these 1 cases, or on their patients" in " ".join(report["caveats"])


def test_calibration_says_what_it_lacks_and_overwrites_nothing(site, calibrated, tmp_path):
    (tmp_path / "few.csv").write_text(f"image,label\n{site}/export/001,negative\n{site}/export/002,positive")
    assert (
        "at least 3 of each"
        in run_command("calibrate", "shipped", tmp_path / "few.csv", "--output", tmp_path / "a").stderr
    )
    assert "do not overwrite" in run_command("calibrate", "shipped", site / "cohort.csv", "--output", calibrated).stderr


def test_models_with_other_classes_are_compared_on_covid_or_not(run, tmp_path):
    outcome = run_command("compare", "shipped", run, "--output", tmp_path)
    assert all(word in outcome.stdout for word in ("Split: test (n = 6)", "Sensitivity", "Specificity"))
    comparison = json.loads((tmp_path / "comparison.json").read_text())
    assert (comparison["classes"], comparison["models"][0]["confusion"]) == (["non_covid", "covid"], [[3, 0], [0, 3]])
