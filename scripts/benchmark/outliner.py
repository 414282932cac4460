"""Time our outlining network beside lungmask's, each as its own package runs it.

    pip install --no-deps lungmask
    python -m scripts.benchmark.outliner

lungmask's network is untrained here, which costs the same as trained and needs no download.
"""

import runpy
import statistics
import timeit
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch

from covid_bundle.imaging.outlining.outliner import stored_outliner
from covid_bundle.threads import map_in_threads
from scripts.benchmark.timing import print_header, print_row

SLICES = 20  # lungmask's batch
LUNGMASK_SIZE = 256
R231 = {"n_classes": 3, "padding": True, "depth": 5, "up_mode": "upsample", "batch_norm": True, "residual": False}


def ms_a_slice(work: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=4)[1:]) / SLICES * 1000


def lungmask_network() -> torch.nn.Module:
    """From its file alone, since its package imports much that the network does not need."""
    package = find_spec("lungmask")
    if not (package and package.origin):
        raise SystemExit("Run pip install --no-deps lungmask first.")
    return runpy.run_path(str(Path(package.origin).with_name("resunet.py")))["UNet"](**R231).eval()


if __name__ == "__main__":
    outliner, theirs = stored_outliner(), lungmask_network()
    slices = np.random.default_rng(0).random((SLICES, 1, 1, outliner.size, outliner.size), np.float32)
    batch = torch.rand(SLICES, 1, LUNGMASK_SIZE, LUNGMASK_SIZE)
    print_header("Network alone", "Pixels a side", "ms a slice")
    print_row("Ours, in ONNX Runtime", outliner.size, ms_a_slice(lambda: map_in_threads(outliner.logits, slices)))
    with torch.inference_mode():
        print_row("lungmask's R231, untrained, in torch", LUNGMASK_SIZE, ms_a_slice(lambda: theirs(batch)))
