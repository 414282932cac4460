"""The slices with lung, the box around the lungs, and resizing what lies in it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from covid_bundle.settings import Preprocessing

# A pair of lungs is about 0.7 times as deep as it is wide. Far from that, part of it is airless and was not found.
USUAL_DEPTH_TO_WIDTH = 0.7
PLAUSIBLE_DEPTH_TO_WIDTH = (0.55, 1.15)


def informative_slices(lung_in_slice: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The NiCT filter. It keeps all from the first slice with lung to the last."""
    return np.logical_or.accumulate(lung_in_slice) & np.logical_or.accumulate(lung_in_slice[::-1])[::-1]


def lung_box(
    footprint: NDArray[np.bool_], pixel_mm: tuple[float, ...], margin_mm: float = Preprocessing.margin_mm
) -> tuple[slice, slice]:
    """The rows and columns to keep, given where any slice shows lung."""
    row_mm, column_mm = pixel_mm
    rows, columns = np.flatnonzero(footprint.any(1)), np.flatnonzero(footprint.any(0))
    front, back = rows[0] * row_mm, (rows[-1] + 1) * row_mm
    right, left = columns[0] * column_mm, (columns[-1] + 1) * column_mm
    depth, width = back - front, left - right
    if depth < PLAUSIBLE_DEPTH_TO_WIDTH[0] * width:  # consolidation settles at the back
        back = front + USUAL_DEPTH_TO_WIDTH * width
    elif depth > PLAUSIBLE_DEPTH_TO_WIDTH[1] * width:  # one lung is white, on the side of the image's middle
        if right + left < footprint.shape[1] * column_mm:
            left = right + max(depth / USUAL_DEPTH_TO_WIDTH, 2.3 * width)
        else:
            right = left - max(depth / USUAL_DEPTH_TO_WIDTH, 2.3 * width)
    return _span(front - margin_mm, back + margin_mm, row_mm), _span(right - margin_mm, left + margin_mm, column_mm)


def _span(start_mm: float, stop_mm: float, pixel_mm: float) -> slice:
    return slice(max(0, round(start_mm / pixel_mm)), round(stop_mm / pixel_mm))


def resize(image: NDArray[Any], size: int) -> NDArray[np.float32]:
    """Stretch (rows, columns) to a square, as the papers do, averaging where it shrinks."""
    return np.asarray(Image.fromarray(np.asarray(image, np.float32)).resize((size, size), Image.Resampling.BILINEAR))


def resample_depth(images: NDArray[np.uint8], depth: int) -> NDArray[np.uint8]:
    """Stretch (slices, size, size) to (depth, size, size), averaging where it shrinks."""
    lines = Image.fromarray(images.reshape(len(images), -1))
    return np.array(lines.resize((lines.width, depth), Image.Resampling.BILINEAR)).reshape(depth, *images.shape[1:])
