"""The parts that the configs put together: data, optimizers, and handlers for MONAI's Ignite engines.

Stored bundles' configs name them from here, ``StudyInferer`` and the functions on weights included.
"""

from covid_bundle.inferer import StudyInferer
from covid_bundle.training.augmentation import Augmentation
from covid_bundle.training.checkpoints import Checkpoints
from covid_bundle.training.data import SliceDataset, ordered_loader, prepare_batch, training_loader
from covid_bundle.training.history import History
from covid_bundle.training.optimizers import create_optimizer
from covid_bundle.training.precision import TrainingInferer
from covid_bundle.training.run import RunFolder
from covid_bundle.training.sampler import EpochSampler
from covid_bundle.training.schedules import Schedule
from covid_bundle.training.validation import SliceScores, Validation
from covid_bundle.weights import build_network, load_weights, place_network

__all__ = [
    "Augmentation",
    "Checkpoints",
    "EpochSampler",
    "History",
    "RunFolder",
    "Schedule",
    "SliceDataset",
    "SliceScores",
    "StudyInferer",
    "TrainingInferer",
    "Validation",
    "build_network",
    "create_optimizer",
    "load_weights",
    "ordered_loader",
    "place_network",
    "prepare_batch",
    "training_loader",
]
