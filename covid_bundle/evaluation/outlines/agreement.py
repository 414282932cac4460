"""How well one study's outlines agree with its masks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from covid_bundle.cohort.masks import Mask, MaskedStudy
from covid_bundle.imaging.outlining.outline import NOT_LUNG, OPACITY

HAUSDORFF_PERCENTILE = 95


@dataclass(frozen=True)
class Overlap:
    """Of a mask and the outline that should match it. Distances are None if either is empty.

    Attributes:
        marked, found, shared: the voxels in the mask, in the outline, and in both.
        surface_mm: the mean distance from a voxel of either surface to the other surface.
        hausdorff_mm: the 95th percentile of those distances, in the worse direction.
    """

    marked: int
    found: int
    shared: int
    surface_mm: float | None
    hausdorff_mm: float | None

    @property
    def dice(self) -> float | None:
        """None for an empty mask, where one stray voxel would turn it from 1 to 0."""
        return 2 * self.shared / (self.marked + self.found) if self.marked else None

    @classmethod
    def of(cls, marked: Mask, found: Mask, spacing_mm: tuple[float, float, float]) -> "Overlap":
        marked_count, found_count, shared = (int(np.count_nonzero(each)) for each in (marked, found, marked & found))
        if not marked_count or not found_count:
            return cls(marked_count, found_count, shared, None, None)
        first, second = _surface_mm(marked, spacing_mm), _surface_mm(found, spacing_mm)
        distances = [KDTree(second).query(first)[0], KDTree(first).query(second)[0]]
        hausdorff_mm = max(float(np.percentile(each, HAUSDORFF_PERCENTILE)) for each in distances)
        return cls(marked_count, found_count, shared, float(np.concatenate(distances).mean()), hausdorff_mm)


@dataclass(frozen=True)
class Agreement:
    """Each is None where the mask that it needs is unknown.

    Attributes:
        marked_percent: the lesion mask's share of the lung mask or, without one, of the lungs that were found.
        found_percent: the outline's opacity as a share of its own lungs.
    """

    lungs: Overlap | None
    lesions: Overlap | None
    marked_percent: float | None
    found_percent: float

    @property
    def opacity_error(self) -> float | None:
        """In percentage points; positive where too much was found."""
        return None if self.marked_percent is None else self.found_percent - self.marked_percent

    @classmethod
    def of(cls, masked: MaskedStudy, labels: NDArray[np.uint8]) -> "Agreement":
        """``labels`` is an outline's, on the study's grid."""
        lungs, opacity, spacing_mm = labels != NOT_LUNG, labels == OPACITY, masked.study.spacing
        marked_percent = None
        if masked.lesions is not None:
            marked_percent = _percent(masked.lesions, lungs | masked.lesions if masked.lungs is None else masked.lungs)
        return cls(
            lungs=None if masked.lungs is None else Overlap.of(masked.lungs, lungs, spacing_mm),
            lesions=None if masked.lesions is None else Overlap.of(masked.lesions, opacity, spacing_mm),
            marked_percent=marked_percent,
            found_percent=_percent(opacity, lungs),
        )


def _percent(part: Mask, whole: Mask) -> float:
    return 100 * int(np.count_nonzero(part)) / max(1, int(np.count_nonzero(whole)))


def _surface_mm(mask: Mask, spacing_mm: tuple[float, float, float]) -> NDArray[np.float64]:
    """(voxels, axes): where the mask's outermost voxels are. That of a single slice is its contour."""
    mask, spacing = (mask[0], spacing_mm[1:]) if len(mask) == 1 else (mask, spacing_mm)
    (box,) = ndimage.find_objects(mask.view(np.uint8))
    return (np.argwhere(mask[box] & ~ndimage.binary_erosion(mask[box])) + [span.start for span in box]) * spacing
