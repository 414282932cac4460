"""The grid of a CT's source, of which a Study may hold only every few slices."""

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
        affine: 4x4, from (slice, row, column) to the patient's LPS coordinates in mm.
        z_mm: (slices,), each one's position along the body. It is exact where the affine, for uneven slices, is not.
        reorientation: from the source's own order of axes, which for DICOM is column, row, slice.
        gap_mm: about how far apart the sampled slices are; 0 samples all.
        frames: for DICOM, each slice's.
        is_estimated: whether the source states no geometry, so that no length or volume may be reported.
    """

    affine: NDArray[np.float64]
    z_mm: NDArray[np.float64]
    reorientation: Reorientation
    gap_mm: float = 0
    frames: tuple[Frame, ...] = ()
    is_estimated: bool = False

    @property
    def numbers(self) -> list[int]:
        """What a viewer calls each slice: its DICOM instance or frame number, or else its place in the source."""
        stated = [frame.instance_number for frame in self.frames]
        if stated and None not in stated:
            return [int(number or 0) for number in stated]
        places = range(1, len(self.z_mm) + 1)
        return list(reversed(places) if 0 in self.reorientation.flipped else places)

    @property
    def slice_mm(self) -> float:
        return float(np.linalg.norm(self.affine[:3, 0]))

    @property
    def step(self) -> int:
        # Rounded first, so that the last digits of a file format cannot change which slices are read.
        return min(max(1, math.floor(self.gap_mm / max(round(self.slice_mm, 2), 0.01) + 0.5)), len(self.z_mm))

    @property
    def sampled(self) -> NDArray[np.intp]:
        """The slices that are read: the middle one of each ``step``."""
        return np.arange(len(self.z_mm) // self.step) * self.step + self.step // 2

    @property
    def sampled_affine(self) -> NDArray[np.float64]:
        to_source = np.diag([self.step, 1.0, 1.0, 1.0])
        to_source[0, 3] = self.sampled[0]
        return self.affine @ to_source

    def sample(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a value for every slice to a view of those that are sampled."""
        return values[self.sampled[0] :: self.step][: len(self.sampled)]

    def spread(self, sampled: NDArray[Any]) -> NDArray[Any]:
        """From a value for each sampled slice to one for every slice."""
        if self.step == 1:
            return sampled
        return sampled[np.minimum(np.arange(len(self.z_mm)) // self.step, len(sampled) - 1)]
