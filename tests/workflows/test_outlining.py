import json

import pytest
from monai.bundle import ConfigWorkflow

from covid_bundle import formats
from covid_bundle.inference import load_model
from covid_bundle.locations import CONFIGS, RECIPES
from covid_bundle.output import write_csv
from covid_bundle.training import Checkpoints
from tests.masks import write_masked_cohort
from tests.support import json_lines, read_rows, run_command

SMALL = {"image_size": 64, "pretrained": False, "batch_size": 8}


def options(**settings):
    return ["--recipe=outlining", *(f"--set={name}={value}" for name, value in (SMALL | settings).items())]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_masked_cohort(tmp_path_factory.mktemp("masked"))


@pytest.fixture(scope="module")
def outlining_run(table, tmp_path_factory):
    """From nothing, as ``monai.bundle run`` makes it."""
    folder = tmp_path_factory.mktemp("runs") / "outlining"
    configs = [str(CONFIGS / "train.json"), str(RECIPES / "outlining.yaml")]
    settings = SMALL | {"dataset_dir": str(table), "output_dir": str(folder), "epochs": 20, "val_interval": 5}
    workflow = ConfigWorkflow(configs, run_id="training", **settings)
    workflow.initialize()
    workflow.run()
    return folder


def test_training_learns_lungs_and_lesions_from_partial_masks(outlining_run, table):
    (report,) = json_lines(run_command("evaluate", outlining_run, table, "--json"))
    assert (report["split"], report["seen_in_training"], report["caveats"]) == ("test", 0, [])
    assert report["outlines"]["overall"]["lung_dice"]["value"] > 0.9
    assert report["outlines"]["overall"]["lesion_dice"]["value"] > 0.6


def test_the_run_is_a_whole_model_with_the_shipped_classifier(outlining_run, table):
    model, shipped = load_model(outlining_run), load_model()
    assert model.info.id != shipped.info.id and model.fingerprints() == shipped.fingerprints()
    (result,) = json_lines(run_command("predict", table.parent / "0.nii", "--model", outlining_run, "--json"))
    assert result["status"] == "ok" and result["lungs"]["opacity_percent"] > 1
    assert "outliner was replaced" in result["caveats"][0]
    assert "ward" not in model.file(formats.METADATA).read_text()


def test_the_evaluate_config_writes_the_figures_and_says_what_was_trained_on(outlining_run, table, tmp_path):
    settings = {"dataset_dir": str(table), "model": str(outlining_run / "bundle"), "output_dir": str(tmp_path)}
    workflow = ConfigWorkflow(str(CONFIGS / "evaluate.json"), run_id="evaluation", **settings)
    workflow.initialize()
    workflow.run()
    trained = {row["patient"] for row in read_rows(outlining_run / "split.csv") if row["split"] == "train"}
    rows, page = read_rows(tmp_path / "outlines.csv"), (tmp_path / "evaluation.html").read_text()
    assert {row["patient"] for row in rows if row["seen_in_training"]} == trained
    assert [bool(row["lung_dice"]) for row in rows] == [bool(row["lung_mask"]) for row in rows]
    assert f"was trained on {len(trained)} of these 10" in page and page.count("<img") == 20 and "ward" not in page
    assert list(json.loads((tmp_path / "evaluation.json").read_text())["outlines"]["by_column"]["site"]) == ["a", "b"]


def test_labels_and_masks_in_one_table_are_both_judged(table, tmp_path):
    rows = [row | {"label": "covid"} for row in read_rows(table)[:3]]
    rows[2]["lung_mask"] = "gone.nii"
    write_csv(labelled := table.with_name("labelled.csv"), list(rows[0]), rows)
    outcome = run_command("evaluate", "shipped", labelled, "--output", tmp_path)
    assert "Accuracy" in outcome.stdout and "Lesion Dice" in outcome.stdout
    assert "gone.nii does not exist" in read_rows(tmp_path / "outlines.csv")[2]["not_outlined"]
    assert "The worst outlines" in (tmp_path / "evaluation.html").read_text()


def test_an_interrupted_run_resumes_to_the_same_weights(table, tmp_path, monkeypatch):
    assert run_command("train", table, "--output", tmp_path / "whole", *options(epochs=2)).exit_code == 0
    save = Checkpoints._save
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "_save", lambda self, trainer: (save(self, trainer), trainer.terminate()))
        run_command("train", table, "--output", tmp_path / "broken", *options(epochs=2))
    assert len(load_model(tmp_path / "broken").info.outliner.training.epochs) == 1
    assert run_command("train", table, "--output", tmp_path / "broken", "--resume").exit_code == 0
    assert load_model(tmp_path / "broken").info.id == load_model(tmp_path / "whole").info.id


def test_fine_tuning_on_lungs_alone_keeps_the_lesions_and_the_terms(table, tmp_path):
    rows = read_rows(table)
    write_csv(lungs := table.with_name("lungs.csv"), ["image", "patient", "lung_mask"], rows)
    arguments = ("train", lungs, "--recipe=outlining", "--output", tmp_path, "--epochs=1", "--set=batch_size=8")
    assert "has a lesion_mask" in run_command(*arguments).stderr
    assert run_command(*arguments, "--initial-model=shipped").exit_code == 0
    assert "non-commercial" in load_model(tmp_path).info.outliner.card.terms
    (report,) = json_lines(run_command("evaluate", tmp_path, table, "--split=all", "--json"))
    assert report["outlines"]["overall"]["lesion_dice"]["value"] > 0.7


def test_cross_validation_outlines_each_study_once_by_a_run_that_never_saw_it(table, tmp_path):
    assert (
        run_command("cross-validate", table, "--leave-out=site", "--output", tmp_path, *options(epochs=1)).exit_code
        == 0
    )
    rows = read_rows(tmp_path / "outlines.csv")
    assert sorted(row["patient"] for row in rows) == [f"ward{number}" for number in range(10)]
    assert all(row["fold"] == row["site"] and not row["seen_in_training"] for row in rows)


@pytest.mark.parametrize(
    ("setting", "said"), [({"image_size": 100}, "multiple of 16"), ({"network_name": "wcnn4"}, "does not outline")]
)
def test_a_setting_that_cannot_outline_is_refused(table, tmp_path, setting, said):
    outcome = run_command("train", table, "--output", tmp_path, *options(**setting))
    assert (outcome.exit_code, said in outcome.stderr) == (2, True)


def test_a_table_without_masks_is_refused(table, tmp_path):
    write_csv(bare := table.with_name("bare.csv"), ["image"], read_rows(table))
    outcome = run_command("train", bare, "--output", tmp_path, *options())
    assert (outcome.exit_code, "no row with a lung_mask or a lesion_mask" in outcome.stderr) == (1, True)
