import json
import os
import shutil

import monai.bundle
import pytest
import torch
from monai.bundle import ConfigWorkflow

import covid_bundle
from covid_bundle import Predictor
from covid_bundle.inference import load_model
from covid_bundle.locations import CONFIGS
from tests.support import ROOT, run_command

IMAGES = torch.rand(2, 1, 32, 32, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def bundle(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "model"
    assert run_command("export", run, "--output", folder).exit_code == 0
    return folder


def files(bundle):
    return {"meta_file": str(bundle / "configs/metadata.json"), "config_file": str(bundle / "configs/inference.json")}


def test_an_export_scores_as_its_run_does(bundle, run, phantoms):
    assert Predictor(bundle).predict(phantoms / "studies/002") == Predictor(run).predict(phantoms / "studies/002")


def test_the_metadata_meets_monais_schema(bundle, shared):
    for configs in (bundle / "configs", CONFIGS):
        monai.bundle.verify_metadata(str(configs / "metadata.json"), shared / "meta_schema_20240725.json")


def test_monai_verifies_exports_and_loads_the_network(bundle, tmp_path):
    monai.bundle.verify_net_in_out("network_def", **files(bundle))
    monai.bundle.ckpt_export(
        "network_def", str(tmp_path / "model.ts"), str(bundle / "models/model.pt"), **files(bundle)
    )
    expected = torch.jit.load(bundle / "models/model.ts")(IMAGES)
    torch.testing.assert_close(torch.jit.load(tmp_path / "model.ts")(IMAGES), expected)
    for workflow in ("train", "inference"):
        network = monai.bundle.load(bundle.name, bundle_dir=bundle.parent, workflow_type=workflow, device="cpu")
        torch.testing.assert_close(network.eval()(IMAGES), expected)


@pytest.mark.parametrize(("config", "kind"), [("train", "train"), ("inference", "infer"), ("evaluate", "eval")])
def test_each_config_has_the_ids_that_monai_requires(bundle, phantoms, config, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workflow = ConfigWorkflow(str(bundle / f"configs/{config}.json"), workflow_type=kind, dataset_dir=str(phantoms))
    workflow.initialize()
    assert workflow.check_properties() == []
    assert list(tmp_path.iterdir()) == []


def test_an_exported_training_config_fine_tunes_into_a_new_run(bundle, phantoms, tmp_path):
    settings = {"dataset_dir": str(phantoms), "output_dir": str(tmp_path), "epochs": 1, "learning_rate": 1e-9}
    monai.bundle.run("training", config_file=str(bundle / "configs/train.json"), **settings)
    before, after = (torch.load(load_model(each).root / "models/model.pt") for each in (bundle, tmp_path))
    torch.testing.assert_close(after["network.conv1.weight"], before["network.conv1.weight"])


def test_a_model_holds_no_path_or_patient_id(run, phantoms):
    for path in (run / "bundle").rglob("*.*"):
        content = path.read_bytes()
        assert str(phantoms.parent).encode() not in content, path
        assert b'"000001"' not in content, path


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_weights_file_cannot_run_code(bundle, tmp_path):
    model = shutil.copytree(bundle, tmp_path / "model", ignore=shutil.ignore_patterns("model.*"))
    torch.save({"weight": Trap(tmp_path / "sprung")}, model / "models/model.pt")
    assert "holds more than weights" in run_command("export", model, "--output", tmp_path / "out").stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_an_export_never_overwrites(run, bundle):
    assert "already exists" in run_command("export", run, "--output", bundle).stderr


def test_the_repository_passes_the_model_zoos_checks(tmp_path):
    for name in ("LICENSE", "docs/README.md", "docs/data_license.txt"):
        assert (ROOT / name).stat().st_size
    metadata = json.loads((CONFIGS / "metadata.json").read_text())
    assert metadata["version"] == covid_bundle.__version__ in metadata["changelog"]
    arguments = files(ROOT) | {"bundle_root": str(ROOT)}
    monai.bundle.verify_net_in_out("network_def", **arguments)
    monai.bundle.ckpt_export("network_def", str(tmp_path / "model.ts"), str(ROOT / "models/model.pt"), **arguments)
    images = torch.rand(3, 1, 160, 160)
    for path in (tmp_path / "model.ts", ROOT / "models/model.ts"):
        torch.testing.assert_close(torch.jit.load(path)(images), covid_bundle.load_network()(images), atol=1e-4, rtol=0)
    workflow = ConfigWorkflow(str(CONFIGS / "inference.json"), workflow_type="infer", bundle_root=str(ROOT))
    workflow.initialize()
    assert workflow.check_properties() == []


def test_the_stored_weights_fit_what_create_network_gives(bundle):
    trained = covid_bundle.load_network(bundle).network
    fresh = covid_bundle.networks.create_network("covid_resnet", in_channels=3, num_classes=2)
    assert fresh.load_state_dict(trained.state_dict()) == ([], [])
