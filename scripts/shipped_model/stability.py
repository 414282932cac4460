"""The same study as another scanner would have given it, and how far its opacity then moves."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from covid_bundle.imaging.cropping import resize
from covid_bundle.imaging.outlining.outline import OPACITY
from covid_bundle.imaging.outlining.outliner import Outliner, Spacing
from covid_bundle.imaging.study import to_hu

Volume = tuple[NDArray[np.floating], Spacing]
ALLOWED_SHARE, ALLOWED_POINTS = 0.1, 0.3  # a move within either is stable
KERNEL_MM = 1.0
NOISE_HU = 40


def _resized(hu: NDArray[np.floating], spacing: Spacing, size: int) -> Volume:
    scaled = spacing[0], spacing[1] * hu.shape[1] / size, spacing[2] * hu.shape[2] / size
    return np.stack([resize(each, size) for each in hu]), scaled


def _thickened(hu: NDArray[np.floating], spacing: Spacing) -> Volume:
    return (hu[:-1:2] + hu[1::2]) / 2, (2 * spacing[0], spacing[1], spacing[2])


def _softened(hu: NDArray[np.floating], spacing: Spacing) -> NDArray[np.floating]:
    return ndimage.gaussian_filter(hu, (0, KERNEL_MM / spacing[1], KERNEL_MM / spacing[2]))


VARIANTS: dict[str, Callable[[NDArray[np.floating], Spacing], Volume]] = {
    "Twice the matrix": lambda hu, spacing: _resized(hu, spacing, 2 * hu.shape[2]),
    "Three quarters of the matrix": lambda hu, spacing: _resized(hu, spacing, 3 * hu.shape[2] // 4),
    "Every second slice": lambda hu, spacing: (hu[::2], (2 * spacing[0], spacing[1], spacing[2])),
    "Twice as thick": _thickened,
    "Softer kernel": lambda hu, spacing: (_softened(hu, spacing), spacing),
    "Sharper kernel": lambda hu, spacing: (2 * hu - _softened(hu, spacing), spacing),
    f"Noise of {NOISE_HU} HU": lambda hu, spacing: (
        hu + np.random.default_rng(0).normal(0, NOISE_HU, hu.shape),
        spacing,
    ),
}


def opacity_percent(outliner: Outliner, hu: NDArray[np.number], spacing: Spacing) -> float:
    labels = outliner(to_hu(hu), spacing).labels
    return 100 * int(np.count_nonzero(labels == OPACITY)) / max(1, int(np.count_nonzero(labels)))


def moves(outliner: Outliner, hu: NDArray[np.int16], spacing: Spacing) -> dict[str, tuple[float, bool]]:
    """For each variant, by how many points the opacity moves, and whether that is within what is allowed."""
    usual = opacity_percent(outliner, hu, spacing)
    allowed = max(ALLOWED_POINTS, ALLOWED_SHARE * usual)
    moved = {
        name: opacity_percent(outliner, *vary(hu.astype(np.float32), spacing)) - usual
        for name, vary in VARIANTS.items()
    }
    return {name: (points, abs(points) <= allowed) for name, points in moved.items()}


def print_moves(moved: Mapping[str, Sequence[tuple[float, bool]]]) -> None:
    for variant, own in moved.items():
        points = np.abs([each for each, _ in own])
        stable = sum(within for _, within in own)
        print(
            f"{variant}: {stable} of {len(own)} stable; median {np.median(points):.2f}, most {points.max():.2f} points"
        )
