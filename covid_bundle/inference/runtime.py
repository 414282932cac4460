"""Running an exported network with ONNX Runtime."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph, InvalidProtobuf

from covid_bundle.errors import ModelError
from covid_bundle.imaging.threads import CORES
from covid_bundle.inference.decision import softmax
from covid_bundle.inference.pooling import Probabilities

BATCH_SIZE = 8  # small enough to stay in a CPU's cache
GPU_BATCH_SIZE = 64
GPU_START_SECONDS = 2.0
CPU, GPU = "CPUExecutionProvider", "CUDAExecutionProvider"


class OnnxNetwork:
    """Maps (images, size, size) or (images, depth, size, size), grey, to (images, classes) probabilities.

    Starting a GPU takes longer than a CPU needs for a study. So it moves to one, if ONNX Runtime offers any, once the
    CPU has spent that long.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._open([CPU], BATCH_SIZE)
        self._class_count = self._session.get_outputs()[0].shape[1]
        self._seconds_until_gpu = GPU_START_SECONDS if GPU in onnxruntime.get_available_providers() else math.inf

    def __call__(self, images: NDArray[np.uint8]) -> Probabilities:
        if self._seconds_until_gpu <= 0:
            self._seconds_until_gpu = math.inf
            self._open([(GPU, {"use_tf32": 0}), CPU], GPU_BATCH_SIZE)  # TF32 would move probabilities by over 0.001
        started = time.perf_counter()
        logits = np.empty((len(images), self._class_count), np.float32)
        for start in range(0, len(images), self._batch_size):
            batch = slice(start, start + self._batch_size)
            logits[batch] = self._session.run(None, {"image": images[batch, None] / np.float32(255)})[0]
        self._seconds_until_gpu -= time.perf_counter() - started
        return softmax(logits)

    def _open(self, providers: list[Any], batch_size: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = CORES
        # Threads that spin between batches would take the cores from the next study's decoding.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(self._path, options, providers=providers)
        except (Fail, InvalidArgument, InvalidGraph, InvalidProtobuf) as error:
            raise ModelError(f"{self._path} is not a whole ONNX model.") from error
        self._batch_size = batch_size
