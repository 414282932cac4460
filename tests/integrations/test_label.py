import json
import shutil
import time
from importlib.util import find_spec

import nibabel
import numpy as np
import pytest

from covid_bundle import Predictor, load_study
from tests.support import assert_same_result, read_rows, require, run_python, save_nifti

LABELLED = {f"{number:03}": "clear" if number % 2 else "covid" for number in range(1, 7)}


@pytest.fixture(scope="module")
def studies(export, phantoms, tmp_path_factory):
    folder = shutil.copytree(export, tmp_path_factory.mktemp("label") / "studies")
    for name in LABELLED:
        shutil.copytree(phantoms / "studies" / name, folder / name)
    return folder


@pytest.fixture(scope="module")
def server(studies):
    require(find_spec("monailabel"), "MONAI Label")
    from tests.integrations.servers import label_server

    with label_server(studies, studies.parent) as client:
        yield client


def infer(server, image, model="covid", output="json", **params):
    return server.post(
        f"/infer/{model}", params={"image": image, "output": output}, data={"params": json.dumps(params)}
    )


def save_label(server, image, content):
    return server.put("/datastore/label", params={"image": image}, files={"label": ("label.json", json.dumps(content))})


def test_each_study_gets_the_command_lines_result_and_the_server_goes_on(server, expected):
    for name in ("truncated", "mr", "abdomen", "anonymised", "chest"):
        assert_same_result(infer(server, name, version="original").json(), expected[name])


def test_overlays_lie_on_the_image_that_a_viewer_gets(server, phantom, tmp_path):
    (tmp_path / "ct.nii").write_bytes(server.get("/datastore/image", params={"image": "chest"}).content)
    np.testing.assert_array_equal(load_study(tmp_path / "ct.nii").hu, phantom.study.hu)
    for model in ("lungs", "heat_map"):
        (file := tmp_path / f"{model}.nii.gz").write_bytes(
            infer(server, "chest", model, "image", version="original").content
        )
        np.testing.assert_array_equal(nibabel.load(file).affine, nibabel.load(tmp_path / "ct.nii").affine)
    lungs, heat = (load_study(tmp_path / f"{model}.nii.gz").hu for model in ("lungs", "heat_map"))
    assert (lungs & phantom.lungs).sum() / (lungs | phantom.lungs).sum() > 0.85
    assert phantom.lesions[heat == 3].mean() > 0.5
    assert "too little lung" in infer(server, "abdomen", "lungs", "image").json()["detail"]


def test_a_batch_goes_on_past_bad_studies(server):
    outcome = server.post("/batch/infer/outlines", params={"run_sync": True}, json={"version": "original"})
    assert {result["params"]["status"] for result in outcome.json().values()} == {
        "ok",
        "error",
        "no_lung",
        "unsupported",
    }
    assert server.get("/datastore/label", params={"label": "chest", "tag": "original"}).is_success


def test_an_upload_is_scored(server, phantom, expected, tmp_path):
    file = save_nifti(phantom.study, tmp_path / "a.nii.gz")
    options = {"files": {"file": (file.name, file.read_bytes())}, "data": {"params": '{"version": "original"}'}}
    assert_same_result(server.post("/infer/covid", **options).json(), expected["chest"])


def test_wrong_requests_are_told_why(server, phantoms):
    assert "no study" in infer(server, str(phantoms / "studies/001")).json()["detail"]
    assert "choose from covid" in infer(server, "chest", "spleen").json()["detail"]
    assert "one class" in save_label(server, "chest", {"label": "perhaps"}).json()["detail"]
    assert "choose a model from review" in infer(server, "chest", output="image").json()["detail"]
    for header in ({"Origin": "http://elsewhere.invalid"}, {"Host": "elsewhere.invalid"}):
        assert server.get("/datastore/", headers=header).status_code == 403


def test_labels_are_not_taken_for_other_studies(server, studies, phantoms):
    outcome = run_python("-m", "covid_bundle", "label", phantoms, "--work", studies.parent / "work")
    assert (outcome.returncode, "has the labels of other studies" in outcome.stderr) == (2, True)


def test_next_sample_infer_save_train_and_infer_with_the_new_model(server, studies):
    assert "No study has a label" in server.post("/train/covid", params={"run_sync": True}).json()["detail"]
    original = {name: infer(server, name).json() for name in [*LABELLED, "chest", "anonymised"]}
    by_doubt = sorted(
        original, key=lambda name: abs(original[name]["probabilities"]["covid"] - original[name]["threshold"])
    )
    offered = [server.post("/activelearning/least_certain").json()["id"] for _ in range(2)]
    assert offered == [original[name]["patient_id"] for name in by_doubt[:2]]

    for name, label in LABELLED.items():
        assert save_label(server, name, {"label": label.upper()}).is_success
    assert server.post("/activelearning/least_certain").json()["id"] in ("P1", "P3")
    assert server.post("/train/covid", json={"epochs": 1}).is_success
    deadline = time.monotonic() + 600
    while (task := server.get("/train/").json())["status"] in ("SUBMITTED", "RUNNING"):
        assert time.monotonic() < deadline, task
        time.sleep(0.5)
    assert task["status"] == "DONE", task["details"]

    (run,) = (studies.parent / "work/models").glob("*/1")
    tuned, verdict = infer(server, "chest", version="latest").json(), json.loads(run.with_suffix(".json").read_text())
    assert len([row for row in read_rows(run / "split.csv") if row["split"] == "test"]) == 2
    assert verdict["held_out"]["before"] == {"balanced_accuracy": 1, "auc": 1}
    assert infer(server, "chest").json() == (tuned if verdict["default"] else original["chest"])
    assert tuned["model"] != original["chest"]["model"]
    assert_same_result(tuned, Predictor(run).predict(studies / "chest").to_dict())
    assert list(tuned["probabilities"]) == ["clear", "other_pneumonia", "covid"]
    assert infer(server, "chest", version="original").json() == original["chest"]
