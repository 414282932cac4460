"""Volumes for a viewer to lay over the CT, as NIfTI on the source's own grid."""

from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip
from numpy.typing import NDArray
from PIL import Image

from covid_bundle.errors import StudyError
from covid_bundle.imaging import CtSlices, Study
from covid_bundle.imaging.even_grid import EvenGrid
from covid_bundle.imaging.orientation import RAS_TO_LPS
from covid_bundle.output import atomic
from covid_bundle.reports.explanation import Explanation


def write_masks(path: Path, explanation: Explanation) -> None:
    slices = explanation.outlined()
    write_volume(path, slices.lungs.mask(), slices.study)


def write_heat_map(path: Path, explanation: Explanation) -> None:
    write_volume(path, heat_percent(explanation), explanation.outlined().study)


def heat_percent(explanation: Explanation) -> NDArray[np.uint8]:
    """The heat of each of the network's images, from 0 to 100, in a volume like the study's."""
    slices = explanation.outlined()
    if not explanation.has_heat:
        raise StudyError(explanation.scan.source, "has no heat map, since the model's network scores no single slice")
    volume = np.zeros(slices.study.hu.shape, np.uint8)
    for image, index in enumerate(np.flatnonzero(slices.kept)):
        if (heat := explanation.heat(image)).any():
            volume[index] = np.rint(_on_slice(heat, slices) * 100)
    return volume


def _on_slice(heat: NDArray[np.float32], slices: CtSlices) -> NDArray[np.float32]:
    """Undo the crop and the resizing that the network's image had: (size, size) becomes the study's (rows, columns)."""
    whole = np.zeros(slices.study.hu.shape[1:], np.float32)
    rows, columns = whole[slices.box].shape
    whole[slices.box] = np.asarray(Image.fromarray(heat).resize((columns, rows), Image.Resampling.BILINEAR))
    return whole


def as_stored(voxels: NDArray[Any], study: Study) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """A volume like the study's, in its source's order of axes on the even grid, with its affine to LPS.

    A slice that was skipped takes the values of the one read for it.
    """
    grid, even = study.grid, EvenGrid.of(study.grid)
    voxels = even.place(grid.spread(voxels))
    return grid.reorientation.undo(voxels), grid.reorientation.undo_affine(even.affine, voxels.shape)


def write_volume(path: Path, voxels: NDArray[Any], study: Study) -> None:
    """``voxels`` has the shape of the study's."""
    stored, affine = as_stored(voxels, study)
    image = nibabel.Nifti1Image(stored, RAS_TO_LPS @ affine)
    image.header.set_xyzt_units("mm")
    # ISA-L is many times as fast as the zlib that nibabel would use.
    open_file: Any = partial(igzip.open, compresslevel=1) if path.suffix == ".gz" else open
    with atomic(path) as draft, open_file(draft, "wb") as stream:
        image.to_stream(stream)
