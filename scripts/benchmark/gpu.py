"""Run the GPU tests, and the benchmarks beside stock MONAI, into FOLDER/tables.md. It needs no network and no data.

    python -m scripts.benchmark.gpu FOLDER [--pictures N]

Without a GPU the same steps run on the CPU, as a rehearsal. A step that fails or overruns does not stop the others.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from covid_bundle.imaging.window import PRESETS
from covid_bundle.output import write_csv
from covid_bundle.phantoms.anatomy import make_phantom
from scripts.benchmark.inputs import write_series
from scripts.benchmark.timing import STOCK

ROOT = Path(__file__).resolve().parents[2]
SLICES = 40  # of each phantom


def write_pictures(folder: Path, count: int) -> Path:
    """Returns their table."""
    rows = []
    for seed in range(count // SLICES + 2):
        phantom = make_phantom(seed, lesion_share=0.5 * (seed % 2), shape=(SLICES, 256, 256))
        for index, hu in enumerate(phantom.study.hu):
            Image.fromarray((PRESETS["lung"].apply(hu) * 255).astype(np.uint8)).save(folder / f"{seed}_{index}.jpg")
            own = {"label": ("clear", "covid")[seed % 2], "patient": seed, "split": "val" if seed < 2 else "train"}
            rows.append({"image": f"{seed}_{index}.jpg", **own})
    write_csv(folder / "pictures.csv", list(rows[0]), rows)
    return folder / "pictures.csv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pictures", type=int, default=3200 if torch.cuda.is_available() else 160)
    arguments = parser.parse_args()
    (folder := arguments.folder.resolve() / "inputs").mkdir(parents=True)
    table, study = write_pictures(folder, arguments.pictures), folder / "study"
    write_series(study, make_phantom(0, lesion_share=0.3, shape=(100, 512, 512)).study, 300, compressed=False)
    speed = ("-m", "scripts.benchmark.training", "speed", table)
    steps: dict[str, tuple[int, tuple[object, ...]]] = {  # with the seconds that each may take
        "Tests": (150, ("-m", "pytest", "--quiet", "tests/training/test_devices.py")),
        "Training": (120, speed),
        "Training with compile=true": (180, (*speed, "--set=compile=true")),
        "Stock MONAI scores 300 slices, twice": (60, (STOCK, "predict", study, study)),
        "We do": (30, ("-m", "scripts.benchmark.warm", study, "--repeat", 15)),
    }
    failed = False
    with (arguments.folder / "tables.md").open("w", buffering=1) as tables:
        print(f"# {torch.cuda.get_device_name() if torch.cuda.is_available() else 'CPU'}", file=tables)
        for title, (seconds, step) in steps.items():
            print(f"\n## {title}\n", file=tables)
            command, offline = [sys.executable, *map(str, step)], os.environ | {"HF_HUB_OFFLINE": "1"}
            try:
                subprocess.run(command, cwd=ROOT, env=offline, stdout=tables, timeout=seconds, check=True)
            except subprocess.SubprocessError as error:
                print(f"**Failed:** {error}", file=tables)
                failed = True
    print((arguments.folder / "tables.md").read_text())
    sys.exit(failed)


if __name__ == "__main__":
    main()
