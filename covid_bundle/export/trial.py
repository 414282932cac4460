"""Trying a network before it is trained, so that what cannot work costs seconds and not a run."""

import copy
import tempfile
from pathlib import Path

import torch
from torch import Tensor, nn

from covid_bundle.errors import SettingError, first_line
from covid_bundle.export.tracing import write_traced
from covid_bundle.settings import Preprocessing


def try_network(network: nn.Module, preprocessing: Preprocessing, class_count: int, *, exported: bool) -> None:
    """Raises SettingError unless it maps images to logits and, if that is asked, can be ``exported``."""
    trial = copy.deepcopy(network).cpu()
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        images = torch.rand(2, 1, *preprocessing.input_shape)
        for training in (True, False):
            logits = _forward(trial.train(training), images)
            if not isinstance(logits, Tensor) or logits.shape != (len(images), class_count):
                found = tuple(logits.shape) if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
                raise SettingError(
                    f"For 2 images the network gives {found}; it must give logits of (2, {class_count}), one a class."
                )
        if exported:
            _export(trial, preprocessing.input_shape)


def _forward(network: nn.Module, images: Tensor) -> object:
    try:
        return network(images)
    except Exception as error:  # a user's network may raise anything
        is_3d = any(isinstance(layer, nn.Conv3d) for layer in network.modules())
        if is_3d != (images.ndim == 5):
            remedy = "a 3D network needs volume_depth" if is_3d else "volume_depth is for 3D networks"
        else:
            remedy = "it needs one input channel, or another image_size or volume_depth"
        shape = ", ".join(map(str, images.shape[1:]))
        raise SettingError(f"The network cannot take (batch, {shape}): {remedy}. ({first_line(error)}.)") from error


def _export(network: nn.Module, shape: tuple[int, ...]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        try:
            write_traced(network, shape, Path(folder, "model.ts"), Path(folder, "model.onnx"), {})
        except Exception as error:
            raise SettingError(f"The network could be trained but not exported: {first_line(error)}.") from error
