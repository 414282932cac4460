"""The one rule by which slices become a study: the mean of its most abnormal slices."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from covid_bundle.classes import Classes

Probabilities = NDArray[np.float64]


@dataclass(frozen=True)
class Pooling:
    """``slices`` are (slices, classes) probabilities."""

    classes: Classes
    top_fraction: float

    def informative(self, slices: Probabilities) -> NDArray[np.bool_]:
        """False for the slices that the network calls NiCT."""
        if self.classes.uninformative is None:
            return np.ones(len(slices), bool)
        return slices.argmax(1) != self.classes.index(self.classes.uninformative)

    def ranked(self, slices: Probabilities) -> NDArray[np.intp]:
        """The indices of the informative slices, the most abnormal first."""
        candidates = np.flatnonzero(self.informative(slices))
        findings = self._findings(slices[candidates])
        if self.classes.normal is None:
            return candidates[np.argsort(-findings[:, self.classes.index(self.classes.positive)], kind="stable")]
        return candidates[np.argsort(findings[:, self.classes.index(self.classes.normal)], kind="stable")]

    def key_slices(self, slices: Probabilities) -> NDArray[np.intp]:
        """Those of the ranked slices that decide the study."""
        return self.top(self.ranked(slices))

    def top(self, ranked: NDArray[np.intp]) -> NDArray[np.intp]:
        return ranked[: math.ceil(round(self.top_fraction * len(ranked), 6))]

    def __call__(self, slices: Probabilities) -> Probabilities | None:
        """The study's probabilities, or None if no slice is informative."""
        key = self.key_slices(slices)
        return self._findings(slices[key]).mean(0) if len(key) else None

    def _findings(self, slices: Probabilities) -> Probabilities:
        """The probabilities given that each slice does show lung."""
        if self.classes.uninformative is None:
            return slices
        findings = slices * [name != self.classes.uninformative for name in self.classes.names]
        return findings / findings.sum(1, keepdims=True)
