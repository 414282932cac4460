"""Running an exported network with ONNX Runtime."""

import math
import sys
import time
from contextlib import redirect_stdout
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph, InvalidProtobuf

from covid_bundle.errors import ModelError
from covid_bundle.threads import map_in_threads

GPU_BATCH_SIZE = 64
GPU_START_SECONDS = 2.0
CPU, GPU = "CPUExecutionProvider", "CUDAExecutionProvider"


def open_session(path: Path, providers: tuple[Any, ...] = (CPU,)) -> onnxruntime.InferenceSession:
    """It runs on its caller's thread alone, since callers share their images among the cores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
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
        self._session, self._on_gpu = open_session(path), False
        self._class_count = self._session.get_outputs()[0].shape[1]
        self._seconds_until_gpu = GPU_START_SECONDS if GPU in onnxruntime.get_available_providers() else math.inf

    def __call__(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        if not len(images):
            return np.empty((0, self._class_count), np.float32)
        if self._seconds_until_gpu <= 0:
            self._seconds_until_gpu = math.inf
            with redirect_stdout(sys.stderr):  # it prints its failures, which would spoil --json
                onnxruntime.preload_dlls()  # pip's CUDA libraries are on no search path
            providers = (GPU, {"use_tf32": 0}), CPU  # TF32 would move probabilities by over 0.001
            self._session, self._on_gpu = open_session(self._path, providers), True
        started = time.perf_counter()
        if self._on_gpu:
            logits = list(map(self._run, np.split(images, range(GPU_BATCH_SIZE, len(images), GPU_BATCH_SIZE))))
        else:  # an image at a time stays in its core's cache, which is faster than batches that the cores share
            logits = map_in_threads(self._run, images[:, None])
        self._seconds_until_gpu -= time.perf_counter() - started
        return np.concatenate(logits)

    def _run(self, batch: NDArray[np.uint8]) -> NDArray[np.float32]:
        return self._session.run(None, {"image": batch[:, None] / np.float32(255)})[0]


def stored_network(path: Path) -> OnnxNetwork:
    """Opened once in a process, for as long as the file stays the same."""
    return _stored_network(path, path.stat().st_ctime_ns)


@lru_cache(maxsize=6)
def _stored_network(path: Path, _changed: int) -> OnnxNetwork:
    return OnnxNetwork(path)
