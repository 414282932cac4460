"""Time each command on exports of 200 and 2,000 small phantoms, with its peak memory.

python -m scripts.benchmark.scaling FOLDER
"""

import os
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

from covid_bundle.output import atomic, write_csv
from covid_bundle.phantoms.anatomy import make_phantom
from covid_bundle.phantoms.export import FIRST_SCAN, dicom_slices
from scripts.benchmark.timing import print_header, print_row, run_python

SIZES = (200, 2000)
SHAPE = (12, 64, 64)
BRIEF_TRAINING = ("--recipe=phantom", "--epochs=1", "--set=network_name=lesion_net", "--set=slices_per_study=4")


def make_export(folder: Path, studies: int) -> None:
    """Each patient has two."""
    with atomic(folder) as draft:
        for number in range(studies):
            (draft / f"studies/{number}").mkdir(parents=True)
            phantom = make_phantom(number, lesion_share=0.3 * (number // 2 % 2), shape=SHAPE)
            for dataset in dicom_slices(phantom.study, f"P{number // 2}", FIRST_SCAN + timedelta(number % 2)):
                dataset.save_as(draft / f"studies/{number}/{dataset.InstanceNumber}", enforce_file_format=True)
        labels = (
            {"patient": f"P{number}", "label": number % 2, "age": 20 + number % 70} for number in range(studies // 2)
        )
        write_csv(draft / "labels.csv", ["patient", "label", "age"], labels)


def commands(export: Path, out: Path) -> dict[str, tuple[object, ...]]:
    """By their titles, whose first word is the command."""
    files, table = export / "studies", out / "cohort.csv"
    return {
        "inventory": (files, "--output", out / "series.csv"),
        "cohort": (files, "--labels", export / "labels.csv", "--output", table),
        "evaluate": ("shipped", table, "--against", "opacity_percent", "--output", out / "evaluation"),
        "calibrate": ("shipped", table, "--output", out / "calibrated"),
        "train": (table, "--output", out / "run", *BRIEF_TRAINING),
        "compare": (out / "calibrated", out / "run", "--output", out / "comparison"),
        "predict": (files, "--json", "--output", out / "results"),
        "predict --report": (files, "--json", "--output", out / "pages"),
    }


def main(folder: str) -> None:
    rows: dict[str, list[int]] = {}
    for studies in SIZES:
        export = Path(folder, str(studies))
        if not export.exists():
            make_export(export, studies)
        with tempfile.TemporaryDirectory(dir=folder) as out:
            os.environ["XDG_CACHE_HOME"] = out
            for title, arguments in commands(export, Path(out)).items():
                measured = run_python("-m", "covid_bundle", *title.split(), *arguments)
                figures = measured.seconds, measured.cpu_seconds, measured.peak_mb
                rows.setdefault(title, []).extend(map(round, figures))
    print_header("Command", *(title for size in SIZES for title in (f"{size:,} studies: seconds", "Of CPU", "Peak MB")))
    for title, row in rows.items():
        print_row(f"`{title}`", *row)


if __name__ == "__main__":
    main(*sys.argv[1:])
