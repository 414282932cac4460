"""Reproduce the papers' tables. Stop it at any time: run again, it goes on from the last finished epoch.

    python scripts/reproduce.py DATA --output runs/papers [--table NAME]... [--split test]

DATA holds the tables that docs/results.md describes. Figures are for the validation split unless you ask for the
test split, which is for once, at the end.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from feature_maps import draw_pooling_maps

from covid_bundle.cohort.table import read_cases
from covid_bundle.inference import load_model
from covid_bundle.networks.covid_resnet import BLOCKS

BY_IMAGE, BY_PATIENT = "ct_slices/by_image.csv", "ct_slices/by_patient.csv"
THREE_CLASS, XRAY, XRAY_ADULTS = "ct_sources/three_class.csv", "xray/paper_like.csv", "xray/adults.csv"
XRAY_ALL_ADULTS = "xray/adults_all.csv"
REDUCED = {"image_size": 64, "epochs": 4}  # one budget for every table of many runs
VARIED = {"patience": None, "flip": True, "shift": 0.04, "sharpness": 0.3, "noise": 0}
LONG_CT = VARIED | {
    "image_size": 224,
    "epochs": 50,
    "val_interval": 5,
    "rotation_degrees": 10,
    "zoom": 0.15,
    "gamma": 0.3,
}
LONG_XRAY = VARIED | {
    "image_size": 96,
    "epochs": 36,
    "val_interval": 3,
    "rotation_degrees": 8,
    "zoom": 0.12,
    "gamma": 0.25,
}
OPTIMIZER_RATES = {"sgd": 0.01, "adam": 0.001, "nadam": 0.001, "radam": 0.001}


@dataclass(frozen=True)
class Table:
    """Runs, by name, that differ in some settings from a recipe, and ``borrowed`` ones of an earlier table."""

    data: str
    runs: dict[str, dict[str, Any]]
    recipe: str | None = None
    shared: dict[str, Any] = field(default_factory=dict)
    borrowed: tuple[str, ...] = ()


def networks(*names: str) -> dict[str, dict[str, Any]]:
    return {name: {"network_name": name, "network_arguments": {}} for name in names}


ABLATIONS = {
    f"{number}_{block}{'_mfca' if mfca else ''}": {"network_arguments": {"block": block, "mfca": mfca}}
    for number, (block, mfca) in enumerate(product(BLOCKS, (False, True)), 1)
}
OPTIMIZERS = {
    f"{name}{'_gc' if centralized else ''}": {
        "optimizer_name": name,
        "learning_rate": rate,
        "gradient_centralization": centralized,
    }
    for (name, rate), centralized in product(OPTIMIZER_RATES.items(), (False, True))
}
POOLINGS = {
    name: {"network_arguments": {"dropout": 0, "pooling": name}} for name in ("all_bands", "approximation", "max")
}
CT_RIVALS = ("densenet121", "googlenet", "resnext50", "xception", "inception_v3", "inception_v4")

TABLES = {
    "by_patient": Table(BY_PATIENT, {"covid_resnet": {}}),
    "by_image": Table(BY_IMAGE, {"covid_resnet": LONG_CT}, "covid_resnet"),
    "adults": Table(XRAY_ALL_ADULTS, networks("svrnet", "svdnet"), "svrnet", LONG_XRAY | {"weighted_sampling": False}),
    "xray": Table(XRAY, networks("svrnet", "svdnet"), "svrnet"),
    "wcnn4": Table(THREE_CLASS, {"wcnn4": {}}, "wcnn4"),
    "pooling": Table(THREE_CLASS, POOLINGS, "wcnn4", REDUCED),
    "ablations": Table(BY_IMAGE, ABLATIONS, "covid_resnet", REDUCED),
    "optimizers": Table(THREE_CLASS, OPTIMIZERS, "wcnn4", REDUCED | {"weight_decay": 0.001}),
    "comparison": Table(
        BY_IMAGE,
        networks("efficientnet_b0"),
        "covid_resnet",
        REDUCED,
        ("ablations/1_plain", "ablations/3_res_a", "ablations/8_res_c_mfca"),  # ResNet18, SE-ResNet18, COVID-ResNet
    ),
}
GPU_TABLES = {
    "ct_rivals": Table(
        BY_IMAGE, networks("covid_resnet", *CT_RIVALS), shared={"pretrained": False, "learning_rate": 0.001}
    ),
    "wcnn4_rivals": Table(
        THREE_CLASS, networks("vgg11_bn", "resnet18", "resnet50", "inception_v3"), "wcnn4", {"pretrained": False}
    ),
    "xray_rivals": Table(
        XRAY, networks("vgg16", "resnet50", "inception_v3", "xception"), "svrnet", {"pretrained": False}
    ),
}


def covid_bundle(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "covid_bundle", *map(str, arguments)], check=True)


def reproduce(table: Table, data: Path, folder: Path, split: str) -> None:
    runs = [folder / name for name in table.runs]
    for run, own in zip(runs, table.runs.values(), strict=True):
        if not (run / "bundle").exists():
            settings = table.shared | own | {"allow_shared_patients": table.data == BY_IMAGE}
            options = [f"--set={name}={json.dumps(value)}" for name, value in settings.items()]
            recipe = ["--recipe", table.recipe] if table.recipe else []
            covid_bundle("train", data / table.data, "--output", run, "--resume", *recipe, *options)
    compared = [*(folder.parent / name for name in table.borrowed), *runs]
    reports = {split: table.data} | ({"adults": XRAY_ADULTS} if table.data == XRAY and split == "test" else {})
    for name, cases in reports.items():
        if not (folder / f"report_{name}" / "comparison.html").exists():
            for run in runs:
                covid_bundle("evaluate", run, data / cases, "--split", split, "--output", run / f"report_{name}")
            covid_bundle(
                "compare", *compared, "--data", data / cases, "--split", split, "--output", folder / f"report_{name}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", type=Path, default=Path("runs/papers"))
    parser.add_argument("--table", action="append", choices=TABLES | GPU_TABLES, help="by default all but the *_rivals")
    parser.add_argument("--split", choices=("val", "test"), default="val")
    arguments = parser.parse_args()
    for name in arguments.table or TABLES:
        folder = arguments.output / name
        reproduce((TABLES | GPU_TABLES)[name], arguments.data, folder, arguments.split)
        if name == "pooling":
            case = next(case for case in read_cases(arguments.data / THREE_CLASS) if case.label == "pCT")
            draw_pooling_maps(
                {run: load_model(folder / run) for run in POOLINGS}, case.image, folder / "feature_maps.png"
            )


if __name__ == "__main__":
    main()
