"""What a config needs to know of the process that runs it."""

import inspect
import sys
from pathlib import Path
from types import TracebackType
from typing import TypeVar

import torch
from monai.bundle import ConfigParser, ConfigWorkflow

from covid_bundle import processes
from covid_bundle.errors import describe_expected

T = TypeVar("T")


def default_device() -> str:
    return f"cuda:{processes.local_rank()}" if torch.cuda.is_available() else "cpu"


def bundle_root() -> str:
    """The bundle whose config is running, so that an exported one finds its own model from any folder."""
    workflow = _caller(ConfigWorkflow)
    return str(Path(workflow.config_root_path).resolve().parent) if workflow else "."


def running_parser() -> ConfigParser:
    """The config that is running, with its overlays and overrides merged."""
    parser = _caller(ConfigParser)
    assert parser is not None, "only a config may call this"
    return parser


def _caller(kind: type[T]) -> T | None:
    """MONAI gives the code in a config no handle on its parser or workflow, but they are up the stack."""
    frame = inspect.currentframe()
    while frame is not None:
        if isinstance(found := frame.f_locals.get("self"), kind):
            return found
        frame = frame.f_back
    return None


def report_errors_in_one_line() -> None:
    """If a failure that we expect ends the process, print its cause without MONAI's tracebacks around it."""
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = _excepthook


def _excepthook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    if message := "Interrupted." if kind is KeyboardInterrupt else describe_expected(error):
        print(f"Error: {message}", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, traceback)
