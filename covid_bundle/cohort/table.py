"""The cases of a cohort, from a table or from a folder with one subfolder a class."""

import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from covid_bundle.classes import unify_spellings
from covid_bundle.cohort.decathlon import read_decathlon
from covid_bundle.cohort.results import merge_results
from covid_bundle.cohort.sheet import column_key, read_sheet
from covid_bundle.errors import CohortError, StudyError
from covid_bundle.formats import TABLE_IN_FOLDER
from covid_bundle.imaging import find_scans
from covid_bundle.imaging.discovery import MASK_FOLDERS
from covid_bundle.imaging.files import exists, is_hidden
from covid_bundle.imaging.scan import DicomScan, UnopenedScan
from covid_bundle.splits import Split

logger = logging.getLogger(__name__)
SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
PATIENT_NAMES = ("patient", "patient id", "subject", "subject id")
STUDY_COLUMN = "study_key"
FOLD_COLUMN = "fold"
WEIGHT_COLUMN = "sampling_weight"
LUNG_COLUMN, LESION_COLUMN, LOBE_COLUMN = MASK_COLUMNS = "lung_mask", "lesion_mask", "lobe_mask"
SOURCE_COLUMNS = ("site", "scanner")
AGE, SEX, KERNEL, THICKNESS, CONTRAST = "age", "sex", "kernel", "thickness_mm", "contrast"
# By their column_key: the columns that mean something to us, in our own spelling.
KNOWN_COLUMNS = {
    **{column_key(name): name for name in (*SOURCE_COLUMNS, AGE, SEX, KERNEL, THICKNESS, CONTRAST)},
    **{column_key(name): name for name in (WEIGHT_COLUMN, *MASK_COLUMNS)},
}


@dataclass(frozen=True)
class Case:
    """One row of a cohort.

    Attributes:
        label: empty only if the table was read without labels.
        study_key: which of the DICOM studies at ``image`` is meant, where there are several.
        columns: the table's other cells, such as ``site``.
        masks: the file under each of MASK_COLUMNS. An empty cell, which is not here, means that the mask is unknown.
    """

    image: Path
    label: str
    patient: str | None = None
    split: Split | None = None
    study_key: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)
    masks: Mapping[str, Path] = field(default_factory=dict)

    @property
    def identity(self) -> tuple[Path, str]:
        """The same for one image, whichever table names it."""
        return _resolved(self.image), self.study_key

    def to_row(self, folder: Path) -> dict[str, object]:
        """The cells of a table that lies in ``folder``."""
        own = {
            "image": _relative(self.image, folder),
            "label": self.label,
            "patient": self.patient,
            "split": self.split,
        }
        masks = {
            column: _relative(self.masks[column], folder) if column in self.masks else ""
            for column in MASK_COLUMNS
            if column in self.columns
        }
        return {**own, **self.columns, **masks, STUDY_COLUMN: self.study_key}


def _resolved(path: Path) -> Path:
    # A linked file keeps its own name, since its target may have no suffix to tell its format by.
    return path.parent.resolve() / path.name if path.is_file() else path.resolve()


def _relative(path: Path, folder: Path) -> str:
    # Both are resolved because ".." leads out of a linked folder's target, not out of the link.
    return Path(os.path.relpath(_resolved(path), folder.resolve())).as_posix()


def table_of(data: Path) -> Path:
    """A folder stands for the table in it, if it has one."""
    return data / TABLE_IN_FOLDER if (data / TABLE_IN_FOLDER).is_file() else data


def read_cases(data: Path, *, check_images: bool = True, labelled: bool = True) -> list[Case]:
    """Read a cohort table, a Decathlon-style list, a folder that holds a ``cohort.csv``, or a folder of classes.

    Unless ``labelled``, a table may lack labels, as one of masks may.
    """
    data = table_of(data)
    cases = list(_folder_cases(data) if data.is_dir() else _table_cases(data, check_images, labelled))
    if not cases:
        raise CohortError(f"{data} has no subfolders with images; it needs one for each class.")
    labels = merge_results(unify_spellings([case.label for case in cases]))
    return [replace(case, label=label) for case, label in zip(cases, labels, strict=True)]


def _table_cases(table: Path, check_images: bool, labelled: bool) -> Iterator[Case]:
    if table.suffix.lower() == ".json":
        sheet = read_decathlon(table)
    else:
        needed = ("image", "label") if labelled else ("image",)
        sheet = read_sheet(table, {f"column named {name}": [name] for name in needed})
    places = [sheet.find(names) for names in (["image"], ["label"], PATIENT_NAMES, ["split"], [STUDY_COLUMN])]
    others = {
        index: KNOWN_COLUMNS.get(column_key(title), title)
        for index, title in enumerate(sheet.header)
        if title and index not in places
    }
    has_split = places[3] is not None and any(cells[places[3]] for _, cells in sheet.lines)
    for number, cells in sheet.lines:
        image, label, patient, split, study_key = ("" if place is None else cells[place] for place in places)
        where = f"{table}, {sheet.line_name} {number},"
        if not image or (labelled and not label):
            raise CohortError(f"{where} has no {'label' if image else 'image'}.")
        if has_split and split.lower() not in SPLIT_NAMES:
            raise CohortError(f"{where} has the split {split!r}; use train, val or test.")
        path = table.parent / image.replace("\\", "/")
        if check_images and not exists(path):
            raise CohortError(f"{where} names {path}, which does not exist.")
        columns = {title: cells[index] for index, title in others.items()}
        masks = {name: table.parent / columns[name].replace("\\", "/") for name in MASK_COLUMNS if columns.get(name)}
        yield Case(path, label, patient or None, SPLIT_NAMES.get(split.lower()), study_key, columns, masks)


def _folder_cases(root: Path) -> Iterator[Case]:
    folders = _subfolders(root)
    if len(folders) == 1 and {"nict", "nct", "pct"} <= {folder.name.lower() for folder in _subfolders(folders[0])}:
        folders = _subfolders(folders[0])  # HUST's download wraps its classes in one more folder
    splits = [(folder, SPLIT_NAMES[folder.name.lower()]) for folder in folders if folder.name.lower() in SPLIT_NAMES]
    for folder, split in splits:
        for class_folder in _subfolders(folder):
            yield from _class_cases(class_folder, split)
    if not splits:
        for class_folder in folders:
            yield from _class_cases(class_folder, None)


def _subfolders(folder: Path) -> list[Path]:
    folders = (path for path in sorted(folder.iterdir()) if path.is_dir())
    return [path for path in folders if not is_hidden(path.name) and path.name.lower() not in MASK_FOLDERS]


def _class_cases(folder: Path, split: Split | None) -> Iterator[Case]:
    try:
        for scan in find_scans(folder):
            if isinstance(scan, UnopenedScan):
                logger.warning("Left out: %s", scan.error)
                continue
            patient = scan.tags.patient_id if isinstance(scan, DicomScan) else ""
            yield Case(Path(scan.source), folder.name, patient or None, split, scan.key)
    except StudyError:  # a folder without images is no class
        return
