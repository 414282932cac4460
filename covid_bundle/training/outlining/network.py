"""The network that an outlining run starts with."""

import torch
from torch import nn

from covid_bundle.errors import SettingError
from covid_bundle.networks.outline_net import STRIDE
from covid_bundle.networks.registry import OUTLINING_NETWORKS, create_network
from covid_bundle.settings import Settings


def outlining_network(settings: Settings) -> nn.Module:
    """It maps one channel to the logits of lung and opacity."""
    if settings.network_name not in OUTLINING_NETWORKS:
        raise SettingError(f"{settings.network_name} does not outline; choose from {', '.join(OUTLINING_NETWORKS)}.")
    if settings.image_size % STRIDE:
        raise SettingError(f"For outlining, image_size must be a multiple of {STRIDE}, not {settings.image_size}.")
    arguments = {"pretrained": settings.pretrained and not settings.starts_trained} | settings.network_arguments
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        return create_network(settings.network_name, in_channels=1, num_classes=2, **arguments)
