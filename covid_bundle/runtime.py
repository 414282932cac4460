"""Running an exported network with ONNX Runtime."""

import math
import time
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph, InvalidProtobuf

from covid_bundle.errors import ModelError
from covid_bundle.threads import CORES

BATCH_SIZE = 8  # small enough to stay in a CPU's cache
GPU_BATCH_SIZE = 64
GPU_START_SECONDS = 2.0
CPU, GPU = "CPUExecutionProvider", "CUDAExecutionProvider"


def open_session(path: Path, threads: int, providers: tuple[Any, ...] = (CPU,)) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Threads that spin between batches would take the cores from the next study's decoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(path, options, providers=list(providers))
    except (Fail, InvalidArgument, InvalidGraph, InvalidProtobuf) as error:
        raise ModelError(f"{path} is not a whole ONNX model.") from error


class OnnxNetwork:
    """Maps grey (images, size, size), or (images, depth, size, size), to the network's logits.

    Starting a GPU takes longer than a CPU needs for a study. So it moves to one, if ONNX Runtime offers any, once the
    CPU has spent that long.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._session, self._batch_size = open_session(path, CORES), BATCH_SIZE
        self._class_count = self._session.get_outputs()[0].shape[1]
        self._seconds_until_gpu = GPU_START_SECONDS if GPU in onnxruntime.get_available_providers() else math.inf

    def __call__(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        if not len(images):
            return np.empty((0, self._class_count), np.float32)
        if self._seconds_until_gpu <= 0:
            self._seconds_until_gpu = math.inf
            providers = (GPU, {"use_tf32": 0}), CPU  # TF32 would move probabilities by over 0.001
            self._session, self._batch_size = open_session(self._path, CORES, providers), GPU_BATCH_SIZE
        started = time.perf_counter()
        batches = np.split(images, range(self._batch_size, len(images), self._batch_size))
        logits = [self._session.run(None, {"image": batch[:, None] / np.float32(255)})[0] for batch in batches]
        self._seconds_until_gpu -= time.perf_counter() - started
        return np.concatenate(logits)


def stored_network(path: Path) -> OnnxNetwork:
    """Opened once in a process, for as long as the file stays the same."""
    return _stored_network(path, path.stat().st_ctime_ns)


@lru_cache(maxsize=6)
def _stored_network(path: Path, _changed: int) -> OnnxNetwork:
    return OnnxNetwork(path)
