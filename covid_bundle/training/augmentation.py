"""Augmentation of whole batches, on the device that trains."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from covid_bundle.training.data import prepare_batch


@dataclass(frozen=True)
class Augmentation:
    """A trainer's ``prepare_batch``. Each setting is the largest change either way.

    Attributes:
        zoom, shift: as parts of the image's side.
        gamma: of the logarithm of the exponent.
        sharpness: 1 is from a 3x3 blur to as much sharpening, as between reconstruction kernels.
        noise: its standard deviation, as a part of the grey range.
    """

    flip: bool = False
    rotation_degrees: float = 0
    zoom: float = 0
    shift: float = 0
    gamma: float = 0
    sharpness: float = 0
    noise: float = 0

    def __call__(
        self, batch: dict[str, Any], device: torch.device | None = None, non_blocking: bool = False
    ) -> tuple[Tensor, Tensor | None]:
        images, labels = prepare_batch(batch, device, non_blocking)
        if self.flip or self.rotation_degrees or self.zoom or self.shift:
            images = self._warp(images)
        if self.gamma:
            images = images ** _draw(images, self.gamma).exp()
        if self.sharpness:
            detail = images - functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
            images = images + _draw(images, self.sharpness) * detail
        if self.noise:
            images = images + _draw(images, self.noise).relu() * torch.randn_like(images)
        return images.clamp(0, 1), labels

    def _warp(self, images: Tensor) -> Tensor:
        angle = _draw(images, math.radians(self.rotation_degrees))
        across, down = 1 + _draw(images, self.zoom), 1 + _draw(images, self.zoom)
        if self.flip:
            across = across.copysign(_draw(images, 1))
        matrix = [
            *(across * angle.cos(), -down * angle.sin(), _draw(images, 2 * self.shift)),
            *(across * angle.sin(), down * angle.cos(), _draw(images, 2 * self.shift)),
        ]
        grid = functional.affine_grid(torch.stack(matrix, 1).view(-1, 2, 3), list(images.shape), align_corners=False)
        return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def _draw(images: Tensor, limit: float) -> Tensor:
    """One number for each image, uniform within the limit either way."""
    return images.new_empty(len(images), 1, 1, 1).uniform_(-limit, limit)
