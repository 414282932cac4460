"""How much opacity a study has and how it lies, in a few numbers that do not depend on its size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from covid_bundle.imaging.outlining.lungs import CONSOLIDATION_HU
from covid_bundle.imaging.outlining.outline import AERATED, NOT_LUNG, OPACITY, Outline

STEP = 2  # every second row and column is enough for a share
WHOLE_VOLUME_TO_WIDTH_CUBED = 0.16  # whole lungs hold at least about this much, in a child as in an adult


@dataclass(frozen=True)
class OpacityPattern:
    """A share of the opacity is 0 where there is none.

    Attributes:
        opacity_percent: of the volume of the lung that is shown.
        shown_share: about how much of the lungs that is, up to 1, going by their width.
        aerated_hu: the mean of the lung that is not opaque. It is higher after a shallow breath.
        lesser_side_share: of the opacity, in the lung that has less: 0 if one has it all, and 0.5 if both have alike.
        dense_share: of the opacity, that is consolidation.
        slice_shares: of the opacity, in each of the slices that the classifier scores.
    """

    opacity_percent: float
    shown_share: float
    aerated_hu: float
    lesser_side_share: float
    dense_share: float
    slice_shares: Sequence[float]

    @classmethod
    def of(cls, outline: Outline, kept: NDArray[np.bool_]) -> "OpacityPattern":
        """The outline must have some lung. ``kept`` says, for each of its slices, whether the classifier scores it."""
        labels, hu = np.ascontiguousarray(outline.labels[:, ::STEP, ::STEP]), outline.hu[:, ::STEP, ::STEP]
        slices, rows, columns = np.unravel_index(np.flatnonzero(labels == OPACITY), labels.shape)
        opaque_count, lung_count = max(1, len(slices)), max(1, int(np.count_nonzero(labels)))
        right, left = np.flatnonzero(outline.labels.max(0).max(0) > NOT_LUNG)[[0, -1]].tolist()
        on_right = int(np.count_nonzero(STEP * columns < (right + left) / 2))
        whole_mm3 = WHOLE_VOLUME_TO_WIDTH_CUBED * ((left - right + 1) * outline.spacing_mm[2]) ** 3
        aerated = hu[labels == AERATED]
        return cls(
            opacity_percent=100 * len(slices) / lung_count,
            shown_share=min(1.0, lung_count * STEP**2 * math.prod(outline.spacing_mm) / whole_mm3),
            aerated_hu=float(aerated.mean()) if len(aerated) else 0.0,
            lesser_side_share=min(on_right, len(slices) - on_right) / opaque_count,
            dense_share=int(np.count_nonzero(hu[slices, rows, columns] >= CONSOLIDATION_HU)) / opaque_count,
            slice_shares=(np.bincount(slices, minlength=len(labels))[kept] / opaque_count).tolist(),
        )
