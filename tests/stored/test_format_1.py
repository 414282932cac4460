"""What the first release stored still opens. format_1/ has the configs that it put into each run and bundle."""

import json
import shutil
from pathlib import Path

import monai.bundle
import pytest

from covid_bundle import Predictor
from covid_bundle.inference import load_model
from tests.support import read_rows, run_command

CONFIGS = Path(__file__).parent / "format_1"
ADDED_SINCE = ("slice_gap_mm", "model_card", "results", "mixed_precision", "compile", "hold_on_device")


@pytest.fixture
def old(run, tmp_path):
    def without_added(stored):
        return {key: value for key, value in stored.items() if key not in ADDED_SINCE}

    folder = shutil.copytree(run, tmp_path / "old")
    for name in ("run.json", "config.json", "bundle/configs/metadata.json"):
        (folder / name).write_text(json.dumps(json.loads((folder / name).read_text(), object_hook=without_added)))
    shutil.copytree(CONFIGS, folder / "bundle/configs", dirs_exist_ok=True)
    return folder


def test_its_model_scores_every_slice_as_it_did(old, data):
    slices = Predictor(old).predict(data / "covid_series").slices
    assert all((each.probabilities is not None) == each.informative for each in slices)


def test_its_run_resumes(old, phantoms):
    assert run_command("train", phantoms / "cohort.csv", "--output", old, "--resume", "--epochs", 3).exit_code == 0
    info = load_model(old).info
    assert (len(info.training["epochs"]), info.preprocessing.slice_gap_mm) == (3, 0)


def test_its_configs_run(old, phantoms, tmp_path):
    def run(name, data, **settings):
        config = str(old / f"bundle/configs/{name}.json")
        monai.bundle.run(config_file=config, dataset_dir=str(data), output_dir=str(tmp_path / name), **settings)
        return tmp_path / name

    assert read_rows(run("inference", phantoms / "studies/001") / "results.csv")[0]["status"] == "ok"
    assert len(read_rows(run("evaluate", phantoms) / "predictions.csv")) == 6
    tuned = run(
        "train", phantoms, epochs=1, image_size=32, slices_per_study=2, pretrained=False, initial_model=str(old)
    )
    assert load_model(tuned).info.id != load_model(old).info.id
