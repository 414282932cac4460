"""Every network by name."""

import inspect
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from typing import Any

import timm
from torch import nn

from covid_bundle.errors import SettingError, first_line
from covid_bundle.networks.comparison import TIMM_NAMES, densenet121_3d, googlenet, timm_network
from covid_bundle.networks.covid_resnet import CovidResNet
from covid_bundle.networks.lesion_net import LesionNet
from covid_bundle.networks.outline_net import OutlineNet
from covid_bundle.networks.separable_vgg import SVDNet, SVRNet
from covid_bundle.networks.wcnn import WCNN4

Builder = Callable[..., nn.Module]

NETWORKS: dict[str, Builder] = {
    "covid_resnet": CovidResNet,
    "wcnn4": WCNN4,
    "svrnet": SVRNet,
    "svdnet": SVDNet,
    "lesion_net": LesionNet,
    "outline_net": OutlineNet,
    "googlenet": googlenet,
    "densenet121_3d": densenet121_3d,
    # The paper's SE-ResNet18 is its third ablation, and in that form it can start from ResNet18's weights.
    "se_resnet18": partial(CovidResNet, block="res_a", mfca=False),
    **{name: partial(timm_network, timm_name) for name, timm_name in TIMM_NAMES.items()},
}
VOLUME_NETWORKS = ("densenet121_3d",)
OUTLINING_NETWORKS = ("outline_net",)  # they give logits for each pixel


def accepts(name: str, argument: str) -> bool:
    """Whether the named network has such an argument, such as ``pretrained``."""
    return argument in inspect.signature(_builder(name)).parameters


def create_network(name: str, in_channels: int = 3, num_classes: int = 2, **arguments: Any) -> nn.Module:
    """Build a network that returns logits: one of NETWORKS, or any of timm's.

    >>> network = create_network("covid_resnet", in_channels=3, num_classes=2, block="res_a")
    """
    try:
        return _builder(name)(in_channels=in_channels, num_classes=num_classes, **arguments)
    except (TypeError, AssertionError) as error:
        raise SettingError(f"The network {name} cannot be built with {arguments}: {first_line(error)}.") from error


def _builder(name: str) -> Builder:
    if name in NETWORKS:
        return NETWORKS[name]
    if timm.is_model(name) and ("." not in name or name in timm.list_models(pretrained=True)):
        return partial(timm_network, name)
    (nearest,) = get_close_matches(name, [*NETWORKS, *timm.list_models()], n=1, cutoff=0)
    raise SettingError(f"There is no network {name!r}, here or in timm; the nearest is {nearest!r}.")
