"""The forward pass of training, as fast as the device allows."""

from collections.abc import Callable
from typing import Any

import torch
from monai.inferers import Inferer
from torch import Tensor


class TrainingInferer(Inferer):
    """``mixed_precision`` uses bfloat16, which needs no loss scaling; None means wherever the device has it built in.

    ``compile`` takes a minute or so at the start, and on a GPU replays each step as a CUDA graph.
    """

    def __init__(self, *, device: str, mixed_precision: bool | None = None, compile: bool = False) -> None:
        self.device_type = torch.device(device).type
        self.mixed_precision = _has_bfloat16(self.device_type) if mixed_precision is None else mixed_precision
        self._forward = torch.compile(_forward, mode="reduce-overhead") if compile else _forward
        if self.device_type == "cuda":
            torch.backends.cudnn.benchmark = True  # every batch has the same shape

    def __call__(self, inputs: Tensor, network: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        # On a CPU, a 3D convolution's bfloat16 gradient can be NaN where the map is thinner than the kernel.
        is_safe = self.device_type != "cpu" or inputs.ndim < 5
        with torch.autocast(self.device_type, torch.bfloat16, enabled=self.mixed_precision and is_safe):
            return self._forward(network, inputs).float()


def _has_bfloat16(device_type: str) -> bool:
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _forward(network: Callable[..., Tensor], inputs: Tensor) -> Tensor:
    return network(inputs)
