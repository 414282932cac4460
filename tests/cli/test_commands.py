import json
import re
import shlex
import shutil
from xml.etree import ElementTree

import pytest

from covid_bundle.phantoms.anatomy import make_phantom
from tests.support import (
    QUICK_TRAINING,
    ROOT,
    json_lines,
    read_rows,
    run_command,
    save_dicom,
    save_picture,
    slices_of,
)


def test_predict_goes_on_past_a_broken_study_and_keeps_every_result(run, phantoms, tmp_path):
    broken = shutil.copytree(phantoms / "studies/001", tmp_path / "broken")
    (broken / "0020.dcm").write_bytes((broken / "0020.dcm").read_bytes()[:5000])
    options = ("--model", run, "--json", "--output", tmp_path / "out")
    outcome = run_command("predict", broken, phantoms / "studies/002", *options)
    failed, scored = json_lines(outcome)
    assert (outcome.exit_code, failed["status"], failed["probabilities"], scored["status"]) == (1, "error", None, "ok")
    assert "0020.dcm" in failed["reason"]
    assert run_command("predict", phantoms / "studies/003", *options).exit_code == 0
    assert json.loads(next((tmp_path / "out").glob("000002-*.json")).read_text()) == scored
    rows = read_rows(tmp_path / "out/results.csv")
    assert [row["status"] for row in rows] == ["error", "ok", "ok"]
    assert [rows[0][name] for name in ("patient_id", "accession", "study_date")] == ["000001", "A000001", "2020-03-13"]
    assert float(rows[1]["p_covid"]) == scored["probabilities"]["covid"]


def test_the_table_shows_a_path_as_it_is(run, phantoms, tmp_path):
    study = shutil.copytree(phantoms / "studies/001", tmp_path / "[red]one")
    outcome = run_command("predict", study, "--model", run)
    assert str(study) in outcome.stdout
    assert "trained on phantoms" in outcome.stdout


@pytest.mark.parametrize(
    ("command", "cause", "status"),
    [
        ("predict missing --model {run}", "missing does not exist", 1),
        ("predict empty --model {run}", "empty holds no DICOM images", 1),
        ("predict notes.txt --model {run}", "notes.txt is not a DICOM image", 1),
        ("predict empty --model empty", "neither a run nor an exported bundle", 2),
        ("inventory empty", "empty holds no DICOM images", 1),
        ("train missing", "missing does not exist", 1),
        ("train empty", "empty has no subfolders with images", 1),
        ("train notes.txt", "no column named image", 1),
        ("train gone.csv", "gone.png, which does not exist", 1),
        ("train one", "only one class", 1),
        ("train one --recipe best", "no recipe 'best'", 2),
        ("train one --set epoch=3", "no setting 'epoch'", 2),
        ("train one --set seed=x", "seed cannot be 'x'", 2),
        ("evaluate {run} other.csv", "'flu' is not among the model's classes", 1),
        ("phantom one", "already exists", 2),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing_behind(run, tmp_path, monkeypatch, command, cause, status):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    save_picture(tmp_path / "one/covid/a.png", 0)
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "gone.csv").write_text("image,label\ngone.png,covid")
    (tmp_path / "other.csv").write_text("image,label\none/covid/a.png,flu")
    before = set(tmp_path.rglob("*"))
    outcome = run_command(*command.format(run=run).split())
    (line,) = (line for line in outcome.output.splitlines() if " - INFO - " not in line)
    assert cause in line
    assert outcome.exit_code == status
    assert set(tmp_path.rglob("*")) == before


def test_the_same_seed_gives_the_same_phantoms(phantoms, tmp_path):
    assert run_command("phantom", tmp_path, "--studies", 2).exit_code == 0
    assert (tmp_path / "studies/002/0020.dcm").read_bytes() == (phantoms / "studies/002/0020.dcm").read_bytes()


def test_inventory_has_a_row_a_series_and_no_names(phantom, tmp_path):
    elements = {"PatientName": "Phantom^Secret", "PatientBirthDate": "19700101", "ConvolutionKernel": "=B70"}
    save_dicom(slices_of(phantom.study, **elements), tmp_path / "export/axial")
    save_dicom(slices_of(phantom.study, SeriesNumber=2, ImageType="LOCALIZER")[:1], tmp_path / "export/scout")
    assert run_command("inventory", tmp_path / "export", "--output", tmp_path / "series.csv").exit_code == 0
    assert [
        (row["kernel"], row["slices"], row["chosen"], row["reason"]) for row in read_rows(tmp_path / "series.csv")
    ] == [
        ("'=B70", "32", "True", ""),
        ("", "1", "False", "it is a scout"),
    ]
    assert not re.search("Secret|1970", (tmp_path / "series.csv").read_text().replace(str(tmp_path), ""))


def test_a_cohort_from_one_flat_zip_evaluates_and_its_split_stays_frozen(run, tmp_path):
    for number in range(4):
        save_dicom(slices_of(make_phantom(50 + number).study, f"=0{number}"), tmp_path / "export", prefix=f"{number}_")
    (tmp_path / "labels.csv").write_text("Patient ID,Label\n=00,COVID\n=01,non_covid\n=02,covid\n=99,covid")
    table = tmp_path / "tables/cohort.csv"
    export = shutil.make_archive(str(tmp_path / "export"), "zip", tmp_path / "export")
    command = ("cohort", export, "--labels", tmp_path / "labels.csv", "--output", table)
    assert run_command(*command).exit_code == 0
    assert [(row["patient"], row["label"]) for row in read_rows(table)] == [
        ("'=00", "covid"),
        ("'=01", "non_covid"),
        ("'=02", "covid"),
    ]
    assert [row["cause"] for row in read_rows(table.with_name("cohort_excluded.csv"))] == [
        "no row in the sheet",
        "no study in the export",
    ]
    assert "already exists" in run_command(*command).stderr
    assert json_lines(run_command("evaluate", run, table, "--split", "all", "--json"))[0]["n"] == 3


def test_the_walk_through_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"^covid-bundle (.+)$", (ROOT / "docs/walkthrough.md").read_text(), re.MULTILINE)
    assert len(commands) >= 6
    for command in map(shlex.split, commands):
        shorter = ("--epochs", 1, *QUICK_TRAINING) if command[0] == "train" else ()
        outcome = run_command(*command, *shorter)
        assert outcome.exit_code == 0, outcome.output
    assert len(read_rows("evaluation/predictions.csv")) == 6
    for table in ("flow", "characteristics", "performance", "clinical", "thresholds", "subgroups", "against"):
        assert read_rows(f"evaluation/tables/{table}.csv")
    for figure in ("flow", "roc", "calibration", "decision_curve"):
        assert ElementTree.parse(f"evaluation/figures/{figure}.svg").getroot().tag.endswith("svg")
    assert [row["status"] for row in read_rows("results/results.csv")] == ["ok"] * 30
