"""What a config needs to know of the process that runs it."""

import sys
from types import TracebackType

import torch

from covid_bundle import processes
from covid_bundle.errors import describe_expected


def default_device() -> str:
    return f"cuda:{processes.local_rank()}" if torch.cuda.is_available() else "cpu"


def report_errors_in_one_line() -> None:
    """If a failure that we expect ends the process, print its cause without MONAI's tracebacks around it."""
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = _excepthook


def _excepthook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    if message := "Interrupted." if kind is KeyboardInterrupt else describe_expected(error):
        print(f"Error: {message}", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, traceback)
