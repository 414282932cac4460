"""Another view, scanner and reconstruction for each slice of a batch."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from covid_bundle.imaging.outlining.framing import network_input
from covid_bundle.imaging.study import AIR_HU
from covid_bundle.training.outlining.loss import UNKNOWN
from covid_bundle.training.outlining.slices import FULL

BODY_VIEW_SHARE = 0.15  # the outliner's first look is at the whole body
WARP_CELLS = 5
NOISE_HU = 70
OFFSET_HU = 45
LOWEST_CEILING_HU = -100  # volumes made from pictures in a lung window have nothing brighter
HIGHEST_FLOOR_HU = -900


@dataclass(frozen=True)
class OutlineAugmentation:
    """An engine's ``prepare_batch``: from a batch of ``MaskedSlices`` to the network's input and the loss's targets.

    Args:
        size: of the network's input, in pixels.
        rotation_degrees: the most by which a slice is turned.
        shift: the most by which each edge of the view moves, as a share of the view.
        warp: about how far the anatomy is bent, as a share of the view.
        scanner: how much sharpness, noise and Hounsfield units vary. 1 spans the usual scanners; 0 is not at all.
    """

    size: int
    rotation_degrees: float = 15
    shift: float = 0.08
    warp: float = 0.015
    scanner: float = 1

    def __call__(
        self, batch: dict[str, Tensor], device: torch.device | None = None, non_blocking: bool = False, **_: Any
    ) -> tuple[Tensor, Tensor]:
        hu, masks, known, views = (
            batch[key].to(device, non_blocking=non_blocking) for key in ("hu", "masks", "known", "views")
        )
        grid = self._sampling_grid(views)
        # Beyond the slice lies zero, which must be air.
        layers = torch.cat([hu[:, None].float() - AIR_HU, masks.float() / FULL], 1)
        layers = functional.grid_sample(layers, grid, align_corners=False)
        hu, targets = layers[:, :1] + AIR_HU, layers[:, 1:]
        targets = torch.where(known[:, :, None, None], targets, UNKNOWN)
        targets[:, 0].masked_fill_((targets[:, 0] == UNKNOWN) & (targets[:, 1] > 0.5), 1)  # a lesion is lung
        if self.scanner:
            hu = self._recalibrate(self._reconstruct(hu))
        return network_input(hu).contiguous(memory_format=torch.channels_last), targets

    def _sampling_grid(self, views: Tensor) -> Tensor:
        """``views`` is (batch, 3, 2, 2): the boxes of the slice's lungs, the study's lungs and the body."""
        own, chest, body = views.unbind(1)
        draw = _Draw(views)
        box = torch.lerp(own, chest, draw.uniform(0, 2)[..., 0].clamp(max=1))
        box = torch.lerp(box, body, (draw.chance(BODY_VIEW_SHARE) * draw.uniform(0.5, 2).clamp(max=1))[..., 0])
        box = box + (box[:, 1:] - box[:, :1]) * self.shift * (2 * torch.rand_like(box) - 1)
        centre, half_sides = box.mean(1), (box[:, 1] - box[:, 0]) / 2

        angle = (draw.uniform(-1, 1) * draw.chance(0.7) * math.radians(self.rotation_degrees)).flatten()
        rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
        half_sides[:, 0] *= 1 - 2 * draw.chance(0.5).flatten()  # right for left
        affine = torch.cat([rotation * half_sides[:, None], centre[:, :, None]], 2)
        coarse = functional.affine_grid(affine, [len(views), 1, WARP_CELLS, WARP_CELLS], align_corners=True)
        coarse = coarse + 2 * self.warp * half_sides[:, None, None] * torch.randn_like(coarse)
        grid = functional.interpolate(
            coarse.permute(0, 3, 1, 2).contiguous(), self.size, mode="bilinear", align_corners=True
        )
        return grid.permute(0, 2, 3, 1)

    def _reconstruct(self, hu: Tensor) -> Tensor:
        """From a soft kernel to a sharp one, with fine or coarse noise."""
        draw = _Draw(hu)
        hu = hu + torch.randn_like(hu) * self.scanner * NOISE_HU * draw.uniform(0, 1) ** 2 * draw.chance(0.7)
        soft = _blur(hu)
        hu = torch.lerp(soft, hu, 1 + self.scanner * draw.uniform(-1, 1.3))
        return torch.lerp(hu, _blur(soft), self.scanner * draw.chance(0.1))

    def _recalibrate(self, hu: Tensor) -> Tensor:
        """Air, lung and soft tissue each move a little, and some volumes are clipped at either end."""
        draw = _Draw(hu)
        air, lung, tissue = (self.scanner * OFFSET_HU * draw.uniform(-1, 1) for _ in range(3))
        density = (hu / 1000 + 1).clamp(0, 1)
        hu = hu + torch.lerp(air, 1.5 * tissue, density) + 4 * lung * density * (1 - density)
        ceiling = torch.where(draw.chance(0.3 * self.scanner) > 0, draw.uniform(LOWEST_CEILING_HU, 300), math.inf)
        floor = torch.where(draw.chance(0.1 * self.scanner) > 0, draw.uniform(-1000, HIGHEST_FLOOR_HU), -math.inf)
        return hu.clamp(floor, ceiling)


class _Draw:
    """A random number for each slice of a batch, as (batch, 1, 1, 1)."""

    def __init__(self, batch: Tensor) -> None:
        self._count, self._device = len(batch), batch.device

    def uniform(self, low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(self._count, 1, 1, 1, device=self._device)

    def chance(self, probability: float) -> Tensor:
        return (self.uniform(0, 1) < probability).float()


def _blur(images: Tensor) -> Tensor:
    """By 1-2-1 along both axes. Sums of shifted views are several times faster on a CPU than a convolution."""
    padded = functional.pad(images, (1, 1, 1, 1), mode="replicate")
    rows = padded[..., :-1, :] + padded[..., 1:, :]
    rows = rows[..., :-1, :] + rows[..., 1:, :]
    columns = rows[..., :-1] + rows[..., 1:]
    return (columns[..., :-1] + columns[..., 1:]) / 16
