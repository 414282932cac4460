"""Scoring a study's slices with a torch network."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer
from torch import Tensor

from covid_bundle.inference.decision import softmax
from covid_bundle.inference.pooling import Pooling, Probabilities


@dataclass(frozen=True)
class StudyScores:
    """(slices, classes) probabilities, and their pooled value, which is None for a study without lung."""

    slices: Probabilities
    pooled: Probabilities | None


class StudyInferer(Inferer):
    """Runs a network over the (slices, 1, size, size) of one study, a batch at a time, and pools the result."""

    def __init__(self, pooling: Pooling, batch_size: int = 16) -> None:
        self.pooling = pooling
        self.batch_size = batch_size

    @torch.no_grad()
    def __call__(self, inputs: Tensor, network: Callable[..., Tensor], *args: Any, **kwargs: Any) -> StudyScores:
        if not len(inputs):
            return StudyScores(np.empty((0, len(self.pooling.classes))), None)
        logits = torch.cat([network(batch, *args, **kwargs) for batch in inputs.split(self.batch_size)])
        slices = softmax(logits.float().cpu().numpy())
        return StudyScores(slices, self.pooling(slices))
