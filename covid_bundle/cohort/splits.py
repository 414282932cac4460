"""Splitting cases so that nothing which belongs together is parted."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from covid_bundle.cohort.cache import PreparedCase
from covid_bundle.cohort.table import Case, Split
from covid_bundle.imaging.cropping import resize

SHARES: dict[Split, float] = {"train": 0.6, "val": 0.2, "test": 0.2}
THUMBNAIL_SIZE = 24
# Correlations of thumbnails: a picture saved again, and the next slice of the same scan.
DUPLICATE_LIKENESS = 0.9995
NEIGHBOUR_LIKENESS = 0.98
BLOCK_ROWS = 1024


def patient_key(patient: str) -> str:
    """Equal for an id in another letter case, or without the zeros that a spreadsheet drops."""
    return patient.casefold().lstrip("0") or "0"


def connect(cases: Sequence[Case], digests: Sequence[str], pairs: Iterable[tuple[int, int]] = ()) -> list[int]:
    """A group for each case. Cases share one if they have the same patient or pixel digest, or are one of ``pairs``."""
    groups = DisjointSet(range(len(cases)))
    first_with_pixels: dict[str, int] = {}
    first_of_patient: dict[str, int] = {}
    for index, (case, digest) in enumerate(zip(cases, digests, strict=True)):
        groups.merge(index, first_with_pixels.setdefault(digest, index))
        if case.patient:
            groups.merge(index, first_of_patient.setdefault(patient_key(case.patient), index))
    for a, b in pairs:
        groups.merge(a, b)
    return [groups[index] for index in range(len(cases))]


def inseparable_groups(cases: Sequence[PreparedCase]) -> list[int]:
    """Group by patient, by duplicate images and, where the patient is unknown, by near-identical slices."""
    return connect([each.case for each in cases], [each.fingerprint for each in cases], _alike_pairs(cases))


def _alike_pairs(cases: Sequence[PreparedCase]) -> Iterable[tuple[int, int]]:
    flat = np.flatnonzero([each.slice_count == 1 for each in cases])
    thumbnails = np.zeros((len(flat), THUMBNAIL_SIZE**2), np.float32)
    for row, index in enumerate(flat.tolist()):
        thumbnail = resize(cases[index].images()[0], THUMBNAIL_SIZE).ravel()
        centred = thumbnail - thumbnail.mean()
        thumbnails[row] = centred / (np.linalg.norm(centred) or 1)
    needed = np.array(
        [DUPLICATE_LIKENESS if cases[index].case.patient else NEIGHBOUR_LIKENESS for index in flat.tolist()]
    )
    for start in range(0, len(flat), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        rows, columns = np.nonzero(thumbnails[block] @ thumbnails.T >= needed[block, None])
        yield from zip(flat[rows + start].tolist(), flat[columns].tolist(), strict=True)


def assign_splits(
    labels: Sequence[str], groups: Sequence[int], seed: int, shares: Mapping[Split, float] = SHARES
) -> list[Split]:
    """Deal whole groups out, label by label, each to the split that is furthest behind its share.

    Unlike scikit-learn's splitters this serves a label with only a few groups: its first three go to different splits.
    """
    members = defaultdict(list)
    for label, group in zip(labels, groups, strict=True):
        members[group].append(label)
    overall = Counter(labels)
    order = list(members)
    random.Random(seed).shuffle(order)
    # A group that could overfill a small split is dealt first, and so goes to training.
    order.sort(key=lambda group: len(members[group]) < min(shares.values()) * overall[members[group][0]] / 2)
    dealt: Counter[tuple[str, Split]] = Counter()
    split_of = {}
    for group in order:
        rarest = min(members[group], key=lambda label: (overall[label], label))
        split_of[group] = min(shares, key=lambda split: dealt[rarest, split] / shares[split])
        dealt.update((label, split_of[group]) for label in members[group])
    return [split_of[group] for group in groups]
