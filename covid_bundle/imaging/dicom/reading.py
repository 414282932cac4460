"""From a series to a Study."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from covid_bundle.errors import StudyError
from covid_bundle.imaging.dicom.header import Frame
from covid_bundle.imaging.dicom.pixels import decode, rescale, slope_and_intercept
from covid_bundle.imaging.dicom.series import SAME_POSITION_MM, Series
from covid_bundle.imaging.grid import Grid
from covid_bundle.imaging.limits import check_size
from covid_bundle.imaging.orientation import Reorientation
from covid_bundle.imaging.picture import Picture, stretch_to_grey
from covid_bundle.imaging.study import Study
from covid_bundle.threads import map_in_threads

MAX_MISSING_MM = 10


def ct_fault(series: Series) -> StudyError | None:
    """Why an axial series, whose frames run from feet to head, is no whole volume."""
    frames, layout = series.frames, series.frames[0].layout
    assert layout is not None
    try:
        check_size(frames[0].file.folder, len(frames), layout.rows, layout.columns)
        for frame in frames:
            slope_and_intercept(frame)
        _affine(series)
    except StudyError as error:
        return error
    return None


def read_ct(series: Series, gap_mm: float = 0) -> Study:
    """Read a series that has no ``ct_fault``. Slices that are skipped are not decoded, but must still be whole."""
    frames, layout = series.frames, series.frames[0].layout
    assert layout is not None
    stored_affine = _affine(series)[:, [2, 1, 0, 3]]
    reorientation = Reorientation.of(stored_affine)
    affine = reorientation.apply_to_affine(stored_affine, (layout.columns, layout.rows, len(frames)))
    # On a tilted slice, our first voxel need not be level with the file's.
    z_mm = np.array([frame.position for frame in frames])[:, 2] + (affine[2, 3] - stored_affine[2, 3])
    grid = Grid(affine, z_mm, reorientation, gap_mm, frames)
    places = {index: place for place, index in enumerate(grid.sampled.tolist())}
    voxels = np.empty((len(places), layout.rows, layout.columns), np.int16)
    slices_by_file = defaultdict(list)
    for index, frame in enumerate(frames):
        slices_by_file[frame.file].append(index)

    def read_file(indices: list[int]) -> None:
        wanted = [index for index in indices if index in places]
        decoded = decode(frames[indices[0]], [frames[index].index for index in wanted])
        for index, stored in zip(wanted, decoded, strict=True):
            voxels[places[index]] = rescale(stored, frames[index])

    map_in_threads(read_file, slices_by_file.values())
    return Study(np.ascontiguousarray(reorientation.apply(voxels.T)), grid, series.tags.uid or None)


def read_radiograph(frame: Frame) -> Picture:
    """Read with bones white, whichever way the file stores them."""
    assert frame.layout is not None
    if frame.fault:
        raise frame.fault
    grey = stretch_to_grey(next(decode(frame, [frame.index])))
    return Picture(255 - grey if frame.layout.inverted else grey, "radiograph", frame.series.uid or None)


def _affine(series: Series) -> NDArray[np.float64]:
    first, last = series.frames[0], series.frames[-1]
    assert first.orientation and first.pixel_spacing and series.normal is not None
    if len(series.frames) > 1:
        along = np.subtract(last.position, first.position)  # type: ignore[arg-type]
        slice_step = along * _step_mm(series) / series.length_mm
    else:
        slice_step = series.normal * abs(first.thickness_mm or 1)
    affine = np.eye(4)
    affine[:3, 0] = slice_step
    affine[:3, 1] = np.multiply(first.orientation[3:], first.pixel_spacing[0])
    affine[:3, 2] = np.multiply(first.orientation[:3], first.pixel_spacing[1])
    affine[:3, 3] = first.position
    return affine


def _step_mm(series: Series) -> float:
    """The usual distance between slices, unless too many are missing."""
    gaps = np.diff(series.heights_mm)
    usual = float(np.quantile(gaps, 0.5, method="lower"))
    widest = int(gaps.argmax())
    missing = gaps[widest] - usual
    if missing > MAX_MISSING_MM + SAME_POSITION_MM:
        below, above = series.frames[widest : widest + 2]
        raise StudyError(below.file, f"lie too far apart: {missing:.0f} mm of slices are missing", above.file)
    # The mean of the ordinary gaps cancels the rounding of single positions.
    return float(gaps[np.abs(gaps - usual) < usual / 4].mean())
