"""A folder of slice pictures as a CT volume, whose Hounsfield units and spacing are estimates."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from covid_bundle.errors import StudyError
from covid_bundle.imaging.files import File
from covid_bundle.imaging.grid import Grid
from covid_bundle.imaging.limits import check_size
from covid_bundle.imaging.orientation import Reorientation, slice_positions_mm
from covid_bundle.imaging.picture import FIELD_MM, estimated_hu, read_picture
from covid_bundle.imaging.picture_check import looks_like, refusal
from covid_bundle.imaging.study import Study, to_hu
from covid_bundle.threads import map_in_threads

CHEST_MM = 300  # the usual length of a chest series
THICKEST_MM = 10  # so that a few chosen slices count as a part of a chest
CHECKED_PICTURES = 8


def in_natural_order(files: Iterable[File]) -> tuple[File, ...]:
    """``9.png`` comes before ``10.png``."""

    def key(file: File) -> list[str | int]:
        return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(file).casefold())]

    return tuple(sorted(files, key=key))


def read_stack(source: str, files: Sequence[File], gap_mm: float = 0) -> Study:
    """``files`` run from the head down."""
    shape = read_picture(files[0]).grey.shape
    check_size(source, len(files), *shape)
    pixel_mm = FIELD_MM / max(shape)
    stored_affine = np.diag([pixel_mm, pixel_mm, -min(THICKEST_MM, CHEST_MM / len(files)), 1])
    reorientation = Reorientation.of(stored_affine)
    affine = reorientation.apply_to_affine(stored_affine, (*shape[::-1], len(files)))
    grid = Grid(affine, slice_positions_mm(affine, len(files)), reorientation, gap_mm, is_estimated=True)
    sampled = [files[-1 - index] for index in grid.sampled]
    pictures = map_in_threads(lambda file: read_picture(file).grey, sampled)
    for file, grey in zip(sampled, pictures, strict=True):
        if grey.shape != shape:
            raise StudyError(files[0], "differ in size, and so are not slices of one series", file)
    if looks_like("ct", pictures[:: -(-len(pictures) // CHECKED_PICTURES)]).mean() < 0.5:
        raise refusal(source, "something_else", "ct")
    return Study(np.stack(map_in_threads(lambda grey: to_hu(estimated_hu(grey)), pictures)), grid)
