"""What the configs call: each workflow's steps, in Python, where they are typed and tested."""

from covid_bundle.processes import join as join_processes
from covid_bundle.workflows.evaluation import evaluate
from covid_bundle.workflows.fine_tuning import initial_classes, outliner_onnx
from covid_bundle.workflows.format_1 import (
    ConcludeStudyd,
    PrepareStudyd,
    ResultWriter,
    check_settings,
    without_finished,
)
from covid_bundle.workflows.inference import Delivery, ReadAhead, find_studies, unfinished
from covid_bundle.workflows.outlining import train_outliner
from covid_bundle.workflows.overlays import refuse_unknown_ids
from covid_bundle.workflows.process import default_device, report_errors_in_one_line
from covid_bundle.workflows.running import bundle_root, running_config, running_value
from covid_bundle.workflows.training import train

__all__ = [
    "ConcludeStudyd",
    "Delivery",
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
    "outliner_onnx",
    "refuse_unknown_ids",
    "report_errors_in_one_line",
    "running_config",
    "running_value",
    "train",
    "train_outliner",
    "unfinished",
    "without_finished",
]
