import os
import shutil

import monai.bundle
import pytest

from covid_bundle.imaging import find_scans
from covid_bundle.locations import CONFIGS
from covid_bundle.scoring import BatchScorer
from tests.support import json_lines, read_rows, run_command


@pytest.fixture
def studies(phantoms, tmp_path):
    for name in ("001", "002", "003"):
        shutil.copytree(phantoms / "studies" / name, tmp_path / "studies" / name)
    return tmp_path / "studies"


def written(folder):
    return {path.name[3:6]: path.stat().st_mtime_ns for path in folder.glob("*.json")}


def test_a_stopped_run_goes_on_where_it_was(studies, tmp_path):
    results = BatchScorer(None, out := tmp_path / "out").results(find_scans(studies))
    next(results)
    results.close()
    before = written(out)
    assert len(before) == len(read_rows(out / "results.csv")) == 1
    resumed = json_lines(run_command("predict", studies, "--json", "--output", out))
    assert resumed == json_lines(run_command("predict", studies, "--json"))
    assert before.items() < written(out).items()
    assert len(read_rows(out / "results.csv")) == 3


def test_only_a_study_that_has_changed_is_scored_again(studies, tmp_path):
    run_command("predict", studies, "--output", out := tmp_path / "out")
    before = written(out)
    (studies / "002/0001.dcm").unlink()
    results = json_lines(run_command("predict", studies, "--json", "--output", out))
    assert [len(each["slices"]) for each in results] == [40, 39, 40]
    assert [name for name, time in written(out).items() if time != before[name]] == ["002"]


def test_a_result_that_an_earlier_release_named_by_its_folder_is_replaced(studies, tmp_path):
    run_command("predict", studies / "001", "--masks", "--output", out := tmp_path / "out")
    names = sorted(os.listdir(out))
    for file in list(out.glob("000001-*")):
        renamed = file.rename(out / file.name.replace("000001-", "Doe-"))
        if renamed.suffix == ".json":
            renamed.write_text(renamed.read_text().replace("000001-", "Doe-"))
    run_command("predict", studies / "001", "--output", out)
    assert sorted(os.listdir(out)) == names


def test_what_is_asked_for_later_is_added(studies, tmp_path):
    for option in ("--heat-maps", "--report"):
        (result,) = json_lines(run_command("predict", studies / "002", option, "--json", "--output", tmp_path / "out"))
    assert set(result["files"]) == {"heat_map", "report"}


def test_the_inference_config_goes_on_too(studies, tmp_path):
    run_command("predict", studies / "001", "--output", out := tmp_path / "out")
    for _ in range(2):
        before = written(out)
        monai.bundle.run(config_file=str(CONFIGS / "inference.json"), dataset_dir=str(studies), output_dir=str(out))
        assert before.items() <= written(out).items()
        assert len(read_rows(out / "results.csv")) == 3


def test_the_inference_config_writes_what_the_command_does(studies, tmp_path):
    outputs = {"outputs": ["report", "dicom"], "output_dir": str(tmp_path / "config")}
    monai.bundle.run(config_file=str(CONFIGS / "inference.json"), dataset_dir=str(studies), **outputs)
    run_command("predict", studies, "--report", "--dicom", "--output", tmp_path / "command")
    by_config, by_command = (
        sorted(path.relative_to(folder) for path in folder.rglob("*"))
        for folder in (tmp_path / "config", tmp_path / "command")
    )
    assert by_config == by_command
    assert (tmp_path / "config/index.html").exists()


@pytest.mark.parametrize("name", ["results.csv", "index.html"])
def test_a_users_own_file_is_not_overwritten(studies, tmp_path, name):
    (tmp_path / name).write_text("mine")
    outcome = run_command("predict", studies, "--report", "--output", tmp_path)
    assert (outcome.exit_code, (tmp_path / name).read_text()) == (2, "mine")
    assert name in outcome.stderr


@pytest.mark.parametrize("content", ["", "{}", "[1]"])
def test_a_stray_file_and_a_killed_runs_draft_do_no_harm(studies, tmp_path, content):
    (out := tmp_path / "out").mkdir()
    for name in ("notes-0123456789ab.json", ".0a1b2c3d.001-0123456789ab.html", ".0a1b2c3d.mine"):
        (out / name).write_text(content)
    assert run_command("predict", studies / "001", "--output", out).exit_code == 0
    assert len(read_rows(out / "results.csv")) == 1
    assert [path.name for path in out.glob(".0*")] == [".0a1b2c3d.mine"]


def test_no_output_outlives_the_result_that_it_shows(studies, tmp_path):
    run_command("predict", studies / "002", "--report", "--masks", "--dicom", "--output", out := tmp_path / "out")
    assert len(list(out.glob("*-dicom"))) == len(list(out.glob("*.nii.gz"))) == 1
    (file := studies / "002/0020.dcm").write_bytes(file.read_bytes()[:2000])
    (result,) = json_lines(run_command("predict", studies / "002", "--json", "--output", out))
    assert result["status"] == "error"
    assert not list(out.glob("*.nii.gz")) + list(out.glob("*-dicom/seg*"))
    assert "cut short" in (out / result["files"]["report"]).read_text()
    assert "no score: error" in (out / "index.html").read_text()


@pytest.mark.parametrize("within", ["results", "."])
def test_results_within_the_input_are_no_studies(studies, within):
    command = ("predict", studies, "--masks", "--dicom", "--json", "--output", studies / within)
    assert json_lines(run_command(*command)) == json_lines(run_command(*command))
    assert len(read_rows(studies / within / "results.csv")) == 3


def test_another_models_evaluation_is_not_overwritten(run, phantoms, tmp_path):
    assert [run_command("evaluate", run, phantoms, "--output", tmp_path).exit_code for _ in "ab"] == [0, 0]
    before = (tmp_path / "evaluation.json").read_text()
    assert run_command("evaluate", "shipped", phantoms, "--output", tmp_path).exit_code == 2
    assert (tmp_path / "evaluation.json").read_text() == before
