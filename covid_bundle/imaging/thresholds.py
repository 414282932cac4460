"""Aerated lung by thresholds, on a coarse grid: what models of format 1 were trained to have their slices cut by.

Lung lies within the body, which the table's foam and blankets do not. It holds tissue, so it is denser than the pure
gas of the trachea, bowel and sinuses. And somewhere it is broad, which the blurred edges of those are not.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Mask = NDArray[np.bool_]

GRID_MM = 3.0
SOLID_HU = -300  # ground glass lies below it
GAS_HU = -960
PARENCHYMA_HU = -930  # scatter can lift gas within a body above GAS_HU, but not this far
MIN_ENCLOSING_SIDES = 2.3  # of 4; lung that the field of view cuts has about 3, a mattress 1
MAX_GAS_SHARE = 0.5
MIN_PARENCHYMA_CM2 = 5.0  # two cells or more from its edge, in some slice of each lung
MIN_PARENCHYMA_SHARE = 0.25
MAX_AIRWAY_CM2 = 6.0
AIRWAY_FROM_MIDLINE_MM = 22.0
MIN_SLICE_CM2 = 2.0

_SQUARE = np.ones((1, 3, 3), bool)
_CROSS = ndimage.generate_binary_structure(2, 1)[None]
_WITHIN_SLICE = np.pad(_CROSS, ((1, 1), (0, 0), (0, 0)))


@dataclass(frozen=True)
class AeratedLung:
    """A lung mask on the coarse grid. ``cells`` gives, along each axis, the cell of each of the study's voxels."""

    coarse: Mask
    cells: tuple[NDArray[np.intp], ...]

    @property
    def in_slice(self) -> Mask:
        """Whether each slice of the study shows aerated lung."""
        return np.any(self.coarse, axis=(1, 2))[self.cells[0]]

    @property
    def footprint(self) -> Mask:
        """(rows, columns): where any slice shows lung."""
        return np.any(self.coarse, axis=0)[np.ix_(*self.cells[1:])]


def find_aerated_lung(hu: NDArray[Any], spacing_mm: tuple[float, ...]) -> AeratedLung:
    """``hu`` is (slices, rows, columns) in a Study's orientation."""
    steps = [int(np.clip(round(GRID_MM / mm), 1, size)) for mm, size in zip(spacing_mm, hu.shape, strict=True)]
    coarse = _shrink(hu, steps)
    cells = tuple(
        np.minimum(np.arange(size) // step, count - 1)
        for size, step, count in zip(hu.shape, steps, coarse.shape, strict=True)
    )
    return AeratedLung(_segment(coarse, steps[1] * spacing_mm[1], steps[2] * spacing_mm[2]), cells)


def _shrink(hu: NDArray[Any], steps: list[int]) -> NDArray[np.float32]:
    """The middle slice of each cell, averaged over up to 3 x 3 of its pixels: enough to quiet a sharp kernel."""
    slices, rows, columns = (size // step * step for size, step in zip(hu.shape, steps, strict=True))
    sampled = hu[steps[0] // 2 : slices : steps[0], :rows, :columns]
    row_offsets, column_offsets = (np.unique(np.arange(1, 6, 2) * step // 6) for step in steps[1:])
    by_row: NDArray[np.float32] = np.stack([sampled[:, offset :: steps[1]] for offset in row_offsets]).mean(
        0, np.float32
    )
    return np.mean([by_row[:, :, offset :: steps[2]] for offset in column_offsets], 0)


def _segment(hu: NDArray[np.float32], row_mm: float, column_mm: float) -> Mask:
    cell_cm2 = row_mm * column_mm / 100
    solid, gas = hu > SOLID_HU, hu < GAS_HU
    body = ndimage.binary_opening(solid, _SQUARE)  # without the table's thin shell
    regions, count = ndimage.label(~solid & ~_room_air(gas), _WITHIN_SLICE)
    inside = regions > 0
    labels = regions[inside]

    def total(values: NDArray[Any]) -> NDArray[np.float64]:
        return np.bincount(labels, values[inside], count + 1)

    cells = np.maximum(total(inside), 1)
    core = ndimage.binary_erosion(inside, _SQUARE)
    core_cells, core_gas = total(core), total(core & gas)
    depths = ndimage.binary_erosion(core, _SQUARE)
    parenchyma = total(depths & (hu > PARENCHYMA_HU))
    enclosed = total(_enclosing_sides(body)) / cells >= MIN_ENCLOSING_SIDES
    broad = enclosed & (parenchyma >= np.maximum(MIN_PARENCHYMA_CM2 / cell_cm2, MIN_PARENCHYMA_SHARE * total(depths)))
    if not broad.any():
        return np.zeros_like(solid)

    columns = np.broadcast_to(np.arange(hu.shape[2]), hu.shape)
    central = np.abs(total(columns) / cells - columns[body].mean()) * column_mm < AIRWAY_FROM_MIDLINE_MM
    airway = central & (cells * cell_cm2 < MAX_AIRWAY_CM2)
    lung_like = broad | (enclosed & ~airway & (core_cells > 0) & (core_gas <= MAX_GAS_SHARE * core_cells))
    bodies, _ = ndimage.label(lung_like[regions])
    lungs = np.isin(bodies, np.unique(bodies[broad[regions]]))
    lungs[lungs.sum((1, 2)) * cell_cm2 < MIN_SLICE_CM2] = False
    return lungs


def _room_air(gas: Mask) -> Mask:
    """Pure gas that reaches the image's edge, and the blurred skin beside it. Lung at the edge is too dense to join."""
    regions, count = ndimage.label(gas, _WITHIN_SLICE)
    outside = np.zeros(count + 1, bool)
    outside[regions[:, [0, -1]]] = outside[regions[:, :, [0, -1]]] = True
    outside[0] = False
    return ndimage.binary_dilation(outside[regions], _SQUARE)


def _enclosing_sides(body: Mask) -> NDArray[np.uint8]:
    """In how many of a slice's four directions each cell would meet the body."""
    sides = np.zeros(body.shape, np.uint8)
    for axis in (1, 2):
        sides += np.logical_or.accumulate(body, axis)
        sides += np.flip(np.logical_or.accumulate(np.flip(body, axis), axis), axis)
    return sides
