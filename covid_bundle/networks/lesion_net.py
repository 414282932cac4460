"""The shipped model's network: a small ImageNet trunk that scores every place of a slice, and pools the places."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from covid_bundle.errors import SettingError
from covid_bundle.networks.comparison import timm_network

TRUNKS = {"small": "mobilenetv3_small_100.lamb_in1k", "large": "mobilenetv3_large_100.ra_in1k"}
LEVELS = (2, 3)  # the trunk's maps at an eighth and a sixteenth of the image's size
WIDTH = 48


class LesionNet(nn.Module):
    """MobileNetV3 without its last stage, whose cells are larger than a lesion and which holds most of its weights.

    A slice's logit is a soft maximum over its places. Under the usual mean, a small lesion would count for little, and
    the look of the whole slice, which is its scanner's, for much.

    >>> LesionNet(in_channels=3, num_classes=3)(torch.rand(4, 3, 128, 128)).shape
    torch.Size([4, 3])
    """

    def __init__(
        self,
        in_channels: int = 3,
        num_classes: int = 2,
        *,
        trunk: str = "large",
        pretrained: bool = False,
    ) -> None:
        super().__init__()
        if trunk not in TRUNKS:
            raise SettingError(f"lesion_net has no trunk {trunk!r}; choose from {', '.join(TRUNKS)}.")
        mobilenet: Any = timm_network(TRUNKS[trunk], in_channels, 0, pretrained=pretrained)
        fine, coarse = (mobilenet.feature_info[level]["num_chs"] for level in LEVELS)
        self.fine_stage = mobilenet.stage_ends[LEVELS[0]] - 1
        mobilenet.prune_intermediate_layers(list(LEVELS), prune_head=True)
        self.trunk = mobilenet
        self.from_fine = nn.Conv2d(fine, WIDTH, 1, bias=False)
        self.from_coarse = nn.Conv2d(coarse, WIDTH, 1, bias=False)
        self.mix = nn.Sequential(
            nn.BatchNorm2d(WIDTH),
            nn.ReLU(inplace=True),
            nn.Conv2d(WIDTH, WIDTH, 3, padding=1, bias=False),
            nn.BatchNorm2d(WIDTH),
            nn.ReLU(inplace=True),
        )
        self.classifier = nn.Conv2d(WIDTH, num_classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.forward_places(x).logsumexp((2, 3))

    def forward_places(self, x: Tensor) -> Tensor:
        """(batch, classes, rows / 8, columns / 8) logits, from which heat maps are drawn."""
        # Stage by stage, since TorchScript cannot compile timm's forward_intermediates.
        fine = coarse = self.trunk.bn1(self.trunk.conv_stem(x))
        for index, stage in enumerate(self.trunk.blocks):
            coarse = stage(coarse)
            if index == self.fine_stage:
                fine = coarse
        context = functional.interpolate(self.from_coarse(coarse), fine.shape[2:], mode="bilinear")
        return self.classifier(self.mix(self.from_fine(fine) + context))
