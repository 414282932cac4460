"""Finding the studies at a path."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from covid_bundle.errors import StudyError, UnsupportedStudyError
from covid_bundle.imaging.dicom.header import MisnamedFileError, read_frames
from covid_bundle.imaging.dicom.index import IndexedStudy, StudyIndex
from covid_bundle.imaging.files import ARCHIVE_SUFFIXES, File, exists, walk
from covid_bundle.imaging.picture import PICTURE_SUFFIXES, Picture
from covid_bundle.imaging.scan import BrokenScan, DicomScan, FileScan, LoadedScan, Scan, StackScan, UnopenedScan
from covid_bundle.imaging.stack import in_natural_order
from covid_bundle.imaging.study import Study
from covid_bundle.imaging.tensors import voxels_and_affine
from covid_bundle.imaging.volume import VOLUME_SUFFIXES, bare_array_fault
from covid_bundle.progress import track

IN_MEMORY = "The study"
MASK_FOLDERS = ("mask", "masks", "segmentation", "segmentations", "lobes")
UNOPENED_SUFFIXES = (
    ".7z",
    ".rar",
    ".iso",
    ".gz",
    ".bz2",
    ".xz",
    ".zst",
    ".npy",
    ".npz",
    ".h5",
    ".hdf5",
    ".mgz",
    ".mnc",
)


def load_study(path: str | os.PathLike[str]) -> Study | Picture:
    """Read a DICOM folder, file or zip, a NIfTI, NRRD or MetaImage file, or a picture.

    Raises:
        StudyError: if ``path`` does not hold exactly one study, or that study cannot be read.
    """
    return next(find_scan(path).read())


def find_scan(path: str | os.PathLike[str], *, stack: bool = False) -> Scan:
    """The one study at ``path``."""
    return _only_scan(path, find_scans(path, stack=stack))


def as_scan(study: Any, *, stack: bool = False) -> Scan:
    """The one study at a path, or a Scan, a Study, a Picture, or a MetaTensor in Hounsfield units."""
    if isinstance(study, Scan):
        return study
    if isinstance(study, str | os.PathLike):
        return find_scan(study, stack=stack)
    if isinstance(study, Study | Picture):
        return LoadedScan(IN_MEMORY, study)
    voxels, affine = voxels_and_affine(study)
    source = str(study.meta.get("filename_or_obj", IN_MEMORY))
    if fault := bare_array_fault(source, study.affine.cpu()):
        return BrokenScan(source, fault)
    return LoadedScan(source, Study.of(voxels, affine))


def _only_scan(path: str | os.PathLike[str], scans: Iterable[Scan]) -> Scan:
    studies: list[Scan] = []
    for scan in scans:
        if not isinstance(scan, UnopenedScan):
            studies.append(scan)
        if len(studies) > 1:
            raise StudyError(path, "holds more than one study, where one is needed")
    return studies[0] if studies else scan


def find_scans(path: str | os.PathLike[str], *, progress: bool = False, stack: bool = False) -> Iterator[Scan]:
    """Every study at or under ``path``, by its headers. Raises StudyError if there is none.

    With ``stack``, the pictures of each folder are the slices of one CT.
    """
    path = Path(path)
    if not exists(path):
        raise StudyError(path, "does not exist")
    found = False
    for scan in _scans(path, progress, stack):
        found = True
        yield scan
    if found:
        return
    if path.is_file() and not path.name.lower().endswith(ARCHIVE_SUFFIXES):
        yield BrokenScan(
            str(path), StudyError(path, "is not a DICOM image, a NIfTI, NRRD or MetaImage volume, or a picture")
        )
    else:
        raise StudyError(path, "holds no DICOM images, volumes or pictures")


def is_mask(file: File, root: Path) -> bool:
    """Whether the file lies in a folder of masks, or is named as one, below ``root``."""
    *folders, name = Path(str(file)).relative_to(root).parts or ("",)
    named = name.lower().partition(".")[0].endswith(("_mask", "-mask", "_seg", "_lobes"))
    return named or any(folder.lower().split()[-1] in MASK_FOLDERS for folder in folders if folder.strip())


def _scans(root: Path, progress: bool, stack: bool) -> Iterator[Scan]:
    loose: list[File] = []
    damaged: dict[str, list[tuple[File, StudyError]]] = defaultdict(list)
    with closing(StudyIndex()) as index:
        for file in track(walk(root), "Reading headers", "files") if progress else walk(root):
            if file.fault:
                yield BrokenScan(str(file), file.fault)
                continue
            try:
                frames = read_frames(file)
            except StudyError as error:
                damaged[file.folder].append((file, error.with_traceback(None)))
                continue
            if frames:
                index.add(frames)
            elif file.hidden or is_mask(file, root):
                continue
            elif file.has_suffix(*PICTURE_SUFFIXES, *VOLUME_SUFFIXES):
                loose.append(file)
            elif file.has_suffix(*UNOPENED_SUFFIXES):
                cause = "may hold a study, in a form that we do not read; unpack it, or convert it to DICOM or NIfTI"
                yield UnopenedScan(str(file), UnsupportedStudyError(file, cause))
        # Pictures that come with DICOM are a viewer's previews and icons.
        wanted = VOLUME_SUFFIXES if len(index) else VOLUME_SUFFIXES + PICTURE_SUFFIXES
        others = list(_loose_scans((file for file in loose if file.has_suffix(*wanted)), stack))
        scans = chain(_dicom_scans(root, index, damaged), others)
        yield from track(scans, "Studies", "studies", len(index) + len(others)) if progress else scans


def _loose_scans(files: Iterable[File], stack: bool) -> Iterator[Scan]:
    groups: dict[str, list[File]] = defaultdict(list)
    for file in files:
        groups[file.folder if stack and file.has_suffix(*PICTURE_SUFFIXES) else str(file)].append(file)
    for source, group in groups.items():
        yield StackScan(source, in_natural_order(group)) if len(group) > 1 else FileScan(str(group[0]), group[0])


def _dicom_scans(root: Path, index: StudyIndex, damaged: dict[str, list[tuple[File, StudyError]]]) -> Iterator[Scan]:
    for study in index:
        own = [(folder, fault) for folder in sorted(study.own_folders) for _, fault in damaged.get(folder, ())]
        yield DicomScan(_source(study, root), study.frames, tuple(own))
    any_study = len(index) > 0
    for folder, files in damaged.items():
        junk = any_study and len(files) == 1 and isinstance(files[0][1], MisnamedFileError)
        if not (junk or index.has_one_study(folder)):  # no study can be blamed, so the files answer for themselves
            yield from (BrokenScan(str(file), error) for file, error in files)


def _source(study: IndexedStudy, root: Path) -> str:
    files = {frame.file for frame in study.frames}
    if len(files) == 1:
        (file,) = files
        if Path(str(file)) == root or not study.own_folders:
            return str(Path(str(file)))
    return os.path.commonpath({file.folder for file in files}) or "."
