"""COVID-ResNet and its ablations: ResNet18 with SE-Res blocks and multi-layer feature converge attention."""

from itertools import pairwise
from typing import Literal

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from covid_bundle.errors import SettingError
from covid_bundle.networks.blocks import CoordinateAttention, SqueezeExcitation
from covid_bundle.networks.imagenet import imagenet_weights

Block = Literal["plain", "res_a", "res_b", "res_c"]
BLOCKS: tuple[Block, ...] = ("plain", "res_a", "res_b", "res_c")
TAP_CHANNELS = (64, 64, 128, 256, 512)  # the stem's, then each stage's
TRUNK_WEIGHTS = "resnet18.tv_in1k"


class SEResBlock(nn.Module):
    """ResNet's basic block with no SE (plain), one (res_a), two (res_b), or two residual ones (res_c)."""

    def __init__(self, in_channels: int, channels: int, block: Block) -> None:
        super().__init__()
        stride = channels // in_channels
        residual = block == "res_c"
        self.conv1 = nn.Conv2d(in_channels, channels, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(channels)
        self.se1 = SqueezeExcitation(channels, residual=residual) if block in ("res_b", "res_c") else nn.Identity()
        self.conv2 = nn.Conv2d(channels, channels, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(channels)
        self.se2 = nn.Identity() if block == "plain" else SqueezeExcitation(channels, residual=residual)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            projection = nn.Conv2d(in_channels, channels, 1, stride, bias=False)
            self.downsample = nn.Sequential(projection, nn.BatchNorm2d(channels))

    def forward(self, x: Tensor) -> Tensor:
        y = self.se1(self.bn1(self.conv1(x)).relu_())
        y = self.se2(self.bn2(self.conv2(y)))
        return (y + self.downsample(x)).relu_()

    @torch.no_grad()
    def neutralize_attention(self) -> None:
        """Make the block compute what a plain one with its weights would, so that pretraining is not lost."""
        for norm, attention in ((self.bn1, self.se1), (self.bn2, self.se2)):
            if isinstance(attention, SqueezeExcitation):
                attention.excite.weight.zero_()
                attention.excite.bias.zero_()
                gain = 0.5 + attention.offset
                norm.weight.div_(gain)
                norm.bias.div_(gain)


class CovidResNet(nn.Module):
    """COVID-ResNet; ``block`` and ``mfca`` give the paper's eight ablations.

    >>> CovidResNet(in_channels=3, num_classes=2)(torch.rand(4, 3, 224, 224)).shape
    torch.Size([4, 2])
    """

    def __init__(
        self,
        in_channels: int = 3,
        num_classes: int = 2,
        *,
        block: Block = "res_c",
        mfca: bool = True,
        pretrained: bool = False,
    ) -> None:
        super().__init__()
        if block not in BLOCKS:
            raise SettingError(f"COVID-ResNet has no block {block!r}; choose from {', '.join(BLOCKS)}.")
        self.conv1 = nn.Conv2d(in_channels, TAP_CHANNELS[0], 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(TAP_CHANNELS[0])
        self.maxpool = nn.MaxPool2d(3, 2, 1)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(SEResBlock(before, channels, block), SEResBlock(channels, channels, block))
            for before, channels in pairwise(TAP_CHANNELS)
        )
        tapped = TAP_CHANNELS if mfca else TAP_CHANNELS[-1:]
        self.first_tap = len(TAP_CHANNELS) - len(tapped)
        self.attention = nn.ModuleList(CoordinateAttention(channels) if mfca else nn.Identity() for channels in tapped)
        self.classifier = nn.Linear(sum(tapped), num_classes)
        if pretrained:
            self._load_imagenet_trunk()

    def forward_features(self, x: Tensor) -> list[Tensor]:
        """The maps that the head pools, finest first."""
        stem = self.maxpool(self.bn1(self.conv1(x)).relu_())
        first = self.layer1(stem)
        second = self.layer2(first)
        third = self.layer3(second)
        maps = [stem, first, second, third, self.layer4(third)]
        return maps[self.first_tap :]

    def forward_head(self, maps: list[Tensor]) -> Tensor:
        pooled = []
        for index, attention in enumerate(self.attention):
            pooled.append(attention(maps[index]).mean((2, 3)))
        return self.classifier(torch.cat(pooled, dim=1))

    def forward(self, x: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(x))

    @torch.jit.unused
    def _load_imagenet_trunk(self) -> None:
        from timm.models import adapt_input_conv

        trunk = {key: value for key, value in load_file(imagenet_weights(TRUNK_WEIGHTS)).items() if "fc." not in key}
        trunk["conv1.weight"] = adapt_input_conv(self.conv1.in_channels, trunk["conv1.weight"])
        self.load_state_dict(self.state_dict() | trunk)
        for module in self.modules():
            if isinstance(module, SEResBlock):
                module.neutralize_attention()
