"""SVRNet and SVDNet: VGG16 with depthwise separable convolutions, and residual or dense connections."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from covid_bundle.networks.blocks import SeparableConv

VGG16_STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # channels, convolutions


class ResidualStage(nn.Module):
    """A VGG stage with a shortcut around it."""

    def __init__(self, in_channels: int, channels: int, depth: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(SeparableConv(in_channels, channels))
        for _ in range(depth - 1):
            self.layers.extend(nn.Sequential(nn.ReLU(inplace=True), SeparableConv(channels, channels)))
        self.shortcut = nn.Identity() if in_channels == channels else nn.Conv2d(in_channels, channels, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return (self.layers(x) + self.shortcut(x)).relu_()


class DenseStage(nn.Module):
    """A VGG stage in which each convolution sees the stage's input and every earlier output."""

    def __init__(self, in_channels: int, channels: int, depth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(SeparableConv(in_channels + index * channels, channels) for index in range(depth))

    def forward(self, x: Tensor) -> Tensor:
        seen = [x]
        for layer in self.layers:
            seen.append(layer(torch.cat(seen, dim=1)).relu_())
        return seen[-1]


class SeparableVGG(nn.Module):
    """VGG16's five pooled stages and three linear layers, with global average pooling between them."""

    def __init__(
        self, stage: Callable[[int, int, int], nn.Module], in_channels: int, num_classes: int, hidden: int
    ) -> None:
        super().__init__()
        self.stages = nn.Sequential()
        for channels, depth in VGG16_STAGES:
            self.stages.append(nn.Sequential(stage(in_channels, channels, depth), nn.MaxPool2d(2)))
            in_channels = channels
        self.head = nn.Sequential(
            nn.Linear(in_channels, hidden),
            nn.ReLU(inplace=True),
            nn.Linear(hidden, hidden),
            nn.ReLU(inplace=True),
            nn.Linear(hidden, num_classes),
        )

    def forward_features(self, x: Tensor) -> Tensor:
        return self.stages(x)

    def forward_head(self, features: Tensor) -> Tensor:
        return self.head(features.mean((2, 3)))

    def forward(self, x: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(x))


# The paper gives each network's size but not its hidden width, so the width is what meets that size.
class SVRNet(SeparableVGG):
    """Separable VGG16 with residual units: 5.65 M parameters."""

    def __init__(self, in_channels: int = 3, num_classes: int = 2) -> None:
        super().__init__(ResidualStage, in_channels, num_classes, hidden=1712)


class SVDNet(SeparableVGG):
    """Separable VGG16 with dense connections: 6.57 M parameters."""

    def __init__(self, in_channels: int = 3, num_classes: int = 2) -> None:
        super().__init__(DenseStage, in_channels, num_classes, hidden=1584)
