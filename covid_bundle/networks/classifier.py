"""The module that is trained and exported: any registered network, fed grey slices."""

from typing import Any

import torch
from torch import Tensor, nn

from covid_bundle.networks.registry import VOLUME_NETWORKS, accepts, create_network
from covid_bundle.settings import Settings

CHANNELS = 3  # as in the papers and in ImageNet
SMALLEST_DEVIATION = 0.02  # keeps a blank slice from becoming amplified noise


def standardized(image: Tensor, smallest_deviation: float = SMALLEST_DEVIATION) -> Tensor:
    axes = list(range(2, image.dim()))
    centred = image - image.mean(axes, keepdim=True)
    return centred / centred.square().mean(axes, keepdim=True).sqrt().clamp(min=smallest_deviation)


class SliceClassifier(nn.Module):
    """Maps grey slices (batch, 1, size, size) in [0, 1] to logits; a 3D network takes (batch, 1, depth, size, size).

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
        seed: int = Settings.seed,
    ) -> None:
        super().__init__()
        self.built_from = name, arguments or {}, image_size
        offered = {"image_size": image_size, "pretrained": pretrained}
        taken = {argument: value for argument, value in offered.items() if accepts(name, argument)}
        self.channels = 1 if name in VOLUME_NETWORKS else CHANNELS
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.network = create_network(name, self.channels, num_classes, **(taken | (arguments or {})))

    def forward(self, image: Tensor) -> Tensor:
        return self.network(self.standardized(image))

    def standardized(self, image: Tensor) -> Tensor:
        return standardized(image).expand([-1, self.channels] + [-1 for _ in range(2, image.dim())])
