"""A study with the masks that a cohort table names for it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from covid_bundle.cohort.cache import Exclusion, study_is_gone
from covid_bundle.cohort.table import LESION_COLUMN, LUNG_COLUMN, Case
from covid_bundle.errors import StudyError, UnsupportedStudyError
from covid_bundle.imaging import Scan, Study, find_scan, find_scans
from covid_bundle.imaging.even_grid import EvenGrid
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
            yield case, Exclusion(case, error)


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
            fault = error
        for key, unfound in waiting.items():
            yield from ((case, Exclusion(case, fault or study_is_gone(image, key))) for case in unfound)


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
        try:
            lungs, lesions = (
                _fitted(path, masks[path], study, scan) if path else None for path in (lung_mask, lesion_mask)
            )
        except StudyError as error:
            faults.append(error)
            continue
        if lungs is not None and lesions is not None:
            lungs |= lesions
        return MaskedStudy(study, lungs, lesions, scan.scanner)
    raise faults[0]


def _read_mask(path: Path) -> Study:
    if not exists(path):
        raise StudyError(path, "does not exist")
    if not File(str(path)).has_suffix(*VOLUME_SUFFIXES):
        raise StudyError(path, "is not a NIfTI, NRRD or MetaImage file, which a mask must be")
    return read_volume(File(str(path)))


def _fitted(path: Path, mask: Study, image: Study, scan: Scan) -> Mask:
    """It may lie on the source's grid, or on the even one that we write for a tilted or uneven source."""
    grid, plane = image.grid, image.hu.shape[1:]
    if not (fault := _misfit(mask, grid.affine, (len(grid.z_mm), *plane))):
        return grid.sample(mask.hu) > 0
    even = EvenGrid.of(grid)
    if _misfit(mask, even.affine, even.shape(*plane)):
        raise StudyError(path, f"are not on one grid: {fault}", scan.source)
    return grid.sample(even.take_back(mask.hu)) > 0


def _misfit(mask: Study, affine: NDArray[np.float64], shape: tuple[int, ...]) -> str | None:
    if mask.hu.shape != shape:
        own, wanted = (" x ".join(map(str, each[::-1])) for each in (mask.hu.shape, shape))
        return f"the mask has {own} voxels, and the image {wanted}"
    corners = np.vstack([np.indices((2, 2, 2)).reshape(3, -1) * (np.array(shape)[:, None] - 1), np.ones(8)])
    apart_mm = (mask.grid.affine - affine) @ corners
    if np.abs(np.linalg.solve(affine, apart_mm)).max() > GRID_TOLERANCE_VOXELS:
        return f"the mask lies up to {np.linalg.norm(apart_mm, axis=0).max():.1f} mm away"
    return None
