"""A study in memory, in the one orientation that everything after reading relies on."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from covid_bundle.imaging.grid import Grid

Kind = Literal["ct", "radiograph", "picture"]

AIR_HU = -1024


@dataclass(frozen=True)
class Study:
    """One image volume.

    Attributes:
        hu: (slices, rows, columns) of int16: feet to head, front to back, the patient's right to left. Hounsfield
            units for CT. A picture or radiograph has none, and is one upright slice of grey levels from 0 to 255.
        affine: 4x4, from (slice, row, column) to the patient's LPS coordinates in mm.
        z_mm: each slice's position along the body. It is exact where the affine, for uneven slices, is not.
        grid: that of the files which a CT was read from.
    """

    hu: NDArray[np.int16]
    affine: NDArray[np.float64]
    z_mm: NDArray[np.float64]
    kind: Kind = "ct"
    series_uid: str | None = None
    grid: Grid | None = None

    @property
    def spacing(self) -> tuple[float, float, float]:
        """(z, y, x) in mm."""
        z, y, x = np.linalg.norm(self.affine[:3, :3], axis=0).tolist()
        return z, y, x

    @classmethod
    def on_grid(cls, held: NDArray[np.int16], grid: Grid, series_uid: str | None = None) -> "Study":
        return cls(np.ascontiguousarray(held), grid.held_affine, grid.z_mm[grid.held], "ct", series_uid, grid)

    @classmethod
    def from_grey(cls, grey: NDArray[np.uint8], kind: Kind, series_uid: str | None = None) -> "Study":
        return cls(grey[None].astype(np.int16), np.eye(4)[[2, 1, 0, 3]], np.zeros(1), kind, series_uid)


def to_hu(values: NDArray[np.generic]) -> NDArray[np.int16]:
    """Round to whole HU. Anything below air is a scanner's padding, whether or not a tag says so, and becomes air."""
    if values.dtype.kind == "f":
        values = np.rint(np.nan_to_num(values, nan=AIR_HU))
    elif values.dtype != np.int16:
        values = values.astype(np.int32, copy=False)
    return np.clip(values, AIR_HU, np.iinfo(np.int16).max).astype(np.int16, copy=False)
