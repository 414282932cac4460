"""A series may pass over the same anatomy more than once: as copied files, or as phases. Neither may be stacked."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress, groupby, pairwise

import numpy as np

from covid_bundle.errors import StudyError
from covid_bundle.imaging.dicom.header import Frame, is_valid_uid
from covid_bundle.imaging.dicom.pixels import decode, rescale
from covid_bundle.imaging.dicom.series import SAME_POSITION_MM, Series

STEP_TOLERANCE = 0.25
MIN_SWEEP_SLICES = 4
WHOLE_SWEEP = 0.7  # of the series' length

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
    """A copy has the same position, and the same trustworthy instance UID or the same pixels."""
    if series.slice_count == len(series.frames):
        return series
    instances = [(frame.sop_uid, frame.index, frame.acquisition) for frame in series.frames]
    one_place_each = len(set(instances)) == len(set(zip(instances, series.levels, strict=True)))
    if one_place_each and all(is_valid_uid(frame.sop_uid) for frame in series.frames):
        series = _first_of_each(series, instances)
    crowded = np.bincount(series.levels)[series.levels] > 1
    digests = pixel_digests(list(compress(series.frames, crowded)))
    return _first_of_each(series, list(zip(series.levels, map(digests.get, series.frames), strict=True)))


def _first_of_each(series: Series, identities: Sequence[Hashable]) -> Series:
    first = {identity: index for index, identity in reversed(list(enumerate(identities)))}
    return _subset(series, sorted(first.values()))


def pixel_digests(frames: Sequence[Frame]) -> dict[Frame, str]:
    """Equal for two frames with the same Hounsfield units. One that cannot be read equals no other."""
    digests = {frame: f"{frame.file}#{frame.index}" for frame in frames}
    for _, group in groupby((frame for frame in frames if not frame.fault), lambda frame: frame.file):
        own = list(group)
        with suppress(StudyError):
            for frame, stored in zip(own, decode(own[0], [frame.index for frame in own]), strict=True):
                digests[frame] = hashlib.sha256(rescale(stored, frame).tobytes()).hexdigest()
    return digests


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


def _numbered_sweeps(series: Series) -> list[list[int]]:
    """The frames by instance number, cut wherever the step changes. Empty unless the numbers are all distinct."""
    numbers = [frame.instance_number for frame in series.frames]
    if None in numbers or len(set(numbers)) < len(numbers):
        return []
    sweeps: list[list[int]] = [[]]
    for index in np.argsort(np.array(numbers)).tolist():
        if len(sweeps[-1]) > 1:
            step, next_step = np.diff(series.heights_mm[[*sweeps[-1][-2:], index]])
            if abs(next_step - step) >= STEP_TOLERANCE * abs(step):
                sweeps.append([])
        sweeps[-1].append(index)
    return sweeps


def _split_by_numbering(series: Series) -> list[Series]:
    """Split where the instance numbers count evenly through the whole range, and then through it again."""
    sweeps = [_subset(series, sweep) for sweep in _numbered_sweeps(series)]
    if len(sweeps) > 1 and all(
        len(sweep.frames) == sweep.slice_count >= MIN_SWEEP_SLICES and sweep.length_mm >= WHOLE_SWEEP * series.length_mm
        for sweep in sweeps
    ):
        return sweeps
    if series.slice_count == len(series.frames):
        return [series]
    first, second = np.flatnonzero(series.levels == np.bincount(series.levels).argmax())[:2]
    cause = "are different images at one position, and nothing tells their phases apart"
    fault = StudyError(series.frames[first].file, cause, series.frames[second].file)
    return [Series((replace(series.frames[0], fault=fault), *series.frames[1:]))]
