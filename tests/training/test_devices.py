"""The GPU's way of training, which the CPU can take too."""

import pytest
import torch

from covid_bundle import Predictor
from covid_bundle.inference import load_model
from covid_bundle.training import TrainingInferer
from tests.support import QUICK_TRAINING, run_command

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]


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
