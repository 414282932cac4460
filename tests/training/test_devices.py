"""The GPU's way of training, which the CPU can take too."""

import json
import os
from importlib.metadata import Distribution

import numpy as np
import onnxruntime
import pytest
import torch

import covid_bundle
from covid_bundle import Predictor, load_network, runtime
from covid_bundle.inference import load_model
from covid_bundle.training import TrainingInferer, place_network
from tests.support import (
    QUICK_TRAINING,
    TINY,
    assert_same_result,
    explain,
    json_lines,
    run_command,
    run_python,
    run_together,
)

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]
ONE_FAILS = """
import torch
from covid_bundle import processes, workflows
processes.join()
share = torch.tensor(1 / processes.rank(), device=workflows.default_device())
torch.distributed.all_reduce(share)
"""


def train(phantoms, folder, *settings):
    options = (
        f"--set={setting}" for setting in ("network_name=lesion_net", "network_arguments={trunk: small}", *settings)
    )
    outcome = run_command("train", phantoms, "--output", folder, "--epochs=1", *QUICK_TRAINING, *options)
    assert outcome.exit_code == 0, outcome.stderr
    return load_model(folder).info.training.best["train_loss"]


def test_held_data_and_mixed_precision_train_as_the_plain_way_does(phantoms, tmp_path):
    plain = train(phantoms, tmp_path / "plain", "hold_on_device=false", "mixed_precision=false")
    assert train(phantoms, tmp_path / "held", "hold_on_device=true", "mixed_precision=false") == pytest.approx(plain)
    mixed = train(phantoms, tmp_path / "mixed", "mixed_precision=true")
    assert plain != mixed == pytest.approx(plain, abs=0.05)
    assert Predictor(tmp_path / "mixed").predict(phantoms / "studies/001").status == "ok"


def test_a_plain_script_trains_with_workers_to_the_same_model(phantoms, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"import sys, covid_bundle; covid_bundle.train(*sys.argv[1:], workers=2, **{TINY})")
    outcome = run_python(script, phantoms, tmp_path / "a")
    assert outcome.returncode == 0, outcome.stderr
    without_workers = covid_bundle.train(phantoms, tmp_path / "b", **TINY)
    assert load_model(tmp_path / "a").info.id == load_model(without_workers).info.id


@pytest.mark.parametrize("device", DEVICES)
def test_a_compiled_step_gives_the_same_gradients(device):
    network, inputs = torch.nn.Linear(4, 2).to(device), torch.rand(3, 4, device=device)
    gradients = [
        torch.autograd.grad(
            TrainingInferer(device=device, compile=each)(inputs, network).square().sum(), network.weight
        )
        for each in (False, True)
    ]
    torch.testing.assert_close(*gradients, atol=0.05, rtol=0.05)


@pytest.mark.parametrize("device", DEVICES)
def test_validation_on_the_device_gives_the_exported_models_scores(device, phantom):
    explanation = explain(phantom.study)
    with torch.no_grad():
        images = torch.from_numpy(explanation.prepared.images)[:, None].to(device) / 255
        scores = place_network(load_network(), device)(images).softmax(1).cpu()
    np.testing.assert_allclose(scores, explanation.scores, atol=1e-4)


@pytest.mark.skipif(runtime.GPU not in onnxruntime.get_available_providers(), reason="needs onnxruntime-gpu")
def test_predict_moves_to_the_gpu_without_torch_and_prints_only_json(phantoms):
    script = "from covid_bundle import cli, runtime; runtime.GPU_START_SECONDS = 0; cli.main()"
    outcome = run_python("-c", script, "predict", phantoms / "studies/002", "--json")
    assert "CUDA" not in outcome.stderr
    assert_same_result(*json_lines(outcome), Predictor().predict(phantoms / "studies/002").to_dict())


def test_training_needs_no_distribution_named_onnxruntime_as_its_gpu_build_has_another_name(
    phantoms, tmp_path, monkeypatch
):
    find = Distribution.from_name
    monkeypatch.setattr(Distribution, "from_name", lambda name: find("absent" if name == "onnxruntime" else name))
    train(phantoms, tmp_path / "run")
    assert json.loads((tmp_path / "run/run.json").read_text())["versions"]["onnxruntime"] == onnxruntime.__version__


def test_one_process_that_fails_ends_them_all(tmp_path, monkeypatch):
    (tmp_path / "one_fails.py").write_text(ONE_FAILS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    outcome = run_together("one_fails", processes=min(2, torch.cuda.device_count()) or 2)
    assert (outcome.returncode, "ZeroDivisionError" in outcome.stderr) == (1, True)
