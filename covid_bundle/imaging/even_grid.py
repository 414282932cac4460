"""The grid of the volumes that we write. NIfTI holds only even slices, and ITK's viewers only right angles."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covid_bundle.imaging.grid import Grid


@dataclass(frozen=True)
class EvenGrid:
    """It is the source's own, unless the gantry was tilted or slices are uneven or missing.

    Attributes:
        affine: 4x4, from (slice, row, column) to the patient's LPS coordinates in mm.
        nearest: for each of its slices, the nearest of the source's.
        places: for each of the source's slices, the nearest of its own.
        shifts: (source's slices, 2): the row and column at which each begins, so that a tilted stack stands straight.
    """

    affine: NDArray[np.float64]
    nearest: NDArray[np.intp]
    places: NDArray[np.intp]
    shifts: NDArray[np.intp]

    @classmethod
    def of(cls, grid: Grid) -> "EvenGrid":
        affine = grid.affine.copy()
        offsets_mm = np.outer(np.arange(len(grid.z_mm)), affine[:3, 0])
        if grid.frames:
            offsets_mm = np.array([frame.position for frame in grid.frames]) - grid.frames[0].position
        normal = np.cross(affine[:3, 1], affine[:3, 2])
        affine[:3, 0] = normal * (normal @ affine[:3, 0]) / (normal @ normal)
        offsets = np.linalg.solve(affine[:3, :3], offsets_mm.T).T
        heights, shifts = offsets[:, 0], np.rint(offsets[:, 1:]).astype(np.intp)
        affine[:3, 3] += affine[:3, 1:3] @ shifts.min(0)
        nearest = np.searchsorted((heights[1:] + heights[:-1]) / 2, np.arange(round(heights[-1]) + 1))
        return cls(affine, nearest, np.rint(heights).astype(np.intp), shifts - shifts.min(0))

    def shape(self, rows: int, columns: int) -> tuple[int, ...]:
        """For a source with slices of that size."""
        return len(self.nearest), *(self.shifts.max(0) + np.array([rows, columns])).tolist()

    def place(self, voxels: NDArray[Any]) -> NDArray[Any]:
        """From the source's (slices, rows, columns). Where no slice reaches, it has their lowest value."""
        _, rows, columns = voxels.shape
        if not self.shifts.any() and np.array_equal(self.nearest, np.arange(len(voxels))):
            return voxels
        even = np.full(self.shape(rows, columns), voxels.min())
        for plane, index in zip(even, self.nearest, strict=True):
            top, left = self.shifts[index]
            plane[top : top + rows, left : left + columns] = voxels[index]
        return even

    def take_back(self, even: NDArray[Any]) -> NDArray[Any]:
        """The inverse of ``place``."""
        rows, columns = even.shape[1:] - self.shifts.max(0)
        starts = zip(self.places, *self.shifts.T, strict=True)
        return np.stack([even[place, top : top + rows, left : left + columns] for place, top, left in starts])
