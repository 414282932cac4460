"""Ways to make input and to call the product, for all tests."""

import csv
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from covid_bundle import Predictor, Study
from covid_bundle.cli import app
from covid_bundle.imaging import as_scan
from covid_bundle.phantoms.export import dicom_slices
from covid_bundle.reports.explanation import Explanation

ROOT = Path(__file__).parent.parent
QUICK_TRAINING = ("--recipe", "phantom", "--set", "image_size=32", "--set", "slices_per_study=2")
TINY = {
    "network_name": "lesion_net",
    "network_arguments": {"trunk": "small"},
    "pretrained": False,
    "image_size": 32,
    "slices_per_study": 2,
    "batch_size": 8,
    "epochs": 1,
}


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run_python(*arguments, cwd=ROOT):
    return subprocess.run([sys.executable, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)


def run_together(*arguments, processes=2):
    """Run a module under torchrun, on loopback."""
    launcher = ("-m", "torch.distributed.run", "--master-addr=127.0.0.1", f"--master-port={free_port()}")
    return run_python(*launcher, f"--nproc-per-node={processes}", "-m", *arguments)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def require(present, what):
    """Skip without it, except in CI, which installs everything."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"This needs {what}.")


def assert_same_result(theirs, ours):
    assert (theirs["status"], theirs["label"]) == (ours["status"], ours["label"])
    assert theirs["probabilities"] == (ours["probabilities"] and pytest.approx(ours["probabilities"], abs=1e-3))
    assert bool(theirs["reason"]) == (ours["status"] != "ok")


def json_lines(outcome):
    return [json.loads(line) for line in outcome.stdout.splitlines()]


def read_rows(table):
    with open(table, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def slices_of(study, patient="P1", **elements):
    """The study as DICOM data sets, from the head down, with ``elements`` set in each."""
    datasets = list(dicom_slices(study, patient))
    for dataset in datasets:
        dataset.update(elements)
    return datasets


def save_dicom(datasets, folder, prefix="IM"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, dataset in enumerate(datasets):
        dataset.file_meta.MediaStorageSOPClassUID = dataset.SOPClassUID
        dataset.preamble = bytes(128)
        dataset.save_as(folder / f"{prefix}{number:03d}")
    return folder


def save_nifti(study, path, axes="LPS"):
    image = nibabel.Nifti1Image(study.hu, np.diag([-1, -1, 1, 1]) @ study.affine)
    orientations = nibabel.orientations
    turn = orientations.ornt_transform(nibabel.io_orientation(image.affine), orientations.axcodes2ornt(axes))
    image.as_reoriented(turn).to_filename(path)
    return path


def save_picture(path, seed, bright=False):
    """A random picture; a ``bright`` one has a white corner, which a network can learn."""
    pixels = np.random.default_rng(seed).integers(0, 160, (12, 12), np.uint8)
    pixels[:4, :4] += np.uint8(95 * bright)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).resize((48, 48), Image.Resampling.BILINEAR).save(path)
    return path


def save_slice_pictures(study, folder):
    """In the lung window, from the head down, as 1.png, 2.png and so on."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, hu in enumerate(study.hu[::-1], 1):
        Image.fromarray(np.rint(np.clip((hu + 1350) / 1500, 0, 1) * 255).astype(np.uint8)).save(
            folder / f"{number}.png"
        )
    return folder


def dice(one, other):
    return 2 * np.count_nonzero(one & other) / (np.count_nonzero(one) + np.count_nonzero(other))


def wait_for(condition, seconds=120):
    """Returns its first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return value


def save_class_folders(root, labels, each=10):
    for index, label in enumerate(labels):
        for number in range(each):
            save_picture(root / label / f"{label}{number}.png", index * 1000 + number, bright=index == len(labels) - 1)
    return root


def explain(study, model=None):
    return Explanation.of(as_scan(study), Predictor(model))


def cut(study, slices=np.s_[:], rows=np.s_[:], columns=np.s_[:]):
    """A box of the study, in its own place."""
    affine = study.affine.copy()
    affine[:, 3] = affine @ [slices.start or 0, rows.start or 0, columns.start or 0, 1]
    return Study.of(study.hu[slices, rows, columns], affine)
