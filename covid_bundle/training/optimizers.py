"""The papers' optimizers and Muon, each with or without gradient centralization."""

from typing import Any

import torch
from torch import nn, optim

from covid_bundle.settings import OptimizerName, Settings
from covid_bundle.training.muon import Muon


def create_optimizer(
    *,
    network: nn.Module,
    optimizer_name: OptimizerName,
    learning_rate: float,
    weight_decay: float = Settings.weight_decay,
    momentum: float = Settings.momentum,
    epsilon: float = Settings.epsilon,
    gradient_centralization: bool = Settings.gradient_centralization,
) -> optim.Optimizer:
    """For the Adam family, ``momentum`` is the first beta."""
    shared: dict[str, Any] = {"params": network.parameters(), "lr": learning_rate, "weight_decay": weight_decay}
    adaptive: dict[str, Any] = shared | {"betas": (momentum, 0.999), "eps": epsilon}
    optimizer = {
        "sgd": lambda: optim.SGD(**shared, momentum=momentum, fused=True),
        "adam": lambda: optim.Adam(**adaptive, fused=True),
        "adamw": lambda: optim.AdamW(**adaptive, fused=True),
        "muon": lambda: Muon(**adaptive, fused=True),
        "nadam": lambda: optim.NAdam(**adaptive),
        "radam": lambda: optim.RAdam(**adaptive),
    }[optimizer_name]()
    if gradient_centralization:
        optimizer.register_step_pre_hook(_centralize_gradients)
    return optimizer


@torch.no_grad()
def _centralize_gradients(optimizer: optim.Optimizer, *_: object) -> None:
    """Give the gradient of each filter, and of each row of a linear layer, a mean of zero (Yong et al. 2020)."""
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            if parameter.grad is not None and parameter.ndim > 1:
                parameter.grad -= parameter.grad.mean(tuple(range(1, parameter.ndim)), keepdim=True)
