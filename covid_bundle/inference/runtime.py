"""Running an exported network with ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph, InvalidProtobuf

from covid_bundle.errors import ModelError
from covid_bundle.imaging.threads import CORES
from covid_bundle.inference.decision import softmax
from covid_bundle.inference.pooling import Probabilities

BATCH_SIZE = 8  # small enough to stay in a CPU's cache


class OnnxNetwork:
    """Maps (slices, size, size) grey images to (slices, classes) probabilities."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = CORES
        # Threads that spin between batches would take the cores from the next study's decoding.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except (Fail, InvalidArgument, InvalidGraph, InvalidProtobuf) as error:
            raise ModelError(f"{path} is not a whole ONNX model.") from error
        self._class_count = self._session.get_outputs()[0].shape[1]

    def __call__(self, images: NDArray[np.uint8]) -> Probabilities:
        logits = np.empty((len(images), self._class_count), np.float32)
        for start in range(0, len(images), BATCH_SIZE):
            batch = images[start : start + BATCH_SIZE, None] / np.float32(255)
            logits[start : start + BATCH_SIZE] = self._session.run(None, {"image": batch})[0]
        return softmax(logits)
