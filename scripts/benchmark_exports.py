"""Time inventory, cohort and predict on exports of 200 and 2,000 phantom studies, with each one's peak memory.

python scripts/benchmark_exports.py FOLDER MODEL
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from covid_bundle.cohort.phantom import make_phantom
from covid_bundle.cohort.phantom_cohort import dicom_slices
from covid_bundle.output import atomic, write_csv

SIZES = (200, 2000)
SHAPE = (12, 64, 64)


def make_export(folder: Path, studies: int) -> None:
    with atomic(folder) as draft:
        for number in range(studies):
            (draft / f"studies/{number}").mkdir(parents=True)
            for dataset in dicom_slices(make_phantom(number, shape=SHAPE).study, f"P{number}"):
                dataset.save_as(draft / f"studies/{number}/{dataset.InstanceNumber}", enforce_file_format=True)
        labels = ({"patient": f"P{number}", "label": number % 2} for number in range(studies))
        write_csv(draft / "labels.csv", ["patient", "label"], labels)


def measure(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of one whole process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "covid_bundle", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main(folder: str, model: str) -> None:
    print("| Command | Studies | Seconds | Files a second | Peak MB |\n|---|---|---|---|---|")
    for studies in SIZES:
        export = Path(folder, str(studies))
        if not export.exists():
            make_export(export, studies)
        for command, *options in (
            ("inventory", "--output", export / "series.csv", "--overwrite"),
            ("cohort", "--labels", export / "labels.csv", "--output", export / "cohort.csv", "--overwrite"),
            ("predict", "--model", model, "--json", "--output", export / "results"),
        ):
            seconds, megabytes = measure(command, export / "studies", *options)
            rate = studies * SHAPE[0] / seconds
            print(f"| `{command}` | {studies:,} | {seconds:.1f} | {rate:,.0f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
