"""The inference and evaluation configs agree with the command line."""

import json
from pathlib import Path

import monai.bundle
import numpy as np
import pytest

from covid_bundle import Predictor, train
from covid_bundle.errors import describe_expected
from covid_bundle.locations import CONFIGS
from covid_bundle.output import write_csv
from tests.support import TINY, json_lines, read_rows, run_command, save_class_folders, save_dicom, slices_of


def test_the_inference_config_gives_predictors_results(run, phantoms, tmp_path):
    config = str(CONFIGS / "inference.json")
    study = phantoms / "studies/002"
    monai.bundle.run("inference", config_file=config, dataset_dir=str(study), model=str(run), output_dir=str(tmp_path))
    (theirs,) = (json.loads(path.read_text()) for path in tmp_path.glob("*.json"))
    ours = Predictor(run).predict(study).to_dict()
    assert len(theirs["slices"]) == 40
    assert theirs["probabilities"] == pytest.approx(ours["probabilities"], abs=1e-3)
    by_slice = [
        [each["probabilities"]["covid"] for each in one["slices"] if each["probabilities"]] for one in (ours, theirs)
    ]
    np.testing.assert_allclose(*by_slice, atol=1e-3)


def test_an_exported_config_finds_its_own_model_and_goes_on_past_a_bad_study(run, phantom, tmp_path):
    (save_dicom(slices_of(phantom.study, "A"), tmp_path / "export/a") / "IM005").write_bytes(bytes(128) + b"DICM")
    save_dicom(slices_of(phantom.study, "B")[:2], tmp_path / "export/b")
    save_dicom(slices_of(phantom.study, "C"), tmp_path / "export/c")
    paths = {"dataset_dir": str(tmp_path / "export"), "output_dir": str(tmp_path / "results")}
    with pytest.raises(RuntimeError) as caught:
        monai.bundle.run(config_file=str(run / "bundle/configs/inference.json"), **paths)
    assert "1 of the studies could not be read" in describe_expected(caught.value)
    statuses = [json.loads(path.read_text())["status"] for path in sorted((tmp_path / "results").glob("*.json"))]
    assert statuses == ["error", "no_lung", "ok"]


def test_the_evaluation_config_gives_the_commands_figures(run, phantoms, tmp_path):
    paths = {"dataset_dir": str(phantoms / "cohort.csv"), "model": str(run), "output_dir": str(tmp_path)}
    monai.bundle.run("evaluation", config_file=str(CONFIGS / "evaluate.json"), split="val", **paths)
    theirs = json.loads((tmp_path / "evaluation.json").read_text())
    (ours,) = json_lines(run_command("evaluate", run, phantoms / "cohort.csv", "--split", "val", "--json"))
    assert (theirs["n"], theirs["accuracy"], theirs["auc"]) == (6, ours["accuracy"], ours["auc"])
    assert theirs["by_image"]["overall"]["brier"] == pytest.approx(ours["by_image"]["overall"]["brier"], abs=1e-3)


def test_a_picture_gets_one_label_from_predict_and_evaluate_under_a_model_with_nict(tmp_path):
    data, run = save_class_folders(tmp_path / "data", ["NiCT", "nCT", "pCT"]), tmp_path / "run"
    train(data, run, **TINY)
    run_command("evaluate", run, data, "--split", "all", "--output", tmp_path / "out")
    evaluated = {Path(row["image"]).name: row["predicted"] for row in read_rows(tmp_path / "out/predictions.csv")}
    results = json_lines(run_command("predict", data, "--model", run, "--modality", "ct", "--json"))
    assert {Path(each["source"]).name: each["label"] or "NiCT" for each in results} == evaluated
    assert all(each["probabilities"] == each["slices"][0]["probabilities"] for each in results if each["label"])


def test_a_test_set_of_one_class_says_so_and_shows_nothing_as_certain(run, phantoms, tmp_path):
    rows = [row | {"image": str(phantoms / row["image"])} for row in read_rows(phantoms / "cohort.csv")]
    write_csv(tmp_path / "table.csv", list(rows[0]), [row for row in rows if row["label"] != "covid"])
    (report,) = json_lines(run_command("evaluate", run, tmp_path / "table.csv", "--json"))
    assert any(caveat.startswith("No case is covid") for caveat in report["caveats"])
    assert all(each["low"] is None or each["low"] < each["high"] for each in report["by_image"]["overall"].values())
