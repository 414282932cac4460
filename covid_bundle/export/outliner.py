"""The outlining network as a bundle holds it."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import nn

from covid_bundle import formats
from covid_bundle.errors import ModelError
from covid_bundle.export.tracing import write_onnx
from covid_bundle.imaging.outlining.framing import network_input
from covid_bundle.imaging.outlining.outliner import Outliner
from covid_bundle.output import write_lines

TOLERANCE = 1e-3  # of a probability


def write_outliner(network: nn.Module, size: int, fingerprints: Iterable[str], root: Path) -> None:
    """Write the outliner's files under ``root``, and check that the ONNX gives the network's own probabilities.

    Args:
        network: with its weights, on the CPU.
        size: of its input, in pixels.
        fingerprints: of the studies that it was trained on.
    """
    write_lines(root / formats.OUTLINER_FINGERPRINTS, fingerprints)
    torch.save(network.eval().state_dict(), root / formats.OUTLINER_WEIGHTS)
    rows, columns = np.indices((size, size), np.float32) / size
    image = torch.from_numpy(network_input(600 * np.sin(7 * rows) * np.cos(7 * columns) - 400))[None, None]
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # torch deprecates tracing
        write_onnx(network, image.repeat(2, 1, 1, 1), root / formats.OUTLINER_ONNX)
        exported = torch.from_numpy(Outliner(root / formats.OUTLINER_ONNX).logits(image.numpy()))
        if not torch.allclose(exported.sigmoid(), network(image).sigmoid(), rtol=0, atol=TOLERANCE):
            raise ModelError("The ONNX form of the outliner does not give the same outlines as its weights.")
