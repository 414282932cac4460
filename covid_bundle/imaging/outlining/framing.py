"""What the outlining network sees: which box of a slice, and in which units. Training and prediction share it."""

from typing import Any

import cc3d
import numpy as np
from numpy.typing import NDArray

from covid_bundle.imaging.outlining.outline import Box
from covid_bundle.imaging.study import AIR_HU

# Below is air or padding. Above is bone or contrast, which many published volumes have clipped.
INPUT_RANGE_HU = (-1000, 300)
INPUT_CENTRE_HU, INPUT_UNIT_HU = -450, 400

HIGH_PADDING_HU = 2000
BODY_HU = -500
BODY_CELLS = 96  # along each side of the coarse grid on which the body is found
BODY_SLICES = 16
SMALLEST_BODY_PART = 0.3  # of the largest part's area: less is an arm, or a rail of the couch
LUNG_MARGIN = 0.05  # of the body's depth or width
BODY_CORE = 0.55  # of the same: the middle of the body is always in view, however little lung was found


def network_input[Values: Any](hu: Values) -> Values:
    """From Hounsfield units, as an array or a tensor of floats, to values of about -1.4 to 1.9."""
    return (hu.clip(*INPUT_RANGE_HU) - INPUT_CENTRE_HU) / INPUT_UNIT_HU


def without_bright_padding(hu: NDArray[np.int16]) -> NDArray[np.int16]:
    """Some exports fill what lies beyond the field of view with 0 or another value, which would pass for a body."""
    corners = hu[:, [0, 0, -1, -1], [0, -1, 0, -1]]
    value = corners[0, 0]
    if value <= INPUT_RANGE_HU[0] or (corners != value).any():
        return hu
    if value < HIGH_PADDING_HU and value == hu.max():  # the chest wall of a volume that was cropped and clipped
        return hu
    regions = cc3d.connected_components((hu == value).all(0), connectivity=4)
    return np.where(np.isin(regions, regions[[0, 0, -1, -1], [0, -1, 0, -1]]), np.int16(AIR_HU), hu)


def body_box(hu: NDArray[Any]) -> Box:
    """Around the body in (slices, rows, columns), so that a child in a wide field fills the view as an adult does."""
    _, rows, columns = hu.shape
    row_step, column_step = max(1, rows // BODY_CELLS), max(1, columns // BODY_CELLS)
    coarse = hu[:: -(-len(hu) // BODY_SLICES), ::row_step, ::column_step]
    solid = _eroded(coarse > BODY_HU).max(0)  # without the couch's thin shell
    parts, count = cc3d.connected_components(solid, connectivity=4, return_N=True)
    if not count:
        return slice(0, rows), slice(0, columns)
    areas = np.bincount(parts.ravel())
    areas[0] = 0
    down, across = bounding_box((areas >= SMALLEST_BODY_PART * areas.max())[parts])
    # Two cells more on each side give back what the filter took, and the skin.
    return (
        slice(max(0, (down.start - 2) * row_step), min(rows, (down.stop + 2) * row_step)),
        slice(max(0, (across.start - 2) * column_step), min(columns, (across.stop + 2) * column_step)),
    )


def chest_box(footprint: NDArray[np.bool_], body: Box) -> Box:
    """Around the lungs and their ribs. ``footprint`` is (rows, columns): where lung was seen, if anywhere."""
    spans = []
    lungs = bounding_box(footprint) if footprint.any() else (None, None)
    for lung, trunk, limit in zip(lungs, body, footprint.shape, strict=True):
        middle, length = (trunk.start + trunk.stop) / 2, trunk.stop - trunk.start
        start, stop = middle - BODY_CORE * length / 2, middle + BODY_CORE * length / 2
        if lung:
            start, stop = min(start, lung.start), max(stop, lung.stop)
        margin = LUNG_MARGIN * length
        spans.append(slice(max(0, int(start - margin)), min(limit, int(stop + margin) + 1)))
    return spans[0], spans[1]


def bounding_box(mask: NDArray[np.bool_]) -> Box:
    rows, columns = np.flatnonzero(mask.any(1)).tolist(), np.flatnonzero(mask.any(0)).tolist()
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def _eroded(masks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Each slice by a square of three. Importing SciPy for this would add a fifth to a small study's time."""
    padded = np.pad(masks, ((0, 0), (1, 1), (1, 1)), "edge")
    rows = padded[:, :-2] & padded[:, 1:-1] & padded[:, 2:]
    return rows[..., :-2] & rows[..., 1:-1] & rows[..., 2:]
