"""Taking out of an outline what cannot be lung in three dimensions, though it may look so in one slice."""

import cc3d
import numpy as np
from numpy.typing import NDArray

from covid_bundle.imaging.outlining.outline import NOT_LUNG

CELL = 4  # pieces are found among blocks of this many pixels a side, which also bridges a fissure or a vessel
# In some slice a lung has this share of the view's width squared, held within these areas: a newborn's and an adult's.
MIN_LUNG_TO_WIDTH_SQUARED, MIN_LUNG_CM2 = 0.025, (5.0, 10.0)
MIN_PIECE_CM2 = 1.0
MIN_PIECE_SHARE = 0.03  # of the largest piece's volume
# A lung that no end of the volume cuts is all there. It holds about 0.05 of the view's width cubed, at any age.
MIN_UNCUT_TO_WIDTH_CUBED = 0.005
ALWAYS_ENOUGH_ML = 100.0


def remove_stray_lung(labels: NDArray[np.uint8], spacing_mm: tuple[float, float, float]) -> None:
    """Clear, in place, the pieces of (slices, size, size) that are too small, or lie above or below the lungs.

    Such are a sinus, a loop of bowel and a fold of a blanket.
    """
    slice_cm, row_cm, column_cm = (mm / 10 for mm in spacing_mm)
    cells = _lung_pixels_in_cells(labels)
    pieces, count = cc3d.connected_components(cells > 0, connectivity=6, return_N=True)
    if not count:
        return
    occupied = np.nonzero(cells)
    areas_cm2 = np.zeros((count + 1, len(labels)))  # of each piece in each slice
    np.add.at(areas_cm2, (pieces[occupied], occupied[0]), cells[occupied] * row_cm * column_cm)
    stray = ~_is_lung(areas_cm2, slice_cm, width_cm=labels.shape[2] * column_cm)
    stray[0] = False
    for index in np.flatnonzero(areas_cm2[stray].any(0)):
        labels[index][stray[pieces[index]].repeat(CELL, 0).repeat(CELL, 1)] = NOT_LUNG


def _is_lung(areas_cm2: NDArray[np.float64], slice_cm: float, width_cm: float) -> NDArray[np.bool_]:
    least_cm2 = np.clip(MIN_LUNG_TO_WIDTH_SQUARED * width_cm**2, *MIN_LUNG_CM2)
    least_uncut_ml = min(ALWAYS_ENOUGH_ML, MIN_UNCUT_TO_WIDTH_CUBED * width_cm**3)
    volumes_ml, widest_cm2 = areas_cm2.sum(1) * slice_cm, areas_cm2.max(1)
    large = (volumes_ml >= MIN_PIECE_SHARE * volumes_ml.max()) & (widest_cm2 >= least_cm2)
    large &= (volumes_ml >= least_uncut_ml) | (areas_cm2[:, [0, -1]].max(1) > 0)
    # Thick slices part the rim of a lung's base from the rest. It still lies in slices that have lung.
    beside = areas_cm2[:, areas_cm2[large].any(0)].any(1)
    return large | (beside & (widest_cm2 >= MIN_PIECE_CM2))


def _lung_pixels_in_cells(labels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    lung = (labels != NOT_LUNG).view(np.uint8)
    rows = sum(lung[:, offset::CELL] for offset in range(CELL))
    return np.asarray(sum(np.asarray(rows)[:, :, offset::CELL] for offset in range(CELL)))
