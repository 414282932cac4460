"""Volumes as the viewers take and give them."""

from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from numpy.typing import NDArray

from covid_bundle.errors import SettingError, StudyError
from covid_bundle.imaging import CtSlices, Scan, Study, prepare
from covid_bundle.imaging.scan import DicomScan
from covid_bundle.inference import Model


def shown_study(scan: Scan, model: Model) -> Study:
    """Every slice of the series that the model scores."""
    studies = scan.read()
    if isinstance(scan, DicomScan) and sum(verdict.usable for verdict in scan.verdicts) > 1:
        scored = prepare(scan, model.info.preprocessing, None, model.outliner_onnx)
        frames = scored.study.grid.frames if isinstance(scored, CtSlices) else ()
        studies = (each for each in studies if isinstance(each, Study) and each.grid.frames == frames)
    if not isinstance(study := next(studies, None), Study):
        raise StudyError(scan.source, "is not a CT volume, so there is none to show")
    return study


def for_ohif(voxels: NDArray[Any], study: Study) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """OHIF reads no geometry. It takes a slice for each frame, in the direction of the frames' normal."""
    grid = study.grid
    voxels = grid.spread(voxels)
    stored, affine = grid.reorientation.undo(voxels), grid.reorientation.undo_affine(grid.affine, voxels.shape)
    if not _runs_against_normal(study):
        return stored, affine
    return stored[..., ::-1], affine @ [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, len(voxels) - 1], [0, 0, 0, 1]]


def from_ohif(values: NDArray[Any], study: Study) -> NDArray[Any]:
    """The inverse of :func:`for_ohif`, from a flat array."""
    if values.size != study.hu.size:
        raise SettingError(f"The label has {values.size:,} voxels, and the series {study.hu.size:,}.")
    slices = values.reshape(study.grid.reorientation.undo(study.hu).shape[::-1])
    return study.grid.reorientation.apply((slices[::-1] if _runs_against_normal(study) else slices).T)


def write_nrrd(path: Path, voxels: NDArray[np.uint8], affine: NDArray[np.float64], *, compress: bool) -> None:
    header = {"space": "left-posterior-superior", "space directions": affine[:3, :3].T, "space origin": affine[:3, 3]}
    nrrd.write(str(path), voxels, header | {"encoding": "gzip" if compress else "raw"}, compression_level=1)


def _runs_against_normal(study: Study) -> bool:
    return bool(np.linalg.det(study.grid.reorientation.undo_affine(study.grid.affine, study.hu.shape)) < 0)
