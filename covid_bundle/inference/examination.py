"""A study on its way to a result: prepared, scored, concluded."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from covid_bundle.errors import StudyError
from covid_bundle.imaging import Scan, Slices, prepare
from covid_bundle.imaging.preprocessing import Modality
from covid_bundle.inference.model import ModelInfo
from covid_bundle.inference.pooling import Probabilities
from covid_bundle.inference.result import Result, abstain, conclude


@dataclass(frozen=True)
class PreparedStudy:
    """``outcome`` is the study's slices, or why it has none."""

    scan: Scan
    outcome: Slices | StudyError

    @classmethod
    def of(cls, scan: Scan, info: ModelInfo, modality: Modality | None = None) -> "PreparedStudy":
        try:
            return cls(scan, prepare(scan, info.preprocessing, modality))
        except StudyError as error:
            return cls(scan, error)

    @property
    def images(self) -> NDArray[np.uint8]:
        return self.outcome.images if isinstance(self.outcome, Slices) else np.empty((0, 0, 0), np.uint8)

    def conclude(self, info: ModelInfo, scores: Probabilities, pooled: Probabilities | None) -> "Examination":
        if isinstance(self.outcome, StudyError):
            return Examination(self.scan, info, abstain(self.scan, self.outcome, info), None, scores)
        result = conclude(self.scan, self.outcome, scores, pooled, info)
        return Examination(self.scan, info, result, self.outcome if result.status == "ok" else None, scores)


@dataclass(frozen=True)
class Examination:
    """A result with what a report needs: the ``slices``, if it has a score, and the network's ``scores`` for them."""

    scan: Scan
    info: ModelInfo
    result: Result
    slices: Slices | None
    scores: Probabilities
