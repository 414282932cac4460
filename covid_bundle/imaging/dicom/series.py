"""Sorting a study's frames into series of one geometry."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from covid_bundle.errors import StudyError
from covid_bundle.imaging.dicom.header import Frame, SeriesTags

GEOMETRY_TOLERANCE = 0.01  # of a direction cosine, and of a pixel's size in mm
SAME_POSITION_MM = 0.05
MAX_TILT_DEGREES = 35  # gantries tilt by up to 30


@dataclass(frozen=True)
class Series:
    """Frames that share their series tags, size, spacing and orientation."""

    frames: tuple[Frame, ...]

    @property
    def tags(self) -> SeriesTags:
        return self.frames[0].series

    @property
    def fault(self) -> StudyError | None:
        return next((frame.fault for frame in self.frames if frame.fault), None)

    @cached_property
    def normal(self) -> NDArray[np.float64] | None:
        """The unit vector across the slices, pointing to the head if they are axial; None without geometry."""
        first = self.frames[0]
        if not has_geometry(first):
            return None
        normal = np.cross(*np.reshape(first.orientation, (2, 3)))  # type: ignore[arg-type]
        length = np.linalg.norm(normal)
        return normal / np.copysign(length, normal[2]) if length > 0.5 else None

    @property
    def is_axial(self) -> bool:
        return self.normal is not None and bool(self.normal[2] >= np.cos(np.radians(MAX_TILT_DEGREES)))

    @cached_property
    def heights_mm(self) -> NDArray[np.float64]:
        """How far along the normal each frame lies."""
        if self.normal is None:
            return np.zeros(len(self.frames))
        return np.array([frame.position for frame in self.frames]) @ self.normal

    @cached_property
    def levels(self) -> NDArray[np.intp]:
        """For each frame, the rank of its position from the feet. Frames at one position share a rank."""
        order = np.argsort(self.heights_mm, kind="stable")
        levels = np.zeros(len(order), np.intp)
        levels[order[1:]] = np.cumsum(np.diff(self.heights_mm[order]) > SAME_POSITION_MM)
        return levels

    @property
    def slice_count(self) -> int:
        return len(self.frames) if self.normal is None else int(self.levels.max()) + 1

    @property
    def length_mm(self) -> float:
        return float(np.ptp(self.heights_mm))

    @cached_property
    def has_hole(self) -> bool:
        gaps = np.diff(np.sort(self.heights_mm))
        return len(gaps) > 1 and bool(gaps.max() > 1.5 * gaps.min())

    def is_continued_by(self, other: "Series") -> bool:
        """Whether all of the other's slices lie in this one's holes or just past its ends, as if they were its own."""
        if self.normal is None or not other.is_axial or self.slice_count < 2:
            return False
        heights = np.array([frame.position for frame in other.frames]) @ self.normal
        step = np.median(np.diff(np.sort(self.heights_mm)))
        nearest = np.abs(heights[:, None] - self.heights_mm).min(1) / max(step, SAME_POSITION_MM)
        return bool(0.6 < nearest.min() < 2.5)

    @property
    def thickness_mm(self) -> float | None:
        step = self.length_mm / max(self.slice_count - 1, 1)
        return self.frames[0].thickness_mm or step or None


def has_geometry(frame: Frame) -> bool:
    return bool(frame.position and frame.orientation and frame.pixel_spacing and min(frame.pixel_spacing) > 0)


def group_series(frames: Iterable[Frame]) -> list[Series]:
    """A series UID may be empty or cover several stacks, so every tag that tells two apart is used beside it."""
    groups: dict[object, list[list[Frame]]] = defaultdict(list)
    for frame in frames:
        tags, layout = frame.series, frame.layout
        size = (layout.rows, layout.columns, layout.samples) if layout else None
        # Where there is a number or a UID, descriptions do not count: some scanners vary them from slice to slice.
        name = (tags.uid, tags.number) if tags.uid or tags.number else tags.description
        stacks = groups[name, tags.modality, tags.kernel, "LOCALIZER" in tags.image_type, size, has_geometry(frame)]
        if (stack := next((stack for stack in stacks if _same_geometry(stack[0], frame)), None)) is not None:
            stack.append(frame)
        else:
            stacks.append([frame])
    return [Series(tuple(stack)) for stacks in groups.values() for stack in stacks]


def _same_geometry(a: Frame, b: Frame) -> bool:
    if not has_geometry(a):
        return True
    ours, theirs = ((*(frame.orientation or ()), *(frame.pixel_spacing or ())) for frame in (a, b))
    return ours == theirs or all(abs(x - y) <= GEOMETRY_TOLERANCE for x, y in zip(ours, theirs, strict=True))
