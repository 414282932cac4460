"""How much opacity a study has and how it lies, in a few numbers that do not depend on its size."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from covid_bundle.imaging.outlining.lungs import CONSOLIDATION_HU
from covid_bundle.imaging.outlining.outline import NOT_LUNG, OPACITY, Outline

STEP = 2  # every second row and column is enough for a share


@dataclass(frozen=True)
class OpacityPattern:
    """Shares are of all opacity, and are 0 where there is none.

    Attributes:
        opacity_percent: of the lungs' volume.
        lesser_side_share: in the lung that has less: 0 if one lung has it all, and 0.5 if both have alike.
        dense_share: that is consolidation.
        slice_shares: in each of the slices that the classifier scores.
    """

    opacity_percent: float
    lesser_side_share: float
    dense_share: float
    slice_shares: Sequence[float]

    @classmethod
    def of(cls, outline: Outline, kept: NDArray[np.bool_]) -> "OpacityPattern":
        """``kept`` says, for each of the outline's slices, whether the classifier scores it."""
        labels = np.ascontiguousarray(outline.labels[:, ::STEP, ::STEP])
        slices, rows, columns = np.unravel_index(np.flatnonzero(labels == OPACITY), labels.shape)
        if not len(slices):
            return cls(0.0, 0.0, 0.0, [0.0] * int(kept.sum()))
        with_lung = np.flatnonzero(labels.max(0).max(0) > NOT_LUNG)
        right_share = float(np.mean(columns < (with_lung[0] + with_lung[-1]) / 2))
        return cls(
            opacity_percent=100 * len(slices) / int(np.count_nonzero(labels)),
            lesser_side_share=min(right_share, 1 - right_share),
            dense_share=float(np.mean(outline.hu[slices, STEP * rows, STEP * columns] >= CONSOLIDATION_HU)),
            slice_shares=(np.bincount(slices, minlength=len(labels))[kept] / len(slices)).tolist(),
        )
