import json
import os
import subprocess
from pathlib import Path

import pytest

from covid_bundle import Predictor
from covid_bundle.inference import load_model
from covid_bundle.integrations.deploy.launch import SDK_PYTHON
from scripts.stage_deploy import package_command, stage
from tests.support import assert_same_result, require, run_python

# In place of the list of base images that the packager would download.
IMAGES = {
    "4.2.0": {
        "holoscan": {
            "wheel-version": "4.2.0",
            "debian-version": "4.2.0",
            "base-images": {"dgpu": "base", "igpu": "base"},
            "build-images": {"dgpu": {}, "igpu": {}, "cpu": {}},
        }
    }
}


@pytest.fixture(autouse=True)
def _installed():
    require(SDK_PYTHON.exists(), "the MONAI Deploy App SDK")


@pytest.fixture(scope="module")
def staged(run, tmp_path_factory):
    stage(folder := tmp_path_factory.mktemp("deploy") / "staged", load_model(run))
    return folder


def results_in(folder):
    results = (json.loads(path.read_text()) for path in folder.glob("*.json"))
    return {Path(each["source"]).name: each for each in results}


def test_the_app_gives_the_command_lines_results_and_goes_on_past_a_bad_study(export, expected, tmp_path):
    outcome = run_python("-m", "covid_bundle", "deploy", export, "--output", tmp_path)
    assert (outcome.returncode, outcome.stderr.splitlines()[-1][:25]) == (1, "Error: 1 of the studies c")
    assert "Traceback" not in outcome.stderr
    results = results_in(tmp_path)
    for name, ours in expected.items():
        assert_same_result(results[name], ours)
    assert len(list((tmp_path / results["chest"]["files"]["dicom"]).iterdir())) == 8
    assert "UID" in results["anonymised"]["not_written"]["dicom"]


def test_the_staged_app_runs_its_own_code_and_model_as_a_package_would(staged, run, export, tmp_path):
    paths = {"INPUT": export / "chest", "OUTPUT": tmp_path, "MODEL": staged / "models"}
    environment = os.environ | {f"HOLOSCAN_{name}_PATH": str(path) for name, path in paths.items()}
    outcome = subprocess.run(
        [SDK_PYTHON, staged / "app"],
        cwd=tmp_path,
        env=environment | {"PYTHONVERBOSE": "1"},
        capture_output=True,
        text=True,
    )
    assert outcome.returncode == 0, outcome.stderr[-2000:]
    assert str(staged / "app/covid_bundle/integrations/deploy/app.py") in outcome.stderr
    assert "import 'monai.transforms'" not in outcome.stderr
    assert_same_result(results_in(tmp_path)["chest"], Predictor(run).predict(export / "chest").to_dict())


def test_the_packager_takes_what_is_staged_as_far_as_docker(staged, tmp_path):
    (tmp_path / "images.json").write_text(json.dumps(IMAGES))
    command = [*package_command(staged), "--source", tmp_path / "images.json", "-l", "DEBUG"]
    # No docker on the PATH, so that a machine with an engine builds nothing either.
    outcome = subprocess.run(
        command, env={"PATH": "", "HOME": str(tmp_path)}, cwd=tmp_path, capture_output=True, text=True
    )
    said = outcome.stdout + outcome.stderr
    for part in (
        '"covid": "/opt/holoscan/models/covid"',
        '"sdk": "monai-deploy"',
        "onnxruntime==",
        "highdicom==",
        "COPY ./app /opt/holoscan/app",
        "COPY ./models  /opt/holoscan/models",
        "RUN pip install monai-deploy-app-sdk==4.0.0",
    ):
        assert part in said
    assert (outcome.returncode, "torch==" in said) == (1, False)
