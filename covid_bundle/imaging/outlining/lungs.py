"""A study's lungs, with every pixel's side and kind of tissue."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from covid_bundle.imaging.outlining.coverage import Coverage, coverage_of
from covid_bundle.imaging.outlining.framing import body_box
from covid_bundle.imaging.outlining.outline import NOT_LUNG, OPACITY, Outline
from covid_bundle.imaging.outlining.sides import left_side
from covid_bundle.imaging.study import Study

RIGHT_LUNG, LEFT_LUNG, GROUND_GLASS, CONSOLIDATION = 1, 2, 3, 4
MASK_LABELS = {
    "right_lung": RIGHT_LUNG,
    "left_lung": LEFT_LUNG,
    "ground_glass": GROUND_GLASS,
    "consolidation": CONSOLIDATION,
}
CONSOLIDATION_HU = -300  # an opacity that is at least this dense hides its vessels


@dataclass(frozen=True)
class Lungs:
    """Every array is (slices, size, size), on the outline's grid, and is made when it is first needed."""

    study: Study
    outline: Outline

    @cached_property
    def coverage(self) -> Coverage:
        return coverage_of(self.outline)

    @cached_property
    def left(self) -> NDArray[np.bool_]:
        """Whether each pixel lies on the patient's left."""
        columns = body_box(self.study.hu)[1]
        return left_side(self.outline, (columns.start + columns.stop) / 2)

    @cached_property
    def labels(self) -> NDArray[np.uint8]:
        """0, or one of MASK_LABELS."""
        lung, opaque = self.outline.labels != NOT_LUNG, self.outline.labels == OPACITY
        labels = (self.left.view(np.uint8) + np.uint8(RIGHT_LUNG)) * lung
        labels[opaque] = np.where(self.outline.hu[opaque] >= CONSOLIDATION_HU, CONSOLIDATION, GROUND_GLASS)
        return labels

    @cached_property
    def slice_mm(self) -> NDArray[np.float64]:
        """(slices,): how much of the body each stands for, where the source's are uneven or some were skipped."""
        grid = self.study.grid
        thickness = np.full(len(grid.z_mm), abs(grid.affine[2, 0]))
        if len(grid.z_mm) > 1:
            thickness = np.gradient(grid.z_mm)
        return np.bincount(grid.spread(np.arange(len(self.study.hu))), thickness).astype(np.float64)

    @cached_property
    def pixel_ml(self) -> NDArray[np.float64]:
        """(slices,): the volume of one of each slice's pixels. The determinant allows for a tilted gantry."""
        affine, (rows, columns) = self.study.grid.affine, self.outline.box
        source_mm2 = abs(np.linalg.det(affine[:3, :3]) / affine[2, 0])
        source_pixels = (rows.stop - rows.start) * (columns.stop - columns.start) / self.outline.labels[0].size
        return self.slice_mm * source_mm2 * source_pixels / 1000

    @property
    def volume_ml(self) -> float:
        return float(np.count_nonzero(self.outline.labels, (1, 2)) @ self.pixel_ml)

    def mask(self) -> NDArray[np.uint8]:
        """``labels`` on the study's own (slices, rows, columns)."""
        return self.outline.on_study_grid(self.labels)
