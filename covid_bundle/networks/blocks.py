"""Layers that the network families share. Every map is (batch, channels, rows, columns)."""

import torch
from torch import Tensor, nn

SE_REDUCTION = 16


class SqueezeExcitation(nn.Module):
    """Channel attention (Hu et al. 2018). With ``residual`` it returns ``x + SE(x)``."""

    def __init__(self, channels: int, *, residual: bool = False) -> None:
        super().__init__()
        self.squeeze = nn.Linear(channels, channels // SE_REDUCTION)
        self.excite = nn.Linear(channels // SE_REDUCTION, channels)
        self.offset = float(residual)

    def forward(self, x: Tensor) -> Tensor:
        gate = self.excite(self.squeeze(x.mean((2, 3))).relu()).sigmoid()
        # Adding to the gate gives x + x * gate in one pass over the map instead of two.
        return x * (gate + self.offset)[:, :, None, None]


class CoordinateAttention(nn.Module):
    """Attention along rows and along columns (Hou et al. 2021)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        width = max(8, channels // 32)
        self.mix = nn.Sequential(nn.Conv2d(channels, width, 1), nn.BatchNorm2d(width), nn.Hardswish())
        self.row_gate = nn.Conv2d(width, channels, 1)
        self.column_gate = nn.Conv2d(width, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        rows = x.shape[2]
        profiles = self.mix(torch.cat([x.mean(3), x.mean(2)], dim=2).unsqueeze(3))
        by_row = self.row_gate(profiles[:, :, :rows]).sigmoid()
        by_column = self.column_gate(profiles[:, :, rows:]).sigmoid().transpose(2, 3)
        return x * by_row * by_column


class SeparableConv(nn.Sequential):
    """A 3x3 depthwise convolution, a pointwise one, and batch norm."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(
            nn.Conv2d(in_channels, in_channels, 3, padding=1, groups=in_channels, bias=False),
            nn.Conv2d(in_channels, out_channels, 1, bias=False),
            nn.BatchNorm2d(out_channels),
        )
