import json
import shutil

import pytest
import torch
from monai.bundle import ConfigWorkflow
from monai.engines import SupervisedEvaluator, SupervisedTrainer
from sklearn.metrics import roc_auc_score

import covid_bundle
from covid_bundle import Predictor, workflows
from covid_bundle import training as parts
from covid_bundle.cohort.cohort import load_cohort
from covid_bundle.inference import load_model
from covid_bundle.inference.pooling import Pooling
from covid_bundle.locations import CONFIGS, RECIPES
from covid_bundle.phantoms.export import cohort_member
from covid_bundle.settings import Settings
from covid_bundle.training import RunFolder
from covid_bundle.training.checkpoints import Checkpoints
from tests.support import (
    QUICK_TRAINING,
    TINY,
    json_lines,
    read_rows,
    run_command,
    run_python,
    save_class_folders,
    save_picture,
)

FOR_VOLUMES = {"densenet121_3d"}


def train(data, output, *options):
    return run_command("train", data, "--output", output, *options)


def test_a_run_records_how_it_was_made(run, phantoms):
    config, record = (json.loads((run / name).read_text()) for name in ("config.json", "run.json"))
    assert (config["epochs"], config["image_size"], config["dataset_dir"]) == (2, 32, str(phantoms / "cohort.csv"))
    assert (record["seed"], record["versions"]["torch"]) == (0, torch.__version__.split("+")[0])
    assert [row["split"] for row in read_rows(run / "split.csv")] == [
        row["split"] for row in read_rows(phantoms / "cohort.csv")
    ]
    assert [epoch["epoch"] for epoch in json.loads((run / "metrics.json").read_text())["epochs"]] == [1, 2]
    assert {path.name for path in (run / "checkpoints").iterdir()} == {"best.pt", "last.pt"}
    assert any((run / "tensorboard").iterdir())


def test_an_earlier_run_is_never_touched(run, phantoms):
    before = {path: path.stat().st_mtime_ns for path in run.rglob("*")}
    assert "already exists" in train(phantoms, run, *QUICK_TRAINING).stderr
    assert "began with seed = 0" in train(phantoms, run, "--resume", "--set", "seed=1").stderr
    assert {path: path.stat().st_mtime_ns for path in run.rglob("*")} == before


def test_an_interrupted_run_resumes_to_the_same_weights(run, phantoms, tmp_path, monkeypatch):
    def save_then_stop(self, trainer, save=Checkpoints._save):
        save(self, trainer)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "_save", save_then_stop)
        assert train(phantoms, tmp_path, "--epochs", 2, *QUICK_TRAINING).exit_code != 0
    assert "has not finished" in run_command("predict", phantoms, "--model", tmp_path).stderr
    assert train(phantoms, tmp_path, "--resume").exit_code == 0
    resumed, unbroken = (torch.load(folder / "checkpoints/last.pt")["network"] for folder in (tmp_path, run))
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)


def test_the_shipped_model_is_fine_tuned_to_other_classes_and_passes_on_its_card(phantoms, tmp_path):
    options = ("--initial-model", "shipped", "--epochs", 1, "--set", "slices_per_study=1")
    assert train(phantoms, tmp_path, *options).exit_code == 0
    tuned, shipped = load_model(tmp_path), load_model()
    assert (tuned.info.classes.names, tuned.info.preprocessing) == (("non_covid", "covid"), shipped.info.preprocessing)
    assert "non-commercial" in (tmp_path / "bundle/docs/README.md").read_text()
    assert shipped.info.card.known_failures[0] in tuned.info.card.known_failures[0]
    first_layers = (next(iter(torch.load(each.file("models/model.pt")).values())) for each in (tuned, shipped))
    torch.testing.assert_close(*first_layers, atol=1e-3, rtol=0)


@pytest.mark.parametrize("interval", [1, 2])
def test_training_stops_early_when_a_validation_is_no_better(tmp_path, interval):
    data = save_class_folders(tmp_path / "data", ["normal", "covid"])
    options = ("--recipe", "wcnn4", "--epochs", 40, "--set", "image_size=32", "--set", "patience=1")
    unsteady = ("--set", "schedule=constant", "--set", "learning_rate=0.03", "--set", f"val_interval={interval}")
    assert train(data, tmp_path / "run", *options, *unsteady).exit_code == 0
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    validated = [epoch for epoch in metrics["epochs"] if "val_auc" in epoch]
    peak = max(validated, key=lambda epoch: (round(epoch["val_auc"], 3), -epoch["val_loss"]))
    assert len(metrics["epochs"]) == peak["epoch"] + interval < 40


@pytest.mark.parametrize("recipe", sorted({path.stem for path in RECIPES.glob("*.yaml")} - FOR_VOLUMES - {"outlining"}))
def test_each_recipe_trains_a_folder_in_husts_layout(tmp_path, recipe):
    data = save_class_folders(tmp_path / "data", ["NiCT", "nCT", "pCT"], each=5)
    outcome = train(data, tmp_path / "run", "--recipe", recipe, "--epochs", 1, "--set", "image_size=32")
    assert outcome.exit_code == 0, outcome.stderr
    info = load_model(tmp_path / "run").info
    assert (info.classes.names, info.study_decision) == (("NiCT", "nCT", "pCT"), None)
    (report,) = json_lines(run_command("evaluate", tmp_path / "run", data, "--json"))
    assert (report["n"], report["seen_in_training"], report["by_patient"]) == (3, 0, None)
    assert "Patients are unknown" in report["caveats"][0]
    shutil.rmtree(tmp_path / "run")


def test_an_xray_model_reads_radiographs_and_refuses_ct(tmp_path, phantoms, data):
    pictures = save_class_folders(tmp_path / "data", ["normal", "covid"], each=5)
    assert (
        train(pictures, tmp_path / "run", "--recipe", "svrnet", "--epochs", 1, "--set", "image_size=32").exit_code == 0
    )
    predictor = Predictor(tmp_path / "run")
    assert predictor.predict(data / "dicom_forms/radiograph_monochrome1.dcm").status == "ok"
    assert predictor.predict(pictures / "covid/covid0.png", modality="xray").status == "ok"
    assert "is a CT, and the model is for radiographs" in predictor.predict(phantoms / "studies/001").reason


def test_bad_input_to_the_config_ends_in_one_line(tmp_path):
    save_picture(tmp_path / "covid/a.png", 0)
    outcome = run_python(
        "-m", "monai.bundle", "run", "training", "--config_file", "configs/train.json", "--dataset_dir", tmp_path
    )
    assert outcome.returncode == 1
    assert "Traceback" not in outcome.stdout + outcome.stderr
    assert "only one class, 'covid'" in outcome.stderr.splitlines()[-1]


def test_false_from_monais_command_line_is_false():
    workflow = ConfigWorkflow(
        str(CONFIGS / "train.json"), allow_shared_patients="false", patience="null", output_dir=2020
    )
    workflow.initialize()
    settings = workflow.parser.get_parsed_content("settings")
    assert (settings.allow_shared_patients, settings.patience) == (False, None)
    assert workflow.parser.get_parsed_content("run_folder").path.name == "2020"


def test_training_learns(phantoms, tmp_path):
    """From study labels alone, and judged on phantoms of another seed, so that no lucky epoch can pass."""
    options = {"network_name": "lesion_net", "image_size": 96, "epochs": 4, "learning_rate": 0.001}
    predictor = Predictor(covid_bundle.train(phantoms, tmp_path, batch_size=16, **options))
    scores = [predictor.predict(cohort_member(number, 7, 0.35).study).probabilities["covid"] for number in range(20)]
    assert roc_auc_score([number % 2 for number in range(20)], scores) >= 0.95


def test_an_overlay_may_add_monais_handlers_and_a_resumed_run_keeps_them(phantoms, tmp_path):
    saver = {
        "_target_": "CheckpointSaver",
        "save_dir": "@saved_to",
        "save_dict": {"net": "@network"},
        "save_interval": 1,
    }
    recipe = tmp_path / "mine.json"
    recipe.write_text(json.dumps({"saved_to": str(tmp_path / "saved"), "+train#handlers": [saver], **TINY}))
    covid_bundle.train(phantoms, tmp_path / "run", recipe=recipe)
    covid_bundle.train(phantoms, tmp_path / "run", resume=True, epochs=2)
    assert sorted(path.name for path in (tmp_path / "saved").iterdir()) == ["net_epoch=1.pt", "net_epoch=2.pt"]
    assert ["val_auc" in epoch for epoch in load_model(tmp_path / "run").info.training.epochs] == [True, True]


def test_the_parts_train_without_any_config(phantoms, tmp_path):
    settings = Settings.checked(**TINY)
    cohort, run = (
        load_cohort(dataset_dir=phantoms, preprocessing=settings.preprocessing),
        RunFolder(output_dir=tmp_path),
    )
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(32 * 32, 2))
    loaders = {
        split: torch.utils.data.DataLoader(parts.SliceDataset(cohort.part(split), cohort.classes), batch_size=64)
        for split in ("train", "val")
    }
    shared = {"device": "cpu", "network": network, "prepare_batch": parts.prepare_batch, "decollate": False}
    validation = parts.Validation(cohort.part("val"), Pooling(cohort.classes, settings.top_fraction))
    evaluator = SupervisedEvaluator(val_data_loader=loaders["val"], val_handlers=[validation], **shared)
    optimizer, history = torch.optim.SGD(network.parameters()), parts.History(run, validation)
    schedule = parts.Schedule(schedule="constant", optimizer=optimizer, validation=validation)
    checkpoints = Checkpoints(run=run, history=history, schedule=schedule, patience=None)
    trainer = SupervisedTrainer(
        max_epochs=1,
        train_data_loader=loaders["train"],
        optimizer=optimizer,
        loss_function=torch.nn.CrossEntropyLoss(),
        train_handlers=[history, checkpoints],
        **shared,
    )
    engines = {"trainer": trainer, "evaluator": evaluator}
    bundle = workflows.train(settings=settings, run=run, cohort=cohort, checkpoints=checkpoints, **engines)
    assert Predictor(bundle).predict(phantoms / "studies/001").status == "ok"
