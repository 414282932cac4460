"""The module that is trained and exported: any registered network, fed grey slices."""

from typing import Any

import torch
from torch import Tensor, nn

from covid_bundle.networks.registry import accepts, create_network

CHANNELS = 3  # as in the papers and in ImageNet
SMALLEST_DEVIATION = 0.02  # keeps a blank slice from becoming amplified noise


class SliceClassifier(nn.Module):
    """Maps grey slices (batch, 1, size, size) in [0, 1] to logits.

    Each slice is standardized inside the module, so that no caller can do it differently, and so that a source's
    brightness and contrast cannot give its label away. ``pretrained`` applies to networks that have ImageNet weights.
    """

    def __init__(
        self,
        *,
        name: str,
        num_classes: int,
        image_size: int,
        arguments: dict[str, Any] | None = None,
        pretrained: bool = False,
        seed: int = 0,
    ) -> None:
        super().__init__()
        offered = {"image_size": image_size, "pretrained": pretrained}
        taken = {argument: value for argument, value in offered.items() if accepts(name, argument)}
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.network = create_network(name, CHANNELS, num_classes, **(taken | (arguments or {})))
        self.channels = CHANNELS
        self.smallest_deviation = SMALLEST_DEVIATION

    def forward(self, image: Tensor) -> Tensor:
        centred = image - image.mean((2, 3), keepdim=True)
        deviation = centred.square().mean((2, 3), keepdim=True).sqrt().clamp(min=self.smallest_deviation)
        return self.network((centred / deviation).expand(-1, self.channels, -1, -1))
