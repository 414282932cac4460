"""The parts that configs/recipes/outlining.yaml puts in the place of a classifier's, to train the outliner on masks."""

from covid_bundle.training.outlining.augmentation import OutlineAugmentation
from covid_bundle.training.outlining.cohort import load_masked_cohort
from covid_bundle.training.outlining.loss import PartialLabelLoss
from covid_bundle.training.outlining.network import outlining_network
from covid_bundle.training.outlining.sampler import MaskedSampler
from covid_bundle.training.outlining.slices import MaskedSlices
from covid_bundle.training.outlining.validation import OutlineValidation
from covid_bundle.training.outlining.views import ChestView

__all__ = [
    "ChestView",
    "MaskedSampler",
    "MaskedSlices",
    "OutlineAugmentation",
    "OutlineValidation",
    "PartialLabelLoss",
    "load_masked_cohort",
    "outlining_network",
]
