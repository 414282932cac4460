"""Augmentation of whole batches, on the device that trains."""

import math
from typing import Any

import torch
from ignite.engine import Engine, Events
from pydantic import Field, NonNegativeFloat
from pydantic.dataclasses import dataclass
from torch import Tensor
from torch.nn import functional

from covid_bundle.training.data import prepare_batch

SIZE_STEP = 32  # the networks halve an image five times
FULL_SIZE_FROM = 0.8  # of the epochs


@dataclass
class Augmentation:
    """A trainer's ``prepare_batch``. Each setting is the largest change either way.

    Attributes:
        zoom, shift: as parts of the image's side.
        gamma: of the logarithm of the exponent.
        first_scale: the images' side in the first epoch, as a part of the full one. It grows from there, which makes
            early epochs cheap. Attach this as a handler for that to happen.
    """

    flip: bool = False
    rotation_degrees: NonNegativeFloat = 0
    zoom: float = Field(0, ge=0, lt=1)
    shift: float = Field(0, ge=0, lt=1)
    gamma: NonNegativeFloat = 0
    first_scale: float = Field(1, gt=0, le=1)

    def __post_init__(self) -> None:
        self._scale = 1.0

    def attach(self, trainer: Engine) -> None:
        trainer.add_event_handler(Events.EPOCH_STARTED, self._grow)

    def _grow(self, trainer: Engine) -> None:
        progress = min(1, trainer.state.epoch / (FULL_SIZE_FROM * (trainer.state.max_epochs or 1)))
        self._scale = self.first_scale + (1 - self.first_scale) * progress**3

    def __call__(
        self, batch: dict[str, Any], device: torch.device | None = None, non_blocking: bool = False
    ) -> tuple[Tensor, Tensor | None]:
        images, labels = prepare_batch(batch, device, non_blocking)
        if self.flip or self.rotation_degrees or self.zoom or self.shift:
            images = self._warp(images)
        size = max(2, round(self._scale * images.shape[-1] / SIZE_STEP)) * SIZE_STEP
        if self._scale < 1 and size < images.shape[-1]:
            images = functional.interpolate(images, size, mode="bilinear", antialias=True)
        if self.gamma:
            images = images ** _draw(images, self.gamma).exp().view(-1, 1, 1, 1)
        return images, labels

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
    return images.new_empty(len(images)).uniform_(-limit, limit)
