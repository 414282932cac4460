"""A MONAI user's own parts, used from outside the checkout."""

import json

import monai.bundle
import pytest
import torch
import yaml

import covid_bundle
from covid_bundle import Predictor
from covid_bundle.errors import SettingError
from covid_bundle.inference import load_model
from covid_bundle.locations import CONFIGS
from covid_bundle.transforms import ModelInput
from tests.support import TINY, assert_same_result, json_lines, run_command, run_python, save_picture

SMALL_DENSENET = {"init_features": 8, "growth_rate": 4, "block_config": [1, 1]}
MONAIS = {"_target_": "DenseNet121", "spatial_dims": 2, "in_channels": 1, "out_channels": "@num_classes"}
MONAIS |= SMALL_DENSENET
HER_MODULE = """
from torch import nn

class HerNet(nn.Sequential):
    def __init__(self, classes):
        layers = nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
        super().__init__(*layers, nn.Linear(4, classes))
"""


def assert_works_every_way(run, phantoms, folder):
    study = phantoms / "studies/002"
    assert run_command("export", run, "--output", folder / "model").exit_code == 0
    options = ("--model", folder / "model", "--report", "--dicom", "--json", "--output", folder / "results")
    (result,) = json_lines(run_command("predict", study, *options))
    assert (result["status"], set(result["files"])) == ("ok", {"report", "dicom"})
    assert_same_result(result, Predictor(run).predict(study).to_dict())
    paths = {"dataset_dir": str(study), "output_dir": str(folder / "by_config")}
    monai.bundle.run(config_file=str(folder / "model/configs/inference.json"), **paths)
    assert_same_result(json.loads(next((folder / "by_config").glob("*.json")).read_text()), result)
    (report,) = json_lines(run_command("evaluate", run, phantoms, "--json", "--output", folder / "evaluation"))
    assert report["n"] == 6
    assert run_command("compare", run, folder / "model").exit_code == 0


def test_one_of_monais_trains_resumes_exports_loads_and_is_fine_tuned(phantoms, tmp_path):
    covid_bundle.train(phantoms, run := tmp_path / "run", network_def=MONAIS, **TINY)
    covid_bundle.train(phantoms, run, resume=True, epochs=2)
    assert (load_model(run).info.network, len(load_model(run).info.training.epochs)) == ("DenseNet121", 2)
    assert_works_every_way(run, phantoms, tmp_path)
    images = ModelInput(run)(phantoms / "studies/001").as_tensor()
    loaded = monai.bundle.load("model", bundle_dir=tmp_path, device="cpu").eval()
    assert type(loaded).__name__ == "DenseNet121"
    torch.testing.assert_close(loaded(images), covid_bundle.load_network(run)(images))
    paths = {"dataset_dir": str(phantoms), "output_dir": str(tmp_path / "tuned"), "epochs": 1}
    monai.bundle.run(config_file=str(tmp_path / "model/configs/train.json"), **paths)
    assert load_model(tmp_path / "tuned").info.network == "DenseNet121"
    with pytest.raises(SettingError, match="network of its own"):
        covid_bundle.train(phantoms, tmp_path / "again", initial_model=run)


def test_her_own_class_is_needed_only_to_train(phantoms, tmp_path):
    (tmp_path / "her_module.py").write_text(HER_MODULE)
    overlay = TINY | {"network_def": {"_target_": "her_module.HerNet", "classes": "@num_classes"}}
    (tmp_path / "hers.yaml").write_text(yaml.safe_dump(overlay))
    command = ("-m", "monai.bundle", "run", "training", "--config_file", [str(CONFIGS / "train.json"), "hers.yaml"])
    outcome = run_python(*command, "--dataset_dir", phantoms, "--output_dir", "run", cwd=tmp_path)
    assert outcome.returncode == 0, outcome.stderr
    assert_works_every_way(tmp_path / "run", phantoms, tmp_path)


def test_a_path_in_a_networks_definition_stays_out_of_the_model(phantoms, tmp_path):
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(32 * 32, 2))
    torch.save(network, tmp_path / "start.pt")
    definition = {"_target_": "torch.load", "f": str(tmp_path / "start.pt"), "weights_only": False}
    bundle = covid_bundle.train(phantoms, tmp_path / "run", network_def=definition, **TINY)
    assert not [path for path in bundle.rglob("*.*") if b"start.pt" in path.read_bytes()]
    assert Predictor(bundle).predict(phantoms / "studies/001").status == "ok"


@pytest.mark.parametrize("name", ["test_convnext", "test_vit"])
def test_any_of_timms_networks_goes_by_its_name(phantoms, tmp_path, name):
    bundle = covid_bundle.train(phantoms, tmp_path, **TINY | {"network_name": name, "network_arguments": {}})
    assert (load_model(bundle).info.network, Predictor(bundle).predict(phantoms / "studies/001").status) == (name, "ok")


@pytest.mark.parametrize(
    "network",
    [{"network_arguments": SMALL_DENSENET}, {"network_def": MONAIS | {"spatial_dims": 3}}],
    ids=["ours", "own"],
)
def test_a_3d_network_goes_the_same_way(phantoms, tmp_path, network):
    small = {"image_size": 32, "volume_depth": 16, "epochs": 1}
    covid_bundle.train(phantoms, run := tmp_path / "run", recipe="densenet121_3d", **small, **network)
    assert ModelInput(run)(phantoms / "studies/001").shape == (1, 1, 16, 32, 32)
    assert_works_every_way(run, phantoms, tmp_path)
    result = Predictor(run).predict(phantoms / "studies/001")
    assert [each.probabilities for each in result.slices] == [None] * 40
    assert "for volumes" in Predictor(run).predict(save_picture(tmp_path / "a.png", 0), modality="ct").reason


class Unexportable(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(2))

    def forward(self, images):
        return torch.linalg.svdvals(images)[:, 0, :2] * self.scale


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"network_def": MONAIS | {"spatial_dims": 3}}, "needs volume_depth"),
        ({"volume_depth": 16}, "volume_depth is for 3D networks"),
        ({"network_def": MONAIS | {"in_channels": 3}}, "one input channel"),
        ({"network_def": MONAIS | {"out_channels": 5}}, r"gives \(2, 5\)"),
        (
            {"network_def": {"_target_": "torch.nn.Conv2d", "in_channels": 1, "out_channels": 2, "kernel_size": 1}},
            "logits",
        ),
        ({"network_def": Unexportable()}, "not exported"),
        ({"network_name": "resnet_18"}, "the nearest is 'resnet18'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_work_is_refused_before_training(phantoms, tmp_path, settings, cause):
    with pytest.raises(SettingError, match=cause):
        covid_bundle.train(phantoms, tmp_path / "run", **TINY | settings)
    assert not (tmp_path / "run").exists()
