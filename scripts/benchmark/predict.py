"""Time every way of scoring a study beside stock MONAI, and print Markdown tables.

    python -m scripts.benchmark.predict FOLDER [--like STUDY]

FOLDER keeps the series, which are made from a phantom or from STUDY. This process stays small, since a child's peak
memory is never reported as less than its parent's.
"""

import argparse
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from urllib.request import urlopen

import pydicom

from covid_bundle.integrations.deploy.launch import SDK_PYTHON
from covid_bundle.locations import CONFIGS
from scripts.benchmark.timing import STOCK, Measured, against, free_port, print_header, print_row, run_python

COPIES = 4
OUTPUTS = ("--report", "--masks", "--dicom")
WARM = ("-m", "scripts.benchmark.warm")


def seconds_a_study(study: str, *command: object) -> float:
    """After the first of several copies, by when each result was written."""
    with tempfile.TemporaryDirectory(dir=Path(study).parent) as folder:
        studies, results = Path(folder, "studies"), Path(folder, "results")
        for number in range(COPIES):
            copy_as_another_study(Path(study), studies / str(number), number)
        run_python(*(str(part).format(studies=studies, results=results) for part in command))
        written = sorted(path.stat().st_mtime for path in results.glob("*.json"))
    assert len(written) == COPIES
    return (written[-1] - written[0]) / (COPIES - 1)


def copy_as_another_study(study: Path, copy: Path, number: int) -> None:
    """Each has other UIDs and ids, or they would be taken for one."""
    copy.mkdir(parents=True)
    if study.is_file():
        shutil.copy(study, copy)
        return
    for file in study.iterdir():
        dataset = pydicom.dcmread(file)
        dataset.PatientID = dataset.AccessionNumber = str(number)
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
            dataset[keyword].value = pydicom.uid.generate_uid(entropy_srcs=[dataset[keyword].value, str(number)])
        dataset.save_as(copy / file.name)


def whole_process(study: str, *outputs: str) -> Measured:
    """The median of three, each into a folder of its own."""
    with tempfile.TemporaryDirectory(dir=Path(study).parent) as folder:
        options = [(*outputs, "--output", Path(folder, name)) if outputs else () for name in "abc"]
        runs = [run_python("-m", "covid_bundle", "predict", study, *own) for own in options]
    return sorted(runs, key=lambda run: run.seconds)[1]


def label_seconds(study: str) -> float:
    with tempfile.TemporaryDirectory() as work:
        port = free_port()
        command = [sys.executable, "-m", "covid_bundle", "label", study, "--work", work, "--port", str(port)]
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        times: list[float] = []
        try:
            while len(times) < COPIES and server.poll() is None:
                time.sleep(0.2)
                with suppress(ConnectionError):  # it is still starting
                    started = time.perf_counter()
                    socket.create_connection(("127.0.0.1", port)).close()
                    urlopen(f"http://127.0.0.1:{port}/infer/covid?image={Path(study).name}", b"").read()
                    times.append(time.perf_counter() - started)
        finally:
            server.terminate()
            server.wait()
    return statistics.median(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--like", type=Path, help="a real study to make the series from")
    arguments = parser.parse_args()
    folder, like = arguments.folder.resolve(), ["--like", arguments.like] if arguments.like else []
    series = run_python("-m", "scripts.benchmark.inputs", folder, *like).lines[0]
    paths = list(series.values())
    stock = dict(zip(series, run_python(STOCK, "predict", paths[0], *paths).lines[1:], strict=True))
    ours = dict(zip(series, run_python(*WARM, *paths).lines, strict=True))

    print_header("Warm, seconds", "Stock", "`Predictor`", "Inference config", "Slices scored: stock, ours")
    config = ("-m", "monai.bundle", "run", "--config_file", CONFIGS / "inference.json")
    for name, path in series.items():
        theirs = stock[name]["seconds"]
        by_config = seconds_a_study(path, *config, "--dataset_dir", "{studies}", "--output_dir", "{results}")
        scored = f"{stock[name]['slices']}, {ours[name]['slices']}"
        print_row(name, theirs, against(ours[name]["seconds"], theirs), against(by_config, theirs), scored)

    print_header("Whole process", "Stock, seconds", "`predict`, seconds", "Stock, peak MB", "`predict`, peak MB")
    stock_cold = {}
    for name, path in series.items():
        cold, own = run_python(STOCK, "predict", path), whole_process(path)
        print_row(name, cold.seconds, against(own.seconds, cold.seconds), round(cold.peak_mb), round(own.peak_mb))
        stock_cold[name] = cold.seconds

    usual = {name: path for name, path in series.items() if name.startswith("300 ") and Path(path).is_dir()}
    print_header(
        "Whole process, seconds", "Stock's bare score", "Page, masks and DICOM", "With heat maps too", "Peak MB"
    )
    for name, path in usual.items():
        written, with_heat = whole_process(path, *OUTPUTS), whole_process(path, *OUTPUTS, "--heat-maps")
        times = (against(own.seconds, stock_cold[name]) for own in (written, with_heat))
        print_row(name, stock_cold[name], *times, round(with_heat.peak_mb))

    print_header(
        "ResNet18 on both sides, warm", "Stock", "`Predictor`", "Slices scored", "Skipping none", "Slices scored"
    )
    for name, path in usual.items():
        cells = []
        for model in ("resnet18", "resnet18_every_slice"):
            (line,) = run_python(*WARM, path, "--model", folder / model, "--repeat", 1).lines
            cells += [against(line["seconds"], stock[name]["seconds"]), line["slices"]]
        print_row(name, stock[name]["seconds"], *cells)

    print_header("Warm, seconds", "`Predictor`", "MONAI Label", "`Predictor` with DICOM", "MONAI Deploy")
    deploy = ("-m", "covid_bundle", "deploy", "{studies}", "--output", "{results}")
    for name, path in usual.items():
        plain, with_dicom = (run_python(*WARM, path, *option).lines[0]["seconds"] for option in ((), ("--dicom",)))
        labelled = label_seconds(path) if find_spec("monailabel") else "not installed"
        print_row(
            name,
            plain,
            labelled,
            with_dicom,
            seconds_a_study(path, *deploy) if SDK_PYTHON.exists() else "not installed",
        )


if __name__ == "__main__":
    main()
