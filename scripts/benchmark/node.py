"""Time the DICOM node beside pynetdicom's bare storescp, on loopback. The sender is DCMTK's storescu.

python -m scripts.benchmark.node STUDY
"""

import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from covid_bundle.reports.explanation import KEY_SLICES
from scripts.benchmark.predict import WARM, copy_as_another_study
from scripts.benchmark.timing import free_port, print_header, print_row, run_python

ONE_AT_A_TIME, IN_A_ROW = 4, 8
FILES_RETURNED = KEY_SLICES + 2
PATIENCE_SECONDS = 60
STORESCU = "/usr/bin/storescu"  # pynetdicom puts a slower one of that name on the path


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("A server has stopped answering.")
        time.sleep(0.01)


@contextmanager
def listening(*arguments: object) -> Iterator[int]:
    """The port goes last."""

    def answers() -> bool:
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    port = free_port()
    command = [sys.executable, "-m", *map(str, (*arguments, port))]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(answers)
            yield port
        finally:
            server.terminate()


def send(port: int, *studies: Path) -> None:
    for study in studies:
        command = [STORESCU, "--scan-directories", "--required", "127.0.0.1", str(port), str(study)]
        subprocess.run(command, check=True, env=os.environ | {"TCP_NODELAY": "1"})


def main(study: str) -> None:
    warm = run_python(*WARM, study, "--dicom").lines[0]["seconds"]
    with tempfile.TemporaryDirectory(dir=Path(study).parent) as name:
        folder = Path(name)
        copies = [folder / str(number) for number in range(ONE_AT_A_TIME + IN_A_ROW)]
        for number, copy in enumerate(copies):
            copy_as_another_study(Path(study), copy, number)
        storescp = ("pynetdicom", "storescp", "--bind-address", "127.0.0.1", "--output-directory")
        with listening(*storescp, folder / "bare") as port:
            started = time.perf_counter()
            send(port, *copies[ONE_AT_A_TIME:])
            bare = 60 * IN_A_ROW / (time.perf_counter() - started)

        def returned() -> int:
            return len(list(folder.glob("returned/*"))) // FILES_RETURNED

        with listening(*storescp, folder / "returned") as back:
            node = ("covid_bundle", "listen", "--output", folder / "node", "--send", f"PACS@127.0.0.1:{back}", "--port")
            with listening(*node) as port:
                delays: list[float] = []
                for copy in copies[:ONE_AT_A_TIME]:
                    send(port, copy)
                    started = time.perf_counter()
                    wait_for(lambda: returned() > len(delays))
                    delays.append(time.perf_counter() - started)
                started = time.perf_counter()
                send(port, *copies[ONE_AT_A_TIME:])
                taken = 60 * IN_A_ROW / (time.perf_counter() - started)
                wait_for(lambda: returned() == len(copies))
                answered = 60 * IN_A_ROW / (time.perf_counter() - started)
    delay = statistics.median(delays[1:])
    print_header("Seconds", "`predict --dicom`, warm", "From the last image to the returned report")
    print_row("One study", warm, f"{delay:.2f} ({delay / warm:.1f} times as long)")
    print_header("Studies a minute", "`storescp`", "The node takes", "Takes, scores and returns")
    print_row(f"{IN_A_ROW} in a row", f"{bare:.1f}", *(f"{own:.1f} ({own / bare:.0%})" for own in (taken, answered)))


if __name__ == "__main__":
    main(*sys.argv[1:])
