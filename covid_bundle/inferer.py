"""Running a torch network over a whole study, for MONAI's engines."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer
from numpy.typing import NDArray
from torch import Tensor

from covid_bundle.inference.decision import softmax
from covid_bundle.inference.pooling import Pooling


class StudyInferer(Inferer):
    """Maps the (slices, 1, size, size) of one study to (slices, classes) logits, a batch at a time."""

    def __init__(self, pooling: Pooling, batch_size: int = 16) -> None:
        self.pooling = pooling
        self.batch_size = batch_size

    @torch.no_grad()
    def __call__(self, inputs: Tensor, network: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        if not len(inputs):
            return torch.empty(0, len(self.pooling.classes))
        return torch.cat([network(batch, *args, **kwargs) for batch in inputs.split(self.batch_size)]).float()

    def key_slices(self, inputs: Tensor, network: Callable[..., Tensor]) -> NDArray[np.intp]:
        """Those that would decide the study."""
        return self.pooling.key_slices(softmax(self(inputs, network).cpu().numpy()))
