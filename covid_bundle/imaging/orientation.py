"""Turning any grid of voxels to our orientation, by swapping and flipping axes but never resampling."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])  # its own inverse


@dataclass(frozen=True)
class Reorientation:
    """The swaps and flips that make an array run along (z, y, x) of LPS, each ascending."""

    axes: tuple[int, ...]
    flipped: tuple[int, ...]

    @classmethod
    def of(cls, affine: NDArray[np.float64]) -> "Reorientation":
        directions = (affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0))[::-1]
        axes = max(permutations(range(3)), key=lambda order: np.abs(directions[range(3), order]).sum())
        return cls(axes, tuple(new for new, old in enumerate(axes) if directions[new, old] < 0))

    def apply(self, voxels: NDArray[Any]) -> NDArray[Any]:
        return np.flip(voxels.transpose(self.axes), self.flipped)

    def undo(self, voxels: NDArray[Any]) -> NDArray[Any]:
        return np.flip(voxels, self.flipped).transpose(np.argsort(self.axes).tolist())

    def apply_to_affine(self, affine: NDArray[np.float64], shape: tuple[int, ...]) -> NDArray[np.float64]:
        return self._flip(affine[:, [*self.axes, 3]], [shape[axis] for axis in self.axes])

    def undo_affine(self, affine: NDArray[np.float64], shape: tuple[int, ...]) -> NDArray[np.float64]:
        return self._flip(affine.copy(), shape)[:, [*np.argsort(self.axes), 3]]

    def _flip(self, affine: NDArray[np.float64], shape: Sequence[int]) -> NDArray[np.float64]:
        for axis in self.flipped:
            affine[:, 3] += affine[:, axis] * (shape[axis] - 1)
            affine[:, axis] *= -1
        return affine


def slice_positions_mm(affine: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """The z of each slice's first voxel, for an affine in our orientation."""
    return affine[2, 3] + affine[2, 0] * np.arange(count)
