"""A study with the masks that a cohort table names for it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from covid_bundle.cohort.cache import Exclusion
from covid_bundle.cohort.table import LESION_COLUMN, LUNG_COLUMN, Case
from covid_bundle.errors import StudyError, UnsupportedStudyError
from covid_bundle.imaging import Scan, Study, find_scan, find_scans
from covid_bundle.imaging.files import File, exists
from covid_bundle.imaging.volume import VOLUME_SUFFIXES, read_volume
from covid_bundle.progress import track

SLICE_GAP_MM = 3.0  # thinner slices are skipped, as in prediction; it is fixed, so that a study has one fingerprint
GRID_TOLERANCE_VOXELS = 0.5  # by which a mask's corner may lie off its image's: file formats round positions

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class MaskedStudy:
    """The masks have the shape of ``study.hu``, and are None where they are unknown. The lungs include the lesions."""

    study: Study
    lungs: Mask | None
    lesions: Mask | None
    scanner: str

    @property
    def fingerprint(self) -> str:
        """Equal for equal images."""
        return hashlib.sha256(self.study.hu.tobytes()).hexdigest()[:16]


def outlining_masks(case: Case) -> tuple[Path | None, Path | None]:
    return case.masks.get(LUNG_COLUMN), case.masks.get(LESION_COLUMN)


def with_masks(cases: Iterable[Case]) -> list[Case]:
    return [case for case in cases if any(outlining_masks(case))]


def mask_kind(case: Case) -> str:
    """What is outlined in a case: "lungs", "lesions" or "lungs and lesions"."""
    return " and ".join(name for name, path in zip(("lungs", "lesions"), outlining_masks(case), strict=True) if path)


def read_masked_cases(cases: Sequence[Case]) -> Iterator[tuple[Case, MaskedStudy | Exclusion]]:
    """Each case with its study, or with why it has none. Those of one export come together."""
    for case, scan in track(_scans(cases), "Reading", "cases", len(cases)):
        try:
            yield case, scan if isinstance(scan, Exclusion) else read_masked(scan, *outlining_masks(case))
        except StudyError as error:
            yield case, Exclusion(case, str(error))


def _scans(cases: Sequence[Case]) -> Iterator[tuple[Case, Scan | Exclusion]]:
    """The headers of an export are read once, however many of its studies are wanted."""
    wanted: dict[tuple[Path, bool], dict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
    for case in cases:
        wanted[case.image, bool(case.study_key)][case.study_key].append(case)
    for (image, keyed), waiting in wanted.items():
        fault = None
        try:
            for scan in find_scans(image) if keyed else [find_scan(image)]:
                yield from ((case, scan) for case in waiting.pop(scan.key if keyed else "", ()))
        except StudyError as error:
            fault = str(error)
        for key, unfound in waiting.items():
            yield from (
                (case, Exclusion(case, fault or f"{image} no longer holds the study {key}.")) for case in unfound
            )


def read_masked(scan: Scan, lung_mask: Path | None, lesion_mask: Path | None) -> MaskedStudy:
    """Read the series that the masks were drawn on. Any value above 0 marks a voxel, and axes may be in any order.

    Raises:
        StudyError: if a file cannot be read, or a mask lies on the grid of no series.
    """
    masks = {path: _read_mask(path) for path in (lung_mask, lesion_mask) if path}
    faults = []
    for study in scan.read(SLICE_GAP_MM):
        if not isinstance(study, Study):
            raise UnsupportedStudyError(scan.source, "is not a CT volume, which outlining needs")
        misfits = [(path, fault) for path, mask in masks.items() if (fault := _misfit(mask, study))]
        if not misfits:
            lungs, lesions = (masks[path].hu > 0 if path else None for path in (lung_mask, lesion_mask))
            if lungs is not None and lesions is not None:
                lungs |= lesions
            return MaskedStudy(study, lungs, lesions, scan.scanner)
        faults += misfits
    path, fault = faults[0]
    raise StudyError(path, f"are not on one grid: {fault}", scan.source)


def _read_mask(path: Path) -> Study:
    if not exists(path):
        raise StudyError(path, "does not exist")
    if not File(str(path)).has_suffix(*VOLUME_SUFFIXES):
        raise StudyError(path, "is not a NIfTI, NRRD or MetaImage file, which a mask must be")
    return read_volume(File(str(path)), SLICE_GAP_MM)


def _misfit(mask: Study, image: Study) -> str | None:
    shapes = [(len(each.grid.z_mm), *each.hu.shape[1:]) for each in (mask, image)]
    if shapes[0] != shapes[1]:
        own, wanted = (" x ".join(map(str, shape[::-1])) for shape in shapes)
        return f"the mask has {own} voxels, and the image {wanted}"
    corners = np.vstack([np.indices((2, 2, 2)).reshape(3, -1) * (np.array(shapes[0])[:, None] - 1), np.ones(8)])
    apart_mm = (mask.grid.affine - image.grid.affine) @ corners
    if np.abs(np.linalg.solve(image.grid.affine, apart_mm)).max() > GRID_TOLERANCE_VOXELS:
        return f"the mask lies up to {np.linalg.norm(apart_mm, axis=0).max():.1f} mm away"
    return None if mask.hu.shape == image.hu.shape else "their slices are unlike distances apart"
