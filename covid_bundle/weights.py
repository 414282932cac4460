"""A stored model as a torch network. Only tensors and plain values are unpickled, so weights cannot run code."""

import copy
import hashlib
import pickle
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from covid_bundle.errors import ModelError, SettingError
from covid_bundle.formats import TORCHSCRIPT, WEIGHTS
from covid_bundle.inference.model import Model, ModelInfo, ModelLike, load_model
from covid_bundle.networks import SliceClassifier


def load_network(model: ModelLike = None) -> nn.Module:
    """The trained network of a run, a bundle or the shipped model, on the CPU and ready to score.

    It maps (batch, 1, size, size) in [0, 1] to logits. Unless it is a user's own, its attribute ``network`` is what
    ``create_network`` gives.
    """
    model = load_model(model)
    return load_weights(network_of(model), model.file(WEIGHTS)).eval()


def network_of(model: Model) -> nn.Module:
    """What the model's weights fit. A user's own network comes from its TorchScript, so her code is not needed."""
    if model.info.own_network is None:
        return build_network(model.info)
    with warnings.catch_warnings(action="ignore"):  # torch deprecates TorchScript
        try:
            return torch.jit.load(model.file(TORCHSCRIPT), map_location="cpu")
        except (RuntimeError, ValueError) as error:
            raise ModelError(f"{model.file(TORCHSCRIPT)} is not a whole TorchScript model.") from error


def network_arguments(info: ModelInfo) -> dict[str, Any]:
    return {
        "name": info.network,
        "num_classes": len(info.classes),
        "image_size": info.preprocessing.image_size,
        "arguments": info.network_arguments,
    }


def build_network(info: ModelInfo) -> nn.Module:
    """A registered network, without its weights."""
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
    if not isinstance(network, nn.Module):
        raise SettingError(f"network_def must be a torch.nn.Module, not {type(network).__name__}.")
    if torch.device(device).type == "cuda":
        torch.backends.cudnn.allow_tf32 = False  # it would move a probability by up to 0.002 from the exported model's
    if any(tensor.ndim == 5 for tensor in network.state_dict().values()):  # that layout is for 2D
        return network.to(device)
    return network.to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def plain_copy(network: nn.Module) -> nn.Module:
    """On the CPU, with its weights in the usual order."""
    return copy.deepcopy(network).to(device="cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]


def weights_id(network: nn.Module) -> str:
    """The start of the weights' SHA-256."""
    digest = hashlib.sha256()
    for tensor in network.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()[:12]


def joint_id(own_id: str, other: str) -> str:
    """That of a model whose results also depend on something else: an outliner, or a calibration."""
    return hashlib.sha256(f"{own_id} {other}".encode()).hexdigest()[: len(own_id)]
