"""A CT in memory, in the one orientation that everything after reading relies on."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from covid_bundle.imaging.grid import Grid
from covid_bundle.imaging.orientation import Reorientation, slice_positions_mm

AIR_HU = -1024


@dataclass(frozen=True)
class Study:
    """A CT volume.

    Attributes:
        hu: (slices, rows, columns) of Hounsfield units: feet to head, front to back, the patient's right to left.
        grid: that of the source, whose sampled slices these are.
    """

    hu: NDArray[np.int16]
    grid: Grid
    series_uid: str | None = None
    kind: ClassVar[Literal["ct"]] = "ct"

    @classmethod
    def of(cls, voxels: NDArray[Any], affine: NDArray[np.float64], gap_mm: float = 0) -> "Study":
        """From Hounsfield units that lie any way round, and their 4x4 affine to LPS in mm."""
        reorientation = Reorientation.of(affine)
        voxels, affine = reorientation.apply(voxels), reorientation.apply_to_affine(affine, voxels.shape)
        grid = Grid(affine, slice_positions_mm(affine, len(voxels)), reorientation, gap_mm)
        return cls(np.ascontiguousarray(to_hu(grid.sample(voxels))), grid)

    @property
    def affine(self) -> NDArray[np.float64]:
        """4x4, from (slice, row, column) to the patient's LPS coordinates in mm."""
        return self.grid.sampled_affine

    @property
    def z_mm(self) -> NDArray[np.float64]:
        """(slices,): each one's position along the body."""
        return self.grid.sample(self.grid.z_mm)

    @property
    def spacing(self) -> tuple[float, float, float]:
        """(z, y, x) in mm."""
        z, y, x = np.linalg.norm(self.affine[:3, :3], axis=0).tolist()
        return z, y, x

    def thinned(self, gap_mm: float) -> "Study":
        """One slice in about ``gap_mm``, as reading with that gap would have given. A study is thinned only once."""
        if self.grid.step > 1:
            return self
        grid = replace(self.grid, gap_mm=gap_mm)
        return replace(self, hu=np.ascontiguousarray(to_hu(grid.sample(self.hu))), grid=grid)


def to_hu(values: NDArray[np.generic]) -> NDArray[np.int16]:
    """Round to whole HU. Anything below air is a scanner's padding, whether or not a tag says so, and becomes air."""
    if values.dtype.kind == "f":
        values = np.rint(np.nan_to_num(values, nan=AIR_HU))
    elif values.dtype != np.int16:
        values = values.astype(np.int32, copy=False)
    return np.clip(values, AIR_HU, np.iinfo(np.int16).max).astype(np.int16, copy=False)
