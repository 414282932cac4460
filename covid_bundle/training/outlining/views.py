"""From stored slices to what the network sees and should answer."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from covid_bundle.imaging.outlining.framing import network_input
from covid_bundle.imaging.study import AIR_HU
from covid_bundle.training.outlining.loss import UNKNOWN
from covid_bundle.training.outlining.storage import FULL

Batch = dict[str, Tensor]


def on_device(batch: Batch, device: torch.device | None, non_blocking: bool) -> Batch:
    return {name: values.to(device, non_blocking=non_blocking) for name, values in batch.items()}


def resample(batch: Batch, grid: Tensor) -> tuple[Tensor, Tensor]:
    """HU as (batch, 1, size, size) and targets as (batch, 2, size, size), at the places of a ``grid_sample`` grid."""
    # Beyond the slice lies zero, which must be air.
    layers = torch.cat([batch["hu"][:, None].float() - AIR_HU, batch["masks"].float() / FULL], 1)
    layers = functional.grid_sample(layers, grid, align_corners=False)
    targets = torch.where(batch["known"][:, :, None, None], layers[:, 1:], UNKNOWN)
    targets[:, 0].masked_fill_((targets[:, 0] == UNKNOWN) & (targets[:, 1] > 0.5), 1)  # a lesion is lung
    return layers[:, :1] + AIR_HU, targets


def as_input(hu: Tensor) -> Tensor:
    return network_input(hu).contiguous(memory_format=torch.channels_last)


@dataclass(frozen=True)
class ChestView:
    """An evaluator's ``prepare_batch``: each slice in the box around its study's lungs, as the outliner sees it."""

    size: int

    def __call__(
        self, batch: Batch, device: torch.device | None = None, non_blocking: bool = False, **_: Any
    ) -> tuple[Tensor, Tensor]:
        batch = on_device(batch, device, non_blocking)
        start, stop = batch["views"][:, 1].unbind(1)
        affine = torch.cat([torch.diag_embed(stop - start), (start + stop)[:, :, None]], 2) / 2
        grid = functional.affine_grid(affine, [len(affine), 1, self.size, self.size], align_corners=False)
        hu, targets = resample(batch, grid)
        return as_input(hu), targets
