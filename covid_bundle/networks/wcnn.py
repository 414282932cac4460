"""WCNN4: a small convolutional network that pools with the Haar wavelet."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Literal

from torch import Tensor, nn

from covid_bundle.errors import SettingError
from covid_bundle.networks.blocks import SqueezeExcitation

Pooling = Literal["approximation", "all_bands", "max"]
STAGE_CHANNELS = (32, 32, 64, 128, 256)
HIDDEN_FEATURES = 256


def haar_transform(x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """One level of the 2D Haar transform: the approximation, and the horizontal, vertical and diagonal details."""
    _, channels, rows, columns = x.shape
    # Unbinding a channels-last view keeps the gradient dense, where strided slices would each fill a whole map.
    upper, lower = x.permute(0, 2, 3, 1).reshape(-1, rows // 2, 2, columns // 2, 2, channels).unbind(2)
    low_left, low_right = ((upper + lower) / 2).unbind(3)
    high_left, high_right = ((upper - lower) / 2).unbind(3)
    return (
        (low_left + low_right).permute(0, 3, 1, 2),
        (high_left + high_right).permute(0, 3, 1, 2),
        (low_left - low_right).permute(0, 3, 1, 2),
        (high_left - high_right).permute(0, 3, 1, 2),
    )


class HaarApproximation(nn.Module):
    """The approximation band alone, which is a 2x2 sum over two."""

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.avg_pool2d(x, 2) * 2


class HaarAllBands(nn.Module):
    """The approximation plus the magnitude of each detail. Signed details would sum to plain subsampling."""

    def forward(self, x: Tensor) -> Tensor:
        approximation, horizontal, vertical, diagonal = haar_transform(x)
        return approximation + horizontal.abs() + vertical.abs() + diagonal.abs()


POOLINGS: dict[str, Callable[[], nn.Module]] = {
    "approximation": HaarApproximation,
    "all_bands": HaarAllBands,
    "max": lambda: nn.MaxPool2d(2),
}


class WCNN4(nn.Module):
    """WCNN4 at the size that its paper reports. ``kernel_size=5, pooled_stages=4`` is the form in its table."""

    def __init__(
        self,
        in_channels: int = 3,
        num_classes: int = 3,
        *,
        image_size: int = 256,
        kernel_size: int = 3,
        pooled_stages: int = 5,
        pooling: Pooling = "all_bands",
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        if pooling not in POOLINGS:
            raise SettingError(f"WCNN4 has no pooling {pooling!r}; choose from {', '.join(POOLINGS)}.")
        side, remainder = divmod(image_size, 2**pooled_stages)
        if remainder:
            raise SettingError(f"WCNN4 needs an image size that {2**pooled_stages} divides, not {image_size}.")
        self.stages = nn.Sequential()
        for index, channels in enumerate(STAGE_CHANNELS):
            before = STAGE_CHANNELS[index - 1] if index else in_channels
            pooled = index >= len(STAGE_CHANNELS) - pooled_stages
            layers: OrderedDict[str, nn.Module] = OrderedDict(
                conv=nn.Conv2d(before, channels, kernel_size, padding=kernel_size // 2),
                activation=nn.Mish(),
                pool=POOLINGS[pooling]() if pooled else nn.Identity(),
                norm=nn.BatchNorm2d(channels),
                dropout=nn.Dropout(dropout),
                attention=SqueezeExcitation(channels),
            )
            self.stages.append(nn.Sequential(layers))
        hidden = nn.Linear(STAGE_CHANNELS[-1] * side**2, HIDDEN_FEATURES)
        self.head = nn.Sequential(nn.Flatten(), hidden, nn.Mish(), nn.Linear(HIDDEN_FEATURES, num_classes))

    def forward_features(self, x: Tensor) -> Tensor:
        return self.stages(x)

    def forward_head(self, features: Tensor) -> Tensor:
        return self.head(features)

    def forward(self, x: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(x))
