"""The outlining network: a small ImageNet trunk, and a thin decoder back to every pixel."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from covid_bundle.networks.comparison import timm_network

TRUNK = "mobilenetv4_conv_small.e2400_r224_in1k"
TRUNK_WIDTHS = (32, 32, 64, 96)  # of its maps at a half, a quarter, an eighth and a sixteenth of the image's size
STRIDE = 16
FIRST_LOGIT = -2.0  # most of a slice is neither lung nor opacity


def _convolution(in_channels: int, out_channels: int, kernel_size: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel_size, padding=kernel_size // 2, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


def _doubled(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2.0)


class _Float32Convolution(nn.Conv2d):
    """On a CPU, the gradient of a 5 x 5 depthwise convolution takes up to seven times as long in bfloat16."""

    def forward(self, maps: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(maps.float()).to(maps.dtype)


def _in_float32(depthwise: nn.Conv2d) -> nn.Conv2d:
    width = depthwise.groups
    twin = _Float32Convolution(width, width, 5, depthwise.stride[0], padding=2, groups=width, bias=False)
    twin.weight = depthwise.weight
    return twin


class OutlineNet(nn.Module):
    """MobileNetV4 without its last stage, in a U. It has only layers that ONNX Runtime fuses on a CPU.

    It maps (batch, in_channels, rows, columns), with sides that are multiples of 16, to a logit for each class and
    pixel. The classes overlap, so each takes a sigmoid: the first is lung, and the second opacity.

    >>> OutlineNet(in_channels=1, num_classes=2)(torch.rand(4, 1, 192, 192)).shape
    torch.Size([4, 2, 192, 192])
    """

    def __init__(self, in_channels: int = 1, num_classes: int = 2, *, pretrained: bool = False) -> None:
        super().__init__()
        mobilenet: Any = timm_network(TRUNK, in_channels, 0, pretrained=pretrained)
        for layer in (mobilenet.blocks[2][0].dw_start, mobilenet.blocks[2][0].dw_mid):
            layer.conv = _in_float32(layer.conv)
        self.stages = nn.ModuleList([nn.Sequential(mobilenet.conv_stem, mobilenet.bn1), *mobilenet.blocks[:3]])
        half, quarter, eighth, sixteenth = TRUNK_WIDTHS
        # Whether haze is disease depends on the rest of the lung, and whether air is lung on the rest of the body.
        self.whole_slice = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), nn.Conv2d(sixteenth, 64, 1), nn.ReLU(inplace=True), nn.Conv2d(64, sixteenth, 1)
        )
        self.at_sixteenth = _convolution(sixteenth, eighth, 1)
        self.at_eighth = _convolution(eighth, quarter, 3)
        self.at_quarter = nn.Sequential(_convolution(quarter, quarter, 3), nn.Conv2d(quarter, 16, 1))
        self.from_half = nn.Conv2d(half, 16, 1, bias=False)
        # Each cell at half size gives the logits of its four pixels, which start alike.
        self.head = nn.Conv2d(16, 4 * num_classes, 3, padding=1)
        with torch.no_grad():
            self.head.weight.copy_(self.head.weight[::4].repeat_interleave(4, 0))
        nn.init.constant_(self.head.bias, FIRST_LOGIT)  # type: ignore[arg-type]

    def forward(self, image: Tensor) -> Tensor:
        half = self.stages[0](image)
        quarter = self.stages[1](half)
        eighth = self.stages[2](quarter)
        sixteenth = self.stages[3](eighth)
        maps = self.at_sixteenth(sixteenth + self.whole_slice(sixteenth))
        maps = self.at_eighth(eighth + _doubled(maps))
        maps = self.at_quarter(quarter + _doubled(maps))
        maps = functional.relu(self.from_half(half) + _doubled(maps))
        return functional.pixel_shuffle(self.head(maps), 2)
