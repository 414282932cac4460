"""A stored model as a torch network. Only tensors and plain values are unpickled, so weights cannot run code."""

import pickle
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from covid_bundle.errors import ModelError
from covid_bundle.inference import ModelInfo
from covid_bundle.networks import SliceClassifier


def network_arguments(info: ModelInfo) -> dict[str, Any]:
    return {
        "name": info.network,
        "num_classes": len(info.classes),
        "image_size": info.preprocessing.image_size,
        "arguments": info.network_arguments,
    }


def build_network(info: ModelInfo) -> nn.Module:
    """The model's network, without its weights."""
    return SliceClassifier(**network_arguments(info))


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except (pickle.UnpicklingError, RuntimeError, EOFError, TypeError, LookupError, ValueError) as error:
        raise ModelError(f"{path} is damaged, or holds more than weights, and is not loaded.") from error


def load_weights(network: nn.Module, path: Path) -> nn.Module:
    return load_state(network, read_checkpoint(path), path)


def load_state(network: nn.Module, state: dict[str, Any], path: Path) -> nn.Module:
    """Load every weight or none: a partial match would give wrong scores without a word."""
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        raise ModelError(f"{path} holds the weights of another network than the one configured.") from error
    return network


def unwrapped(network: nn.Module) -> nn.Module:
    """This process's own copy of a network that several train."""
    return network.module if isinstance(network, DistributedDataParallel) else network


def place_network(network: nn.Module, device: torch.device | str) -> nn.Module:
    """Move to the device, in the memory layout in which convolutions are fastest."""
    return network.to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]
