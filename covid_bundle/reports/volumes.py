"""Volumes for a viewer to lay over the CT, as NIfTI on the source's own grid."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from covid_bundle.imaging import Slices, Study
from covid_bundle.imaging.orientation import RAS_TO_LPS
from covid_bundle.output import atomic
from covid_bundle.reports.views import place_heat


def heat_percent(slices: Slices, heat: NDArray[np.float32]) -> NDArray[np.uint8]:
    """The heat of each of the network's images, from 0 to 100, in a volume like the study's."""
    volume = np.zeros(slices.study.hu.shape, np.uint8)
    for index, own in zip(np.flatnonzero(slices.kept), heat, strict=True):
        if own.max() >= 0.005:
            volume[index] = np.rint(place_heat(own, slices) * 100)
    return volume


def write_volume(path: Path, voxels: NDArray[Any], study: Study) -> None:
    """``voxels`` has the shape of the study's. A slice that was skipped takes the values of the one read for it."""
    assert study.grid is not None
    stored, affine = study.grid.restore(voxels)
    image = nibabel.Nifti1Image(stored, RAS_TO_LPS @ affine)
    image.header.set_xyzt_units("mm")
    with atomic(path) as draft:
        image.to_filename(draft)
