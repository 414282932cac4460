"""Masked studies on disk, as the slices that training draws from. An entry is named as in ``cohort.cache``."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covid_bundle import processes
from covid_bundle.cohort import masks
from covid_bundle.cohort.cache import Exclusion, PreparedCase, cache_folder, code_digest, is_whole, stamps
from covid_bundle.cohort.masks import MaskedStudy, outlining_masks, read_masked_cases
from covid_bundle.cohort.table import Case
from covid_bundle.imaging.files import exists
from covid_bundle.output import atomic, write_json
from covid_bundle.training.outlining import storage
from covid_bundle.training.outlining.storage import training_slices


@dataclass(frozen=True)
class MaskedCase(PreparedCase):
    """A case whose file holds an array of ``storage.SLICE``.

    Attributes:
        mask_fingerprint: equal for equal masks.
        marks: for each slice, 0 if its masks are empty, 1 if it has lung, and 2 if it has a lesion.
        gap_mm: from one slice to the next.
    """

    mask_fingerprint: str
    marks: Sequence[int]
    gap_mm: float

    def slices(self) -> NDArray[np.void]:
        return np.load(self.file, mmap_mode="r")

    def images(self) -> NDArray[Any]:
        """(slices, size, size) in HU."""
        return self.slices()["hu"]

    @property
    def record(self) -> str:
        return f"{self.fingerprint} {self.case.split} {self.mask_fingerprint}"


def prepare_masked(cases: Sequence[Case], cache_dir: Path | None = None) -> tuple[list[MaskedCase], list[Exclusion]]:
    """Prepare what is not yet cached. A case that cannot be prepared is left out, and the others go on."""
    folder = cache_folder(cache_dir)
    if processes.count() > 1:
        _prepare(list(processes.own_share(cases)), folder)
        processes.wait_for_all()
    return _prepare(cases, folder)


def _prepare(cases: Sequence[Case], folder: Path) -> tuple[list[MaskedCase], list[Exclusion]]:
    code = code_digest(), *(Path(module.__file__ or "").read_bytes() for module in (masks, storage))
    entries = {id(case): folder / f"{_entry_name(case, code)}.json" for case in cases}
    excluded = []
    for case, outcome in read_masked_cases([case for case in cases if not is_whole(entries[id(case)])]):
        if isinstance(outcome, Exclusion):
            excluded.append(outcome)
        else:
            _store(outcome, entries[id(case)])
    prepared = [
        MaskedCase(case, entry.with_suffix(".npy"), "ct", **json.loads(entry.read_bytes()))
        for case in cases
        if is_whole(entry := entries[id(case)])
    ]
    return prepared, excluded


def _entry_name(case: Case, code: object) -> str:
    files = [path and exists(path) and stamps(path) for path in (case.image, *outlining_masks(case))]
    return hashlib.sha256(ascii((code, case.study_key, files)).encode()).hexdigest()[:40]


def _store(masked: MaskedStudy, entry: Path) -> None:
    slices = training_slices(masked.study.hu, masked.lungs, masked.lesions)
    with atomic(entry.with_suffix(".npy")) as draft:
        np.save(draft, slices)
    has_lung, has_lesion = slices["masks"].max((2, 3)).T > 0
    facts = {
        "slice_count": len(slices),
        "fingerprint": masked.fingerprint,
        "scanner": masked.scanner,
        "mask_fingerprint": hashlib.sha256(slices["masks"].tobytes() + slices["known"].tobytes()).hexdigest()[:16],
        "marks": np.where(has_lesion, 2, has_lung).tolist(),
        "gap_mm": masked.study.spacing[0],
    }
    write_json(entry, facts)
