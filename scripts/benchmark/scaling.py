"""Time each command on exports of 200 and 2,000 small phantoms, with its peak memory.

python -m scripts.benchmark.scaling FOLDER
"""

import sys
import tempfile
from pathlib import Path

from covid_bundle.output import atomic, write_csv
from covid_bundle.phantoms.anatomy import make_phantom
from covid_bundle.phantoms.export import dicom_slices
from scripts.benchmark.timing import print_header, print_row, run_python

SIZES = (200, 2000)
SHAPE = (12, 64, 64)
BRIEF_TRAINING = ("--recipe=phantom", "--epochs=1", "--set=network_name=lesion_net", "--set=slices_per_study=4")


def make_export(folder: Path, studies: int) -> None:
    with atomic(folder) as draft:
        for number in range(studies):
            (draft / f"studies/{number}").mkdir(parents=True)
            for dataset in dicom_slices(make_phantom(number, shape=SHAPE).study, f"P{number}"):
                dataset.save_as(draft / f"studies/{number}/{dataset.InstanceNumber}", enforce_file_format=True)
        labels = ({"patient": f"P{number}", "label": number % 2} for number in range(studies))
        write_csv(draft / "labels.csv", ["patient", "label"], labels)


def main(folder: str) -> None:
    print_header("Command", "Studies", "Seconds", "Peak MB")
    for studies in SIZES:
        export = Path(folder, str(studies))
        if not export.exists():
            make_export(export, studies)
        with tempfile.TemporaryDirectory(dir=folder) as name:
            out, files = Path(name), export / "studies"
            for command in (
                ("inventory", files, "--output", out / "series.csv"),
                ("cohort", files, "--labels", export / "labels.csv", "--output", out / "cohort.csv"),
                ("train", out / "cohort.csv", "--output", out / "run", f"--set=cache_dir={out}/cache", *BRIEF_TRAINING),
                ("predict", files, "--json", "--output", out / "results"),
            ):
                measured = run_python("-m", "covid_bundle", *command)
                print_row(f"`{command[0]}`", f"{studies:,}", round(measured.seconds), round(measured.peak_mb))


if __name__ == "__main__":
    main(*sys.argv[1:])
