"""How much lung there is, and how much of it is opaque: in all, by side, by zone and by lobe."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covid_bundle.imaging.outlining.lungs import CONSOLIDATION, GROUND_GLASS, Lungs

SIDES = ("right", "left")
LEVELS = ("upper", "middle", "lower")
LOBES = ("right_upper", "right_middle", "right_lower", "left_upper", "left_lower")
NO_OPACITY_PERCENT = 0.1  # less is a few pixels, which the outline of any lung may have


@dataclass(frozen=True)
class Volumes:
    """Of one region. Its opacity is part of its volume, and is ground glass or consolidation."""

    volume_ml: float
    opacity_ml: float
    opacity_percent: float
    ground_glass_ml: float
    consolidation_ml: float

    @staticmethod
    def of(millilitres: NDArray[np.float64]) -> "Volumes":
        """From the volume of all lung, of ground glass and of consolidation."""
        lung, ground_glass, consolidation = millilitres.tolist()
        opacity = ground_glass + consolidation
        figures = lung, opacity, 100 * opacity / lung if lung else 0.0, ground_glass, consolidation
        return Volumes(*(round(figure, 2) for figure in figures))


@dataclass(frozen=True)
class Measurements(Volumes):
    """Of both lungs, as far as the study covers them.

    Attributes:
        grade: MosMed's: 0 without opacity, and then 1 to 4 by quarters of the lungs.
        zones: each side in thirds of the lungs' height. None for a part of a chest, whose height is unknown.
        lobes: None without a lobe mask.
        severity_score: the sum over the five lobes of 0 to 5. None without lobes, and for a part of a chest.
    """

    grade: int
    right: Volumes
    left: Volumes
    zones: dict[str, Volumes] | None
    lobes: dict[str, Volumes] | None
    severity_score: int | None

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Measurements":
        typed: dict[str, Any] = {side: Volumes(**stored[side]) for side in SIDES}
        for regions in ("zones", "lobes"):
            typed[regions] = stored[regions] and {name: Volumes(**own) for name, own in stored[regions].items()}
        return cls(**{**stored, **typed})


def measure(lungs: Lungs, lobes: NDArray[np.uint8] | None = None) -> Measurements:
    """``lobes`` gives each pixel of the outline's grid its lobe, as an index of LOBES."""
    by_side = _millilitres(lungs, lungs.left.view(np.uint8), len(SIDES))
    both, is_whole = Volumes.of(by_side.sum((0, 1))), lungs.coverage == "whole"
    right, left = map(Volumes.of, by_side.sum(0))
    by_lobe = None
    if lobes is not None:
        by_lobe = dict(zip(LOBES, map(Volumes.of, _millilitres(lungs, lobes, len(LOBES)).sum(0)), strict=True))
    return Measurements(
        **vars(both),
        grade=grade(both.opacity_percent),
        right=right,
        left=left,
        zones=_zones(by_side, lungs.slice_mm) if is_whole else None,
        lobes=by_lobe,
        severity_score=sum(lobe_score(own.opacity_percent) for own in by_lobe.values())
        if by_lobe and is_whole
        else None,
    )


def grade(opacity_percent: float) -> int:
    """MosMed's CT-0 to CT-4 (Morozov et al. 2020)."""
    return 0 if opacity_percent < NO_OPACITY_PERCENT else math.ceil(opacity_percent / 25)


def lobe_score(opacity_percent: float) -> int:
    """Pan et al. 2020: none, under 5 %, 5 to 25, over 25 and under 50, 50 to 75, and over 75."""
    return bisect_right((NO_OPACITY_PERCENT, 5, 50), opacity_percent) + bisect_left((25, 75), opacity_percent)


def _millilitres(lungs: Lungs, regions: NDArray[np.uint8], region_count: int) -> NDArray[np.float64]:
    """(slices, regions, 3): the volume of all lung, of ground glass and of consolidation."""
    label_count = CONSOLIDATION + 1
    counts = np.zeros((len(regions), region_count, label_count))
    for index in np.flatnonzero(lungs.outline.in_slice):
        cells = regions[index] * np.uint8(label_count) + lungs.labels[index]
        counts[index].flat = np.bincount(cells.ravel(), minlength=region_count * label_count)
    pixels = np.stack([counts[..., 1:].sum(2), counts[..., GROUND_GLASS], counts[..., CONSOLIDATION]], 2)
    return pixels * lungs.pixel_ml[:, None, None]


def _zones(by_side: NDArray[np.float64], slice_mm: NDArray[np.float64]) -> dict[str, Volumes]:
    """A slice that a border runs through is shared between the two zones, so that thick slices give the same."""
    tops = np.cumsum(slice_mm)
    with_lung = np.flatnonzero(by_side[..., 0].sum(1))
    borders = np.linspace(tops[with_lung[-1]], (tops - slice_mm)[with_lung[0]], len(LEVELS) + 1)
    below = np.clip((borders[:, None] - (tops - slice_mm)) / slice_mm, 0, 1)  # (borders, slices)
    by_zone = np.einsum("ls,sxv->xlv", below[:-1] - below[1:], by_side)
    return {
        f"{side}_{level}": Volumes.of(own)
        for side, levels in zip(SIDES, by_zone, strict=True)
        for level, own in zip(LEVELS, levels, strict=True)
    }
