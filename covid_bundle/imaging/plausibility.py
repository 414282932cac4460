"""Checking what a CT's header says against what its voxels show."""

import numpy as np

from covid_bundle.errors import StudyError, UnsupportedStudyError
from covid_bundle.imaging.outlining.framing import bounding_box
from covid_bundle.imaging.outlining.lungs import Lungs
from covid_bundle.imaging.outlining.outline import Box, Outline
from covid_bundle.imaging.study import Study

DARKEST_HU = -200  # every CT has something darker; MR, masks and rescaled copies do not
FIELD_MM = (60, 1500)  # wider than an adult's in cm, and narrower than a newborn's chest
BONE_HU = 180
SURE_SHARE = 0.7  # of the slices: a heart full of contrast outweighs the spine in fewer
FRONT_LUNG_SHARE = 0.53  # the heart leaves the front half less of the lungs than this, unless their back is airless
PARTED_SHARE = 0.3  # no level from front to back has so little lung, of what the fullest levels on both sides have


def check_units(source: str, study: Study) -> None:
    """Of its values and of its lengths."""
    sample = study.hu[:: -(-len(study.hu) // 16), ::4, ::4]

    def share(low: int, high: int) -> float:
        return float(np.mean((sample >= low) & (sample <= high)))

    not_hu = "is not a CT in Hounsfield units"
    if study.series_uid is None and sample.min() > DARKEST_HU and (lowest := study.hu.min()) > DARKEST_HU:
        raise UnsupportedStudyError(source, f"{not_hu}: its lowest value is {lowest}")
    if share(850, 1200) > 0.05 and share(-900, -300) < 0.005:
        raise UnsupportedStudyError(source, f"{not_hu}: its air is near 0 and its tissue near 1000, as if not rescaled")
    if share(-200, 200) < 0.1 * share(-900, -500) and share(-900, -500) < 0.2:
        raise UnsupportedStudyError(source, f"{not_hu}: it has no soft tissue near 0, as if masked or rescaled twice")
    width_mm = max(np.multiply(study.hu.shape[1:], study.spacing[1:]))
    if not FIELD_MM[0] <= width_mm <= FIELD_MM[1]:
        raise UnsupportedStudyError(source, f"is {width_mm:.3g} mm wide by its header; is its voxel size not in mm?")


def check_orientation(source: str, lungs: Lungs) -> None:
    """Only whole lungs have a shape to go by."""
    if not (lungs.outline.in_slice.any() and lungs.coverage == "whole"):
        return
    wrong = "so its header is wrong about how the patient lies"
    lung_columns = (lungs.outline.labels > 0).sum(0, np.int16)
    box = bounding_box(lung_columns > 0)
    by_row = lung_columns[box].sum(1)  # from the front
    front, back = np.array_split(by_row, 2)
    middle = by_row[len(by_row) // 3 : -(len(by_row) // 3) or None]
    if middle.min() < PARTED_SHARE * min(front.max(), back.max(initial=0)):
        raise StudyError(source, f"has one lung in front of the other, {wrong}")
    in_front, behind = _spine_shares(lungs.outline, box)
    if in_front >= SURE_SHARE or (front.sum() > FRONT_LUNG_SHARE * by_row.sum() and in_front >= behind):
        raise StudyError(source, f"has its spine in front, {wrong}")


def _spine_shares(outline: Outline, box: Box) -> tuple[float, float]:
    """The share of the slices with much more bone before the middle of the chest than behind, and the reverse."""
    rows, columns = box
    depth, width = rows.stop - rows.start, columns.stop - columns.start
    between_lungs = slice(columns.start + round(0.38 * width), columns.stop - round(0.38 * width))
    bone = (outline.hu[outline.in_slice, :, between_lungs] > BONE_HU).sum(2)
    front, back = bone[:, : rows.start + round(0.4 * depth)].sum(1), bone[:, rows.stop - round(0.4 * depth) :].sum(1)
    return float(np.mean(front > 1.3 * back)), float(np.mean(back > 1.3 * front))
