"""The grid of a study's files, of which a Study may hold only every few slices."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covid_bundle.imaging.dicom.header import Frame
from covid_bundle.imaging.orientation import Reorientation


@dataclass(frozen=True)
class Grid:
    """Every slice of the source, in our orientation.

    Attributes:
        turn: from the source's own order of axes, which for DICOM is column, row, slice.
        gap_mm: about how far apart the slices are that are read; 0 reads all.
        frames: for DICOM, each slice's.
    """

    affine: NDArray[np.float64]
    z_mm: NDArray[np.float64]
    turn: Reorientation
    gap_mm: float = 0
    frames: tuple[Frame, ...] = ()

    @property
    def slice_mm(self) -> float:
        return float(np.linalg.norm(self.affine[:3, 0]))

    @property
    def step(self) -> int:
        # Rounded first, so that the last digits of a file format cannot change which slices are read.
        return min(max(1, math.floor(self.gap_mm / max(round(self.slice_mm, 2), 0.01) + 0.5)), len(self.z_mm))

    @property
    def held(self) -> NDArray[np.intp]:
        """The slices that are read: the middle one of each ``step``."""
        return np.arange(len(self.z_mm) // self.step) * self.step + self.step // 2

    @property
    def held_affine(self) -> NDArray[np.float64]:
        to_source = np.diag([self.step, 1.0, 1.0, 1.0])
        to_source[0, 3] = self.held[0]
        return self.affine @ to_source

    def spread(self, held: NDArray[Any]) -> NDArray[Any]:
        """From a value for each slice that was read to one for every slice."""
        return held[np.minimum(np.arange(len(self.z_mm)) // self.step, len(held) - 1)]

    def restore(self, held: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """A volume like the Study's, as the source stores its own, with its affine to LPS."""
        voxels = self.spread(held)
        return self.turn.undo(voxels), self.turn.undo_affine(self.affine, voxels.shape)
