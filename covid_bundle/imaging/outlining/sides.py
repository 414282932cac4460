"""Telling the right lung from the left."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from covid_bundle.imaging.outlining.outline import NOT_LUNG, Outline

ROW_STEP = 2  # the dividing line is traced through every second row, and may move a column from each to the next
REACH = 0.2  # of the grid's width, to either side of the midline; a lung that has grown across goes no further
PULL = 0.02  # what a column's distance from the midline costs the line, where a pixel of lung that it cuts costs 1


def left_side(outline: Outline, midline_column: float) -> NDArray[np.bool_]:
    """(slices, size, size): whether each pixel lies on the patient's left.

    Each slice is parted by a line from front to back that cuts as little lung as it can. So a lung that reaches
    across the midline, as the right does before the spine, stays on its own side.

    Args:
        midline_column: the body's, on the study's grid.
    """
    size, columns = outline.labels.shape[2], outline.box[1]
    midline = np.clip((midline_column - columns.start) / (columns.stop - columns.start) * size, 1, size - 1)
    first, stop = max(0, int(midline - REACH * size)), min(size, int(midline + REACH * size) + 1)
    lung = outline.labels[:, ::ROW_STEP, first:stop] != NOT_LUNG
    cost = lung + (PULL * np.abs(np.arange(first, stop) + 0.5 - midline)).astype(np.float32)
    line = first + _cheapest_paths(cost).repeat(ROW_STEP, 1)[:, :size]
    return np.arange(size, dtype=np.int16) > line[:, :, None].astype(np.int16)


def _cheapest_paths(cost: NDArray[np.floating]) -> NDArray[np.intp]:
    """For each of (slices, rows, columns), the column in each row of the cheapest unbroken way from top to bottom."""
    count, rows, _ = cost.shape
    total = np.pad(cost.transpose(1, 0, 2), ((0, 0), (0, 0), (1, 1)), constant_values=np.inf)
    for before, row in pairwise(total):
        row[:, 1:-1] += np.minimum(np.minimum(before[:, :-2], before[:, 2:]), before[:, 1:-1])
    path, each_slice, moves = np.empty((count, rows), np.intp), np.arange(count)[:, None], np.array([0, -1, 1])
    path[:, -1] = total[-1].argmin(1)
    for row in reversed(range(rows - 1)):
        below = path[:, row + 1]
        path[:, row] = below + moves[total[row][each_slice, below[:, None] + moves].argmin(1)]
    return path - 1
