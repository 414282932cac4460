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
    return {path.name[:3]: path.stat().st_mtime_ns for path in folder.glob("*.json")}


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
