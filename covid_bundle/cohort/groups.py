"""Which cases belong together, so that no split may part them."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from covid_bundle.cohort.cache import PreparedCase
from covid_bundle.cohort.table import Case
from covid_bundle.imaging.cropping import resize

THUMBNAIL_SIZE = 24
# Correlations of thumbnails: a picture saved again, and the next slice of the same scan.
DUPLICATE_LIKENESS = 0.9995
NEIGHBOUR_LIKENESS = 0.98
BLOCK_ROWS = 1024


def patient_key(patient: str) -> str:
    """Equal for an id in another letter case, without the zeros that a spreadsheet drops, or with pandas' .0."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", patient).casefold().lstrip("0") or "0"


def owner(case: Case) -> str:
    """Its patient or, if that is unknown, itself."""
    return f"patient {patient_key(case.patient)}" if case.patient else str(case.identity)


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
    flat = np.flatnonzero([each.slice_count == 1 and each.images().ndim == 3 for each in cases])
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
