"""Where a study has lung, and where that lung is opaque."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

NOT_LUNG, AERATED, OPACITY = 0, 1, 2

Box = tuple[slice, slice]  # rows and columns, each with a start and a stop


@dataclass(frozen=True)
class Outline:
    """The lungs of a study, on a square grid that spans a box around them.

    Attributes:
        labels: (slices, size, size) of NOT_LUNG, AERATED or OPACITY, in a Study's orientation.
        hu: the CT on the same grid.
        spacing_mm: (z, y, x) of that grid.
        box: the study's rows and columns that the grid spans. No lung lies outside it.
        study_shape: the study's (rows, columns).
    """

    labels: NDArray[np.uint8]
    hu: NDArray[np.int16]
    spacing_mm: tuple[float, float, float]
    box: Box
    study_shape: tuple[int, int]

    @cached_property
    def in_slice(self) -> NDArray[np.bool_]:
        """Whether each slice shows lung, aerated or not."""
        return self.labels.max((1, 2)) > NOT_LUNG

    @cached_property
    def footprint(self) -> NDArray[np.bool_]:
        """The study's (rows, columns): where any slice shows lung."""
        return self.on_study_grid(self.labels.max(0, keepdims=True) > NOT_LUNG)[0]

    def on_study_grid(self, values: NDArray[Any]) -> NDArray[Any]:
        """From (n, size, size) to (n, rows, columns), by nearest neighbour. It is zero outside the box."""
        rows, columns = (_nearest_cells(span, size) for span, size in zip(self.box, values.shape[1:], strict=True))
        restored = np.zeros((len(values), *self.study_shape), values.dtype)
        for source, target in zip(values, restored, strict=True):
            if source.any():
                target[self.box] = source.take(columns, 1).take(rows, 0)
        return restored


def _nearest_cells(span: slice, cell_count: int) -> NDArray[np.intp]:
    """The cell in which the centre of each pixel of ``span`` lies."""
    pixel_count = span.stop - span.start
    return (2 * np.arange(pixel_count) + 1) * cell_count // (2 * pixel_count)
