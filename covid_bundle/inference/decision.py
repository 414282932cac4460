"""From a score to a label: calibration, then the threshold."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from covid_bundle.inference.pooling import Probabilities

SMALLEST_PROBABILITY = 1e-7  # float32 resolves nothing finer beside 1


def softmax(logits: NDArray[np.floating]) -> Probabilities:
    weights = np.exp(logits - logits.max(-1, keepdims=True), dtype=np.float64)
    return weights / weights.sum(-1, keepdims=True)


@dataclass(frozen=True)
class Decision:
    """Calibration is ``softmax(scale * log(p) + bias)``: Platt scaling, for any number of classes.

    A class with a bias of None, such as NiCT, is never a study's result. With a threshold of None, the result is
    the likeliest class. With ``against_rest``, only the class of that index is calibrated, as the second of two, and
    the others share what is left as they did before.
    """

    threshold: float | None = 0.5
    scale: float = 1.0
    bias: tuple[float | None, ...] = ()
    against_rest: int | None = None

    @property
    def calibrated(self) -> bool:
        return bool(self.bias)

    def calibrate(self, probabilities: Probabilities) -> Probabilities:
        if not self.calibrated:
            return probabilities
        if self.against_rest is not None:
            return self._against_rest(probabilities, self.against_rest)
        bias = [-np.inf if value is None else value for value in self.bias]
        return softmax(self.scale * np.log(np.maximum(probabilities, SMALLEST_PROBABILITY)) + bias)

    def _against_rest(self, probabilities: Probabilities, index: int) -> Probabilities:
        rest = np.maximum(np.delete(probabilities, index, -1), np.finfo(float).tiny)
        pair = np.stack([rest.sum(-1), probabilities[..., index]], -1)
        calibrated = replace(self, against_rest=None).calibrate(pair)
        return np.insert(rest / pair[..., :1] * calibrated[..., :1], index, calibrated[..., 1], -1)

    def threshold_for(self, calibrated: Probabilities, positive: int) -> float:
        """What the positive class's probability must reach: without a fixed threshold, that of its likeliest rival."""
        return float(np.delete(calibrated, positive).max()) if self.threshold is None else self.threshold

    def choose(self, calibrated: Probabilities, positive: int) -> int:
        """The positive class if its probability reaches the threshold, and otherwise the likeliest other one."""
        if calibrated[positive] >= self.threshold_for(calibrated, positive):
            return positive
        return int(np.where(np.arange(len(calibrated)) == positive, -1, calibrated).argmax())
