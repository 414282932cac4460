"""Every network by name."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from torch import nn

from covid_bundle.errors import SettingError
from covid_bundle.networks.comparison import TIMM_NAMES, googlenet, timm_network
from covid_bundle.networks.covid_resnet import CovidResNet
from covid_bundle.networks.lesion_net import LesionNet
from covid_bundle.networks.separable_vgg import SVDNet, SVRNet
from covid_bundle.networks.wcnn import WCNN4

NETWORKS: dict[str, Callable[..., nn.Module]] = {
    "covid_resnet": CovidResNet,
    "wcnn4": WCNN4,
    "svrnet": SVRNet,
    "svdnet": SVDNet,
    "lesion_net": LesionNet,
    "googlenet": googlenet,
    # The paper's SE-ResNet18 is its third ablation, and in that form it can start from ResNet18's weights.
    "se_resnet18": partial(CovidResNet, block="res_a", mfca=False),
    **{name: partial(timm_network, timm_name) for name, timm_name in TIMM_NAMES.items()},
}


def accepts(name: str, argument: str) -> bool:
    """Whether the named network has such an argument, such as ``pretrained``."""
    if name not in NETWORKS:
        raise SettingError(f"There is no network {name!r}; choose from {', '.join(sorted(NETWORKS))}.")
    return argument in inspect.signature(NETWORKS[name]).parameters


def create_network(name: str, in_channels: int = 3, num_classes: int = 2, **arguments: Any) -> nn.Module:
    """Build a network that returns logits.

    >>> network = create_network("covid_resnet", in_channels=3, num_classes=2, block="res_a")
    """
    arguments |= {"in_channels": in_channels, "num_classes": num_classes}
    if unknown := [argument for argument in arguments if not accepts(name, argument)]:
        raise SettingError(f"The network {name} has no argument {unknown[0]!r}.")
    return NETWORKS[name](**arguments)
