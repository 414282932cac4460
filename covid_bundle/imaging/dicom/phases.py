"""A series may pass over the same anatomy more than once: as copied files, or as phases. Neither may be stacked."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from covid_bundle.errors import StudyError
from covid_bundle.imaging.dicom.header import Frame, is_valid_uid
from covid_bundle.imaging.dicom.pixels import decode, rescale
from covid_bundle.imaging.dicom.series import SAME_POSITION_MM, Series

# What may tell the passes of a series apart, in the order that we trust.
PASS_MARKS: tuple[Callable[[Frame], Hashable], ...] = (
    lambda frame: frame.acquisition,
    lambda frame: (frame.thickness_mm or 0, frame.series.description, frame.series.image_type),
)


def separate_passes(series: Series) -> list[Series]:
    """The series without its copies, as one stack a pass, each from feet to head with one frame a position."""
    passes = [_without_copies(series)]
    for mark in PASS_MARKS:
        passes = [part for whole in passes for part in _split_overlapping(whole, mark)]
    passes = [part for whole in passes for part in _split_by_numbering(whole)]
    return [_subset(each, np.argsort(each.heights_mm, kind="stable").tolist()) for each in passes]


def _subset(series: Series, indices: list[int]) -> Series:
    return Series(tuple(series.frames[index] for index in indices))


def _without_copies(series: Series) -> Series:
    """A copy has the same position, and the same pixels or the same trustworthy instance UID."""
    if series.slice_count == len(series.frames):
        return series
    levels = series.levels.tolist()
    crowd = Counter(levels)
    levels_of_instance = defaultdict(set)
    for frame, level in zip(series.frames, levels, strict=True):
        levels_of_instance[frame.sop_uid, frame.index].add(level)
    trust_uids = all(is_valid_uid(uid) and len(found) == 1 for (uid, _), found in levels_of_instance.items())

    def by_uid(frame: Frame, level: int) -> Hashable:
        return (frame.sop_uid, frame.index, frame.acquisition) if trust_uids else id(frame)

    def by_pixels(frame: Frame, level: int) -> Hashable:
        multi_frame = frame.layout is not None and frame.layout.frames > 1
        return (level, pixel_digest(frame)) if crowd[level] > 1 and not multi_frame else id(frame)

    kept = list(range(len(levels)))
    for identity in (by_uid, by_pixels):
        first = {identity(series.frames[index], levels[index]): index for index in reversed(kept)}
        kept = sorted(first.values())
        crowd = Counter(levels[index] for index in kept)
    return _subset(series, kept)


def pixel_digest(frame: Frame) -> str:
    """Equal for two frames with the same Hounsfield units. One that cannot be read equals no other."""
    try:
        return hashlib.sha256(rescale(next(decode([frame])), frame).tobytes()).hexdigest()
    except StudyError:
        return f"{frame.file}#{frame.index}"


def _split_overlapping(series: Series, mark: Callable[[Frame], Hashable]) -> list[Series]:
    """Split where differently marked frames cover the same range. Slabs that follow each other stay together."""
    slabs = defaultdict(list)
    for index, frame in enumerate(series.frames):
        slabs[mark(frame)].append(index)
    spans = {key: (series.heights_mm[slab].min(), series.heights_mm[slab].max()) for key, slab in slabs.items()}
    if all(lower[1] + SAME_POSITION_MM < upper[0] for lower, upper in pairwise(sorted(spans.values()))):
        return [series]
    passes: list[list[Hashable]] = []
    for key in sorted(slabs):  # type: ignore[type-var]
        low, high = spans[key][0] - SAME_POSITION_MM, spans[key][1] + SAME_POSITION_MM
        free = (
            keys for keys in passes if not any(spans[other][0] <= high and low <= spans[other][1] for other in keys)
        )
        if (keys := next(free, None)) is not None:
            keys.append(key)
        else:
            passes.append([key])
    return [_subset(series, [index for key in keys for index in slabs[key]]) for keys in passes]


def _split_by_numbering(series: Series) -> list[Series]:
    """Split repeated positions if the instance numbers count through one whole pass and then the next."""
    count = series.slice_count
    if count == len(series.frames):
        return [series]
    numbers = [frame.instance_number for frame in series.frames]
    if count > 1 and None not in numbers and len(set(numbers)) == len(numbers) and len(numbers) % count == 0:
        runs = np.argsort(np.array(numbers)).reshape(-1, count)
        steps = np.diff(series.levels[runs])
        if ((steps == 1).all(1) | (steps == -1).all(1)).all():
            return [_subset(series, run) for run in runs.tolist()]
    first, second = np.flatnonzero(series.levels == np.bincount(series.levels).argmax())[:2]
    fault = (
        f"{series.frames[first].file} and {series.frames[second].file} are different images at one position, "
        "and nothing tells their phases apart."
    )
    return [Series((replace(series.frames[0], fault=fault), *series.frames[1:]))]
