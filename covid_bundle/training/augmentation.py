"""Augmentation of whole batches, on the device that trains."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from covid_bundle.settings import Settings
from covid_bundle.training.data import prepare_batch


class Augmentation:
    """A trainer's ``prepare_batch``. Each of these settings is the largest change either way:

    - ``flip`` and ``rotation_degrees``;
    - ``zoom`` and ``shift``, as parts of the image's side;
    - ``gamma``, of the logarithm of the exponent;
    - ``sharpness``, where 1 is from a 3x3 blur to as much sharpening, as between reconstruction kernels;
    - ``noise``, its standard deviation as a part of the grey range.

    ``changes`` replace single settings.
    """

    def __init__(self, settings: Settings | None = None, **changes: Any) -> None:
        self.settings = replace(settings or Settings(), **changes)

    def __call__(
        self, batch: dict[str, Any], device: torch.device | None = None, non_blocking: bool = False
    ) -> tuple[Tensor, Tensor | None]:
        images, labels = prepare_batch(batch, device, non_blocking)
        # A volume's slices take the place of channels, so that all of them change alike.
        return self._vary(images.flatten(1, -3)).reshape(images.shape), labels

    def _vary(self, images: Tensor) -> Tensor:
        settings = self.settings
        if settings.flip or settings.rotation_degrees or settings.zoom or settings.shift:
            images = self._warp(images)
        if settings.gamma:
            images = images ** _draw(images, settings.gamma).exp()
        if settings.sharpness:
            detail = images - functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
            images = images + _draw(images, settings.sharpness) * detail
        if settings.noise:
            images = images + _draw(images, settings.noise).relu() * torch.randn_like(images)
        return images.clamp(0, 1)

    def _warp(self, images: Tensor) -> Tensor:
        settings = self.settings
        angle = _draw(images, math.radians(settings.rotation_degrees))
        across, down = 1 + _draw(images, settings.zoom), 1 + _draw(images, settings.zoom)
        if settings.flip:
            across = across.copysign(_draw(images, 1))
        matrix = [
            *(across * angle.cos(), -down * angle.sin(), _draw(images, 2 * settings.shift)),
            *(across * angle.sin(), down * angle.cos(), _draw(images, 2 * settings.shift)),
        ]
        grid = functional.affine_grid(torch.stack(matrix, 1).view(-1, 2, 3), list(images.shape), align_corners=False)
        return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def _draw(images: Tensor, limit: float) -> Tensor:
    """One number for each image, uniform within the limit either way."""
    return images.new_empty(len(images), 1, 1, 1).uniform_(-limit, limit)
