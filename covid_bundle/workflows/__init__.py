"""What the configs call: each workflow's steps, in Python, where they are typed and tested."""

from covid_bundle.workflows.context import bundle_root, default_device, report_errors_in_one_line
from covid_bundle.workflows.evaluation import evaluate
from covid_bundle.workflows.inference import ConcludeStudyd, PrepareStudyd, ResultWriter, find_studies
from covid_bundle.workflows.settings import check_settings
from covid_bundle.workflows.training import train

__all__ = [
    "ConcludeStudyd",
    "PrepareStudyd",
    "ResultWriter",
    "bundle_root",
    "check_settings",
    "default_device",
    "evaluate",
    "find_studies",
    "report_errors_in_one_line",
    "train",
]
