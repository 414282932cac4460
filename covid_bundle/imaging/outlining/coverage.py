"""Whether a study holds the whole of the lungs."""

from typing import Literal

import numpy as np

from covid_bundle.imaging.outlining.outline import NOT_LUNG, Outline

Coverage = Literal["whole", "part"]

# Lungs taper to each end. An edge of the volume that cuts them where they have this much of their largest section has
# taken about a sixth of their length.
MAX_CUT_SECTION = 0.5
MIN_LENGTH_TO_WIDTH = 0.4  # lungs are about as long as the pair is wide; a shallow breath leaves over half of that
MIN_WIDTH_MM = 60.0  # a newborn's are wider


def coverage_of(outline: Outline) -> Coverage:
    """A chest whose apices, bases or sides are only a little cut is whole. The outline must have some lung."""
    lung = outline.labels != NOT_LUNG
    across = lung.sum(0, np.int32)
    by_slice, by_row, by_column = np.array([np.count_nonzero(each) for each in lung]), across.sum(1), across.sum(0)
    cuts = [by_slice[0] / by_slice.max(), by_slice[-1] / by_slice.max()]
    for sections, span, limit in zip((by_row, by_column), outline.box, outline.study_shape, strict=True):
        if span.start == 0:
            cuts.append(sections[0] / sections.max())
        if span.stop == limit:
            cuts.append(sections[-1] / sections.max())
    slice_mm, _, column_mm = outline.spacing_mm
    length_mm = np.count_nonzero(by_slice) * slice_mm
    width_mm = (np.ptp(np.flatnonzero(by_column)) + 1) * column_mm
    has_the_shape = width_mm >= MIN_WIDTH_MM and length_mm >= MIN_LENGTH_TO_WIDTH * width_mm
    return "whole" if has_the_shape and max(cuts) <= MAX_CUT_SECTION else "part"
