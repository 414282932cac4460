"""Scoring studies with an exported model. Nothing here imports torch or MONAI."""

from covid_bundle.inference.model import Model, ModelInfo, load_model
from covid_bundle.inference.predictor import Predictor
from covid_bundle.inference.result import Result, SliceResult

__all__ = ["Model", "ModelInfo", "Predictor", "Result", "SliceResult", "load_model"]
