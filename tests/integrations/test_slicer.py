"""Slicer's requests, through MONAI Label's own client, as its plugin's source makes them."""

from importlib.util import find_spec

import numpy as np
import pytest
import SimpleITK

from covid_bundle import Predictor, load_study
from covid_bundle.phantoms.anatomy import make_phantom
from tests.support import dice, explain, read_rows, require, run_command, save_dicom, save_nifti, slices_of, wait_for

NODE_NAME = "2: Thorax 1.0 B70f"


class Slicer:
    """A scene of one volume. ``segments`` are by name, in the order in which they were made."""

    def __init__(self, server, folder, reader):
        from monailabel.client import MONAILabelClient

        self.client, self.folder = MONAILabelClient(str(server.base_url).rstrip("/"), str(folder), reader), folder
        self.info = self.client.info()

    def next_sample(self, strategy):
        sample = self.client.next_sample(strategy, {})
        self.open(sample["id"], sample["path"])
        return sample

    def upload(self, file):
        self.client.upload_image(str(file), NODE_NAME)
        self.open(NODE_NAME, file)

    def open(self, image_id, file):
        self.image_id, self.volume = image_id, SimpleITK.ReadImage(file)
        empty = np.zeros(self.volume.GetSize()[::-1], bool)
        self.segments = {name: empty.copy() for name in ("background", *self.info["labels"])}

    def segment(self):
        first = self.info["labels"][0]
        model = next(name for name, own in self.info["models"].items() if first in own["labels"])
        file, params = self.client.infer(model, self.image_id, {"result_extension": ".nrrd", "result_dtype": "uint8"})
        image = SimpleITK.ReadImage(file)
        for geometry in ("GetOrigin", "GetSpacing", "GetDirection"):
            np.testing.assert_allclose(getattr(image, geometry)(), getattr(self.volume, geometry)(), atol=1e-3)
        for value, name in enumerate(sorted(params["label_names"], key=params["label_names"].get), 1):
            self.segments[name][:] = SimpleITK.GetArrayFromImage(image) == value
        return params

    def correct(self, phantom):
        for name in ("right_lung", "consolidation"):
            self.segments[name][:] = False
        self.segments["left_lung"], self.segments["ground_glass"] = phantom.lungs & ~phantom.lesions, phantom.lesions

    def submit(self, label=None):
        if label:
            self.segments[label][0, -1, -1] = True
        listed = [{"name": name, "idx": idx} for idx, name in enumerate(self.segments, 1) if name != "background"]
        values = np.zeros(self.volume.GetSize()[::-1], np.int16)
        for value, each in enumerate(listed, 1):
            values[self.segments[each["name"]]] = value
        (image := SimpleITK.GetImageFromArray(values)).CopyInformation(self.volume)
        SimpleITK.WriteImage(image, file := self.folder / "label.nii.gz")
        return self.client.save_label(self.image_id, str(file), params={"label_info": listed})


def faint(seed):
    """With lesions too faint for the shipped model."""
    phantom = make_phantom(seed, lesion_share=0.7, shape=(24, 96, 96))
    phantom.study.hu[phantom.lesions] = make_phantom(seed, shape=(24, 96, 96)).study.hu[phantom.lesions] + 70
    return phantom


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slicer")
    phantoms = {f"P{seed}": faint(seed) for seed in range(5)}
    for patient, phantom in phantoms.items():
        save_dicom(slices_of(phantom.study, patient), folder / "studies" / f"Doe {patient}")
    (folder / "studies/broken.nii").write_text("no volume")
    return folder, phantoms


@pytest.fixture(scope="module")
def server(cases):
    require(find_spec("monailabel"), "MONAI Label")
    from tests.integrations.servers import label_server

    with label_server(cases[0] / "studies", cases[0]) as client:
        yield client


def test_corrected_outlines_give_better_ones_and_each_readers_are_kept(server, cases, tmp_path):
    folder, phantoms = cases
    slicer = Slicer(server, tmp_path, "first")
    for strategy in ("least_certain_outlines", "random", "random", "random", "random"):
        sample = slicer.next_sample(strategy)
        result = slicer.segment()
        assert f"{result['label']} (0." in sample["PatientID"] and slicer.segments["result"].any((1, 2)).all()
        slicer.correct(phantoms[sample["id"]])
        slicer.submit("covid")
    assert not slicer.client.next_sample("random", {})

    second = Slicer(server, tmp_path, "second")
    read_twice = second.next_sample("second_reading")["id"]
    second.correct(phantoms[read_twice])
    second.submit("clear")
    run_command("label", folder / "studies", "--work", folder / "work", "--export", tmp_path / "labels")
    (pair,) = read_rows(tmp_path / "labels/agreement.csv")
    assert [pair[name] for name in ("reader", "other_reader", "same_label", "lesion_dice")] == [
        "first",
        "second",
        "0.0",
        "1.0",
    ]
    assert {row["patient"] for row in read_rows(tmp_path / "labels/cohort.csv")} == phantoms.keys() - {read_twice}
    for row in read_rows(tmp_path / "labels/masks.csv"):
        np.testing.assert_array_equal(
            load_study(tmp_path / "labels" / row["lesion_mask"]).hu, phantoms[row["patient"]].lesions
        )

    slicer.client.train_start("outlines", slicer.info["trainers"]["outlines"]["config"])
    wait_for(lambda: server.get("/train/").json()["status"] not in ("SUBMITTED", "RUNNING"), 600)
    assert (task := server.get("/train/").json())["status"] == "DONE", task["details"]
    unseen = faint(99)
    slicer.upload(save_nifti(unseen.study, tmp_path / "unseen.nii.gz", "LPS"))
    slicer.segment()
    before = dice(explain(unseen.study).slices.lungs.mask() >= 3, unseen.lesions)
    after = dice(slicer.segments["ground_glass"] | slicer.segments["consolidation"], unseen.lesions)
    print(f"Lesion Dice on an unseen phantom: {before:.2f} before, {after:.2f} after")
    assert before < 0.4 < 0.6 < after, task["details"]


def test_two_patients_under_one_nodes_name_stay_apart(server, tmp_path):
    slicer, saved = Slicer(server, tmp_path, "first"), set()
    for seed, label in ((1, "covid"), (2, "clear")):
        phantom = make_phantom(seed, lesion_share=0.3 * (seed % 2))
        slicer.upload(file := save_nifti(phantom.study, tmp_path / f"{seed}.nii.gz", "RAS"))
        assert slicer.segment()["lungs"]["volume_ml"] == pytest.approx(
            Predictor().predict(file).lungs.volume_ml, rel=0.1
        )
        saved.add(slicer.submit(label)["label"])
    assert len(saved) == 2
