"""What the configs call: each workflow's steps, in Python, where they are typed and tested."""

from covid_bundle.processes import join as join_processes
from covid_bundle.workflows.context import bundle_root, default_device, report_errors_in_one_line
from covid_bundle.workflows.evaluation import evaluate
from covid_bundle.workflows.fine_tuning import initial_classes
from covid_bundle.workflows.inference import (
    ConcludeStudyd,
    PrepareStudyd,
    ReadAhead,
    ResultWriter,
    find_studies,
    without_finished,
)
from covid_bundle.workflows.settings import check_settings
from covid_bundle.workflows.training import train

__all__ = [
    "ConcludeStudyd",
    "PrepareStudyd",
    "ReadAhead",
    "ResultWriter",
    "bundle_root",
    "check_settings",
    "default_device",
    "evaluate",
    "find_studies",
    "initial_classes",
    "join_processes",
    "report_errors_in_one_line",
    "train",
    "without_finished",
]
