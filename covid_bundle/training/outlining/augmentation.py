"""Another view, scanner and reconstruction for each slice of a batch."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from covid_bundle.imaging.outlining.framing import INPUT_RANGE_HU
from covid_bundle.settings import Settings
from covid_bundle.training.outlining.views import Batch, as_input, on_device, resample

BODY_VIEW_SHARE = 0.15  # the outliner's first look is at the whole body
WARP_CELLS = 5
WARP = 0.015  # about how far the anatomy is bent, as a share of the view
OFFSET_HU, GROSS_OFFSET_HU = 90, 240  # at a gamma of 1
COARSE_NOISE_PIXELS = (1.5, 5.0)
LOWEST_CEILING_HU = -100  # volumes made from pictures in a lung window have nothing brighter
HIGHEST_FLOOR_HU = -850


@dataclass(frozen=True)
class OutlineAugmentation:
    """A trainer's ``prepare_batch``: from a batch of MaskedSlices to the network's input and the loss's targets.

    ``flip``, ``rotation_degrees``, ``zoom`` and ``shift`` vary the view, ``sharpness`` and ``noise`` the
    reconstruction, and ``gamma`` the Hounsfield units.
    """

    settings: Settings

    def __call__(
        self, batch: Batch, device: torch.device | None = None, non_blocking: bool = False, **_: Any
    ) -> tuple[Tensor, Tensor]:
        batch = on_device(batch, device, non_blocking)
        hu, targets = resample(batch, self._sampling_grid(batch["views"]))
        return as_input(self._recalibrate(self._reconstruct(hu))), targets

    def _sampling_grid(self, views: Tensor) -> Tensor:
        """``views`` is (batch, 3, 2, 2): the boxes of the slice's lungs, the study's lungs and the body."""
        own, chest, body = views.unbind(1)
        draw = _Draw(views)
        box = torch.lerp(own, chest, draw.uniform(0, 2)[..., 0].clamp(max=1))
        box = torch.lerp(box, body, (draw.chance(BODY_VIEW_SHARE) * draw.uniform(0.5, 2).clamp(max=1))[..., 0])
        centre, half_sides = box.mean(1), (box[:, 1] - box[:, 0]) / 2
        centre = centre + 2 * half_sides * self.settings.shift * (2 * torch.rand_like(centre) - 1)
        half_sides = half_sides * (1 + self.settings.zoom * (2 * torch.rand_like(centre) - 1))

        angle = (draw.uniform(-1, 1) * draw.chance(0.7) * math.radians(self.settings.rotation_degrees)).flatten()
        rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
        half_sides[:, 0] *= 1 - 2 * draw.chance(0.5 if self.settings.flip else 0).flatten()  # right for left
        affine = torch.cat([rotation * half_sides[:, None], centre[:, :, None]], 2)
        coarse = functional.affine_grid(affine, [len(views), 1, WARP_CELLS, WARP_CELLS], align_corners=True)
        coarse = coarse + 2 * WARP * half_sides[:, None, None] * torch.randn_like(coarse)
        grid = functional.interpolate(
            coarse.permute(0, 3, 1, 2).contiguous(), self.settings.image_size, mode="bilinear", align_corners=True
        )
        return grid.permute(0, 2, 3, 1)

    def _reconstruct(self, hu: Tensor) -> Tensor:
        """From a soft kernel to a sharp one, with fine or coarse noise."""
        draw = _Draw(hu)
        most_noise_hu = self.settings.noise * (INPUT_RANGE_HU[1] - INPUT_RANGE_HU[0])
        hu = hu + torch.randn_like(hu) * most_noise_hu * draw.uniform(0, 1) ** 2 * draw.chance(0.7)
        # Noise that was enlarged with a coarse matrix has the grain of consolidation, and must not pass for it.
        cells = max(2, round(hu.shape[-1] / float(torch.empty(()).uniform_(*COARSE_NOISE_PIXELS))))
        grain = functional.interpolate(hu.new_empty(len(hu), 1, cells, cells).normal_(), hu.shape[2:], mode="bilinear")
        hu = hu + grain * most_noise_hu * draw.uniform(0.3, 1.3) * draw.chance(0.25)
        soft = _blur(hu)
        hu = torch.lerp(soft, hu, 1 + self.settings.sharpness * draw.uniform(-1, 1.3))
        return torch.lerp(hu, _blur(soft), min(1, self.settings.sharpness) * draw.chance(0.1))

    def _recalibrate(self, hu: Tensor) -> Tensor:
        """Air, lung and soft tissue each move a little. Some volumes are offset as a whole, or clipped."""
        draw = _Draw(hu)
        air, lung, tissue = (self.settings.gamma * OFFSET_HU * draw.uniform(-1, 1) for _ in range(3))
        density = (hu / 1000 + 1).clamp(0, 1)
        hu = hu + torch.lerp(air, 1.5 * tissue, density) + 4 * lung * density * (1 - density)
        hu = hu + draw.chance(0.12) * self.settings.gamma * GROSS_OFFSET_HU * draw.uniform(-1, 1)
        ceiling = torch.where(
            draw.chance(0.6 * self.settings.gamma) > 0, draw.uniform(LOWEST_CEILING_HU, 300), math.inf
        )
        floor = torch.where(
            draw.chance(0.2 * self.settings.gamma) > 0, draw.uniform(-1000, HIGHEST_FLOOR_HU), -math.inf
        )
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
