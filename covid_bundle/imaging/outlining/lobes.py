"""Lobe masks that other programs have made: finding a study's, and laying it over our outline."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from covid_bundle.errors import SettingError, StudyError
from covid_bundle.imaging.files import File
from covid_bundle.imaging.outlining.lungs import Lungs
from covid_bundle.imaging.outlining.measurement import LOBES
from covid_bundle.imaging.outlining.outline import NOT_LUNG
from covid_bundle.imaging.scan import DicomScan, Scan
from covid_bundle.imaging.volume import VOLUME_SUFFIXES, read_volume

# Each program's label for each of LOBES. Which one a mask has shows in where its labels lie.
NUMBERINGS = {
    "lungmask": (3, 4, 5, 1, 2),
    "TotalSegmentator 2": (12, 13, 14, 10, 11),
    "TotalSegmentator 1": (15, 16, 17, 13, 14),
    "right to left, each from the top": (1, 2, 3, 4, 5),
}
FILE_OF_LOBE = tuple(f"lung_{level}_lobe_{side}.nii.gz" for side, _, level in (lobe.partition("_") for lobe in LOBES))
IS_LEFT = np.array([lobe.startswith("left") for lobe in LOBES])
NAME_ENDINGS = ("", "_lobes", "_mask", "_seg")
MIN_AGREEMENT = 0.7  # the share of the labelled lung that must lie on its lobe's side
MIN_LABELLED = 0.4  # of each lung; other programs may leave out what is consolidated
GRID_TOLERANCE_MM = 0.5
NO_LOBE = len(LOBES)


@dataclass(frozen=True)
class LobeMasks:
    """What ``--lobes`` names: one study's label map or TotalSegmentator folder, or a folder with one for each study."""

    path: Path

    @classmethod
    def at(cls, path: str | os.PathLike[str] | None) -> "LobeMasks | None":
        if path is not None and not Path(str(path)).exists():
            raise SettingError(f"The lobe masks {path} do not exist.")
        return None if path is None else cls(Path(str(path)))

    def check(self, scans: Iterable[Scan]) -> Iterable[Scan]:
        """The same scans, unless there are several for the mask of one."""
        if self.for_one_study and len(scans := list(islice(scans, 2))) > 1:
            raise SettingError(f"{self.path} has the lobes of one study; for several, name a folder of masks.")
        return scans

    def stamp(self, scan: Scan) -> list[object]:
        """Changes whenever what the study gets from here may have."""
        try:
            return [file.stamp() for file in self.files_of(scan)]
        except (StudyError, OSError):
            return [str(self.path)]

    @property
    def for_one_study(self) -> bool:
        return self.path.is_file() or (self.path / FILE_OF_LOBE[0]).is_file()

    def files_of(self, scan: Scan) -> list[File]:
        """One label map, or a file for each lobe. Raises StudyError if the study has none."""
        found = self.path if self.for_one_study else self._named_after(scan)
        return [File(str(found))] if found.is_file() else [File(str(found / name)) for name in FILE_OF_LOBE]

    def _named_after(self, scan: Scan) -> Path:
        name = os.path.basename(os.path.abspath(scan.source))
        suffix = next((suffix for suffix in (*VOLUME_SUFFIXES, ".zip") if name.lower().endswith(suffix)), "")
        names = [name[: len(name) - len(suffix)]]
        if isinstance(scan, DicomScan):
            names[:0] = [own for own in (scan.series_uid, scan.tags.accession) if own and own == Path(own).name]
        for stem in (own + ending for own in names for ending in NAME_ENDINGS):
            if (self.path / stem / FILE_OF_LOBE[0]).is_file():
                return self.path / stem
            for file in (self.path / (stem + suffix) for suffix in VOLUME_SUFFIXES):
                if file.is_file() and file.resolve() != Path(scan.source).resolve():
                    return file
        raise StudyError(self.path, "has no lobe mask that is named after this study")


def read_lobes(files: list[File], lungs: Lungs) -> NDArray[np.uint8]:
    """Each pixel's lobe on the outline's grid, as an index of LOBES. Lung without a label joins the nearest lobe.

    Raises:
        StudyError: if the mask is not this study's, or holds no lobes.
    """
    masks = [_on_outline_grid(file, lungs) for file in files]
    if len(masks) == 1:
        candidates = [_by_lobe([masks[0] == label for label in labels]) for labels in NUMBERINGS.values()]
    else:
        candidates = [_by_lobe([mask > 0 for mask in masks])]
    lung = lungs.outline.labels != NOT_LUNG
    sided = [np.where(np.append(IS_LEFT, False)[each] == lungs.left, each, NO_LOBE) for each in candidates]
    counts = [np.count_nonzero(each[lung] != NO_LOBE) for each in sided]
    best = int(np.argmax(counts))
    lobes, labelled = sided[best], sided[best] != NO_LOBE
    sides = [side for side in (lung & ~lungs.left, lung & lungs.left) if side.any()]
    agrees = counts[best] >= MIN_AGREEMENT * np.count_nonzero(candidates[best][lung] != NO_LOBE)
    if not agrees or any(labelled[side].mean() < MIN_LABELLED for side in sides):
        raise StudyError(files[0], "does not hold the lobes of these lungs, as lungmask or TotalSegmentator label them")
    for side in sides:
        lobes[side] = _nearest(lobes, labelled & side, lungs.outline.spacing_mm)[side]
    return np.where(lung, lobes, 0).astype(np.uint8)


def _by_lobe(masks: list[NDArray[np.bool_]]) -> NDArray[np.uint8]:
    return np.select(masks, np.arange(len(LOBES), dtype=np.uint8), np.uint8(NO_LOBE))


def _nearest(lobes: NDArray[np.uint8], known: NDArray[np.bool_], spacing_mm: tuple[float, ...]) -> NDArray[np.uint8]:
    from scipy import ndimage  # slow to import, and most studies come without lobes

    step = 2 if known[:, ::2, ::2].any() else 1  # a quarter of the work, for a border that is a guess anyway
    coarse, sampling = np.s_[:, ::step, ::step], np.multiply(spacing_mm, (1, step, step))
    nearest = ndimage.distance_transform_edt(~known[coarse], sampling, return_distances=False, return_indices=True)
    return np.where(known, lobes, lobes[coarse][tuple(nearest)].repeat(step, 1).repeat(step, 2))


def _on_outline_grid(file: File, lungs: Lungs) -> NDArray[np.int16]:
    """Both programs write on the grid of their input, so any other grid is that of another study or series."""
    study, outline = lungs.study, lungs.outline
    mask = read_volume(file)
    shape = (len(study.grid.z_mm), *study.hu.shape[1:])
    corners = np.array([[0, 0, 0, 1], [*(size - 1 for size in shape), 1]]).T
    if mask.hu.shape != shape or np.abs((mask.affine - study.grid.affine) @ corners).max() > GRID_TOLERANCE_MM:
        raise StudyError(file, "is not on the grid of the series that is scored")
    rows, columns = (
        span.start + (2 * np.arange(size) + 1) * (span.stop - span.start) // (2 * size)
        for span, size in zip(outline.box, outline.labels.shape[1:], strict=True)
    )
    return study.grid.sample(mask.hu)[:, rows][:, :, columns]
