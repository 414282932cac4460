"""Muon (Jordan et al. 2024) for convolutions. torch has it only for two-dimensional weights."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn, optim

MIN_CHANNELS = 16  # a first, last or depthwise layer is too narrow a matrix to gain from it
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
NEWTON_SCHULZ_STEPS = 5
ADAMW_STEP_SIZE = 0.2  # the usual root mean square of its update; matching it lets both share a rate (Liu et al. 2025)


class Muon(optim.AdamW):
    """Steps each wide layer along its momentum with all singular values made alike, and the rest as AdamW does."""

    def __init__(self, params: Iterable[nn.Parameter], **adamw: Any) -> None:
        super().__init__(params, **adamw)
        # A hook, since torch wraps each class's own step, and would then run a user's hooks twice.
        self.register_step_pre_hook(lambda *_: self._step_wide_layers())

    @torch.no_grad()
    def _step_wide_layers(self) -> None:
        for group in self.param_groups:
            rate, beta = group["lr"], group["betas"][0]
            for weight in group["params"]:
                if weight.grad is None or weight.ndim < 2 or min(weight.shape[:2]) < MIN_CHANNELS:
                    continue
                state = self.state[weight]
                if not state:  # AdamW expects a step in any state that it loads
                    state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
                state["momentum"].lerp_(weight.grad, 1 - beta)
                update = orthogonalize(weight.grad.lerp(state["momentum"], beta).flatten(1))
                weight.mul_(1 - rate * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=rate * ADAMW_STEP_SIZE * max(update.shape) ** 0.5)
                weight.grad = None  # so that AdamW passes it by


def orthogonalize(matrix: Tensor) -> Tensor:
    """The matrix with the same singular vectors, and singular values of about 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
