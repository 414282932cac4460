"""A network as TorchScript and as ONNX."""

import io
import json
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.data import save_net_with_metadata
from torch import nn

from covid_bundle.errors import ModelError
from covid_bundle.inference.decision import softmax
from covid_bundle.networks import SliceClassifier
from covid_bundle.runtime import OnnxNetwork

TOLERANCE = 1e-3  # of a probability


def write_traced(
    network: nn.Module, shape: tuple[int, ...], torchscript: Path, onnx: Path, metadata: dict[str, Any]
) -> None:
    """Write both, then check that each gives the network's own probabilities, at another batch size.

    ``shape`` is that of one input, without its channel.
    """
    network.eval()
    example = torch.rand(2, 1, *shape)
    with warnings.catch_warnings(), torch.no_grad():
        # torch deprecates tracing, but MONAI's tools load TorchScript, and its successor takes many times as long.
        warnings.simplefilter("ignore")
        traced = torch.jit.trace(network, example, check_trace=False)
        save_net_with_metadata(traced, str(torchscript), include_config_vals=False, meta_values=metadata)
        replace_metadata(torchscript, metadata)
        write_onnx(network, example, onnx)
        images = _test_images(shape)
        batch = torch.from_numpy(images)[:, None] / 255
        expected = softmax(network(batch).numpy())
        outputs = {
            "TorchScript": softmax(torch.jit.load(torchscript)(batch).numpy()),
            "ONNX": softmax(OnnxNetwork(onnx)(images)),
        }
    for name, output in outputs.items():
        if not np.allclose(output, expected, rtol=0, atol=TOLERANCE):
            raise ModelError(f"The {name} form of the model does not give the same scores as its weights.")


def write_places(network: nn.Module, shape: tuple[int, ...], onnx: Path) -> None:
    """For a network that scores each place of a slice, write those scores' ONNX, from which heat maps are drawn."""
    if isinstance(network, SliceClassifier) and hasattr(network.network, "forward_places"):
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            write_onnx(_Places(network).eval(), torch.rand(2, 1, *shape), onnx)


class _Places(nn.Module):
    def __init__(self, classifier: Any) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.classifier.network.forward_places(self.classifier.standardized(image))


def write_onnx(network: nn.Module, example: torch.Tensor, path: Path) -> None:
    names: dict[str, Any] = {"input_names": ["image"], "output_names": ["pred"]}
    torch.onnx.export(
        network, (example,), path, **names, dynamic_axes={"image": {0: "batch"}, "pred": {0: "batch"}}, dynamo=False
    )


def replace_metadata(torchscript: Path, metadata: dict[str, Any]) -> None:
    """Source paths go too: tracing notes the file and line of each step, and with them a user's folders."""
    with zipfile.ZipFile(io.BytesIO(torchscript.read_bytes())) as old, zipfile.ZipFile(torchscript, "w") as new:
        for name in old.namelist():
            if not name.endswith(".debug_pkl"):
                new.writestr(name, json.dumps(metadata) if name.endswith("/extra/metadata.json") else old.read(name))


def _test_images(shape: tuple[int, ...]) -> np.ndarray[Any, np.dtype[np.uint8]]:
    """Three smooth patterns. Noise would drive a trained network to certainty, where any two forms agree."""
    *_, rows, columns = np.indices(shape) / shape[-1]
    return np.array([127 + 100 * np.sin(waves * rows) * np.cos(waves * columns) for waves in (3, 7, 13)], np.uint8)
