"""A study with the masks that a cohort table names for it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from covid_bundle.errors import StudyError, UnsupportedStudyError
from covid_bundle.imaging import Scan, Study
from covid_bundle.imaging.files import File, exists
from covid_bundle.imaging.volume import VOLUME_SUFFIXES, read_volume

LUNG_COLUMN, LESION_COLUMN = "lung_mask", "lesion_mask"
MASK_COLUMNS = (LUNG_COLUMN, LESION_COLUMN)
GRID_TOLERANCE_VOXELS = 0.5  # by which a mask's corner may lie off its image's: file formats round positions

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class MaskedStudy:
    """The masks have the shape of ``study.hu``, and are None where they are unknown. The lungs include the lesions."""

    study: Study
    lungs: Mask | None
    lesions: Mask | None


def read_masked(scan: Scan, lung_mask: Path | None, lesion_mask: Path | None, gap_mm: float = 0) -> MaskedStudy:
    """Read the series that the masks were drawn on. Any value above 0 marks a voxel, and axes may be in any order.

    Raises:
        StudyError: if a file cannot be read, or a mask lies on the grid of no series.
    """
    masks = {path: _read_mask(path, gap_mm) for path in (lung_mask, lesion_mask) if path}
    faults = []
    for study in scan.read(gap_mm):
        if study.kind != "ct":
            raise UnsupportedStudyError(f"{scan.source} is not a CT volume, which outlining needs.")
        misfits = [(path, fault) for path, mask in masks.items() if (fault := _misfit(mask, study))]
        if not misfits:
            lungs, lesions = (masks[path].hu > 0 if path else None for path in (lung_mask, lesion_mask))
            return MaskedStudy(study, lungs if lungs is None or lesions is None else lungs | lesions, lesions)
        faults += misfits
    path, fault = faults[0]
    raise StudyError(f"{path} is not on the grid of {scan.source}: {fault}.")


def _read_mask(path: Path, gap_mm: float) -> Study:
    if not exists(path):
        raise StudyError(f"The mask {path} does not exist.")
    if not File(str(path)).has_suffix(*VOLUME_SUFFIXES):
        raise StudyError(f"The mask {path} is not a NIfTI, NRRD or MetaImage file.")
    return read_volume(File(str(path)), gap_mm)


def _misfit(mask: Study, image: Study) -> str | None:
    assert mask.grid and image.grid
    shapes = [(len(each.grid.z_mm), *each.hu.shape[1:]) for each in (mask, image) if each.grid]
    if shapes[0] != shapes[1]:
        own, wanted = (" x ".join(map(str, shape[::-1])) for shape in shapes)
        return f"it has {own} voxels, and the image {wanted}"
    corners = np.vstack([np.indices((2, 2, 2)).reshape(3, -1) * (np.array(shapes[0])[:, None] - 1), np.ones(8)])
    apart_mm = (mask.grid.affine - image.grid.affine) @ corners
    if np.abs(np.linalg.solve(image.grid.affine, apart_mm)).max() > GRID_TOLERANCE_VOXELS:
        return f"it lies up to {np.linalg.norm(apart_mm, axis=0).max():.1f} mm away"
    return None if mask.hu.shape == image.hu.shape else "its slices are another distance apart"
