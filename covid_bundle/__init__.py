"""Train, evaluate and run COVID-19 classifiers on chest CT. For research only, not for diagnosis."""

import importlib
import os
from typing import TYPE_CHECKING, Any

__version__ = "0.4.0"
__all__ = ["Predictor", "Result", "Study", "load_network", "load_study", "train"]

# Both libraries read these when they are first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from covid_bundle.imaging import Study, load_study
    from covid_bundle.inference import Predictor, Result
    from covid_bundle.weights import load_network
    from covid_bundle.workflows.launch import train

_HOMES = {
    "Study": "imaging",
    "load_study": "imaging",
    "Predictor": "inference",
    "Result": "inference",
    "load_network": "weights",
    "train": "workflows.launch",
}
_SUBPACKAGES = (
    "cohort",
    "evaluation",
    "export",
    "imaging",
    "inference",
    "networks",
    "scoring",
    "training",
    "transforms",
)


def __getattr__(name: str) -> Any:
    """Import on first use: torch and MONAI take longer to load than a study takes to score."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _SUBPACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
