"""A sheet of test results, one row a test."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from covid_bundle.classes import label_key, unify_spellings
from covid_bundle.cohort.dates import DateOrder, infer_order, looks_like_dates, parse_date
from covid_bundle.cohort.results import DASH, NO_RESULT, are_test_results, merge_results, unknown_results
from covid_bundle.cohort.sheet import Sheet, column_key, read_sheet
from covid_bundle.cohort.table import (
    AGE,
    FOLD_COLUMN,
    KNOWN_COLUMNS,
    MASK_COLUMNS,
    PATIENT_NAMES,
    SEX,
    STUDY_COLUMN,
    WEIGHT_COLUMN,
)
from covid_bundle.errors import CohortError

PATIENT_COLUMNS = (*PATIENT_NAMES, "patient number", "patient no", "mrn", "medical record number")
BARE_ID_COLUMNS = ("id",)
ACCESSION_COLUMNS = ("accession number", "accession", "accession no", "accession id")
LABEL_COLUMNS = (
    "label",
    "pcr result",
    *(f"{virus} {test}" for virus in ("sars cov 2", "covid 19", "covid") for test in ("pcr", "rt pcr", "result")),
    "rt pcr result",
    "test result",
    "pcr",
    "rt pcr",
    "result",
    "diagnosis",
    "class",
    "covid",
)
TEST_DATE_COLUMNS = tuple(
    title
    for event in ("test", "pcr", "rt pcr", "swab", "sample", "specimen", "collection")
    for title in (f"{event} date", f"date of {event}")
)
SYNONYMS = {
    **dict.fromkeys(("hospital", "centre", "center", "institution"), "site"),
    **dict.fromkeys(("ageyears", "ageinyears", "patientage"), AGE),
    **dict.fromkeys(("gender", "patientsex"), SEX),
}
RESERVED_COLUMNS = (
    *("image", "label", "split", "accession", "study_date", "test_date", "duplicate_of"),
    *(*PATIENT_NAMES, STUDY_COLUMN, FOLD_COLUMN, WEIGHT_COLUMN, *MASK_COLUMNS),
)
NAME_COLUMN = re.compile(r"(patients?|pt)?(first|last|middle|given|family|maiden|full|sur|fore|vor|nach)?names?")
BIRTH_DATE_COLUMN = re.compile(r"(patients?)?(birth(date|day)?|dateofbirth|dob|born|geburtsdatum)")
BIRTH_COLUMN = re.compile(r"birth|dob|born")
ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)


@dataclass(frozen=True)
class ColumnNames:
    """The user's names for columns; None is for us to find."""

    patient: str | None = None
    accession: str | None = None
    label: str | None = None
    date: str | None = None


@dataclass(frozen=True)
class LabelRow:
    """``label`` is in lower case, and empty where the test gave no result. ``columns`` are the row's other cells."""

    line: int
    patient: str
    accession: str
    label: str
    day: date | None
    columns: Mapping[str, str]


def read_labels(
    path: Path,
    names: ColumnNames,
    *,
    date_order: DateOrder | None,
    with_dates: bool,
    meanings: Mapping[str, str] | None = None,
) -> list[LabelRow]:
    """``meanings`` gives the user's label for a word of the sheet; an empty one is no result."""
    named = {f"column named {name!r}": [name] for name in vars(names).values() if name}
    required: dict[str, Sequence[str]] = dict(named)
    if not (names.patient or names.accession):
        ids = (*PATIENT_COLUMNS, *ACCESSION_COLUMNS, *BARE_ID_COLUMNS)
        required["column of patient ids or accession numbers (name it with --patient-column or --accession-column)"] = (
            ids
        )
    if not names.label:
        required["column of labels (name it with --label-column)"] = LABEL_COLUMNS
    sheet = read_sheet(path, required)

    used: set[int | None] = set()

    def column(name: str | None, usual: Sequence[str]) -> list[str]:
        used.add(place := sheet.find([name] if name else usual))
        return ["" if place is None else cells[place] for _, cells in sheet.lines]

    # Naming only one of the two id columns says to match by it alone.
    accessions = plain_ids(sheet, column(names.accession, () if names.patient else ACCESSION_COLUMNS))
    # Beside accession numbers, a bare "ID" is as likely to be a row's number.
    usual = PATIENT_COLUMNS + (() if any(accessions) else BARE_ID_COLUMNS)
    patients = plain_ids(sheet, column(names.patient, () if names.accession else usual))
    date_column = (names.date or _date_column(sheet)) if with_dates else None
    dates = _dates(sheet, column(date_column, ()), date_order)
    labels = _labels(sheet, column(names.label, LABEL_COLUMNS), meanings or {})
    numbers = [number for number, _ in sheet.lines]
    titles = _kept_titles(sheet, used)
    others = [{title: cells[place] for place, title in titles.items()} for _, cells in sheet.lines]
    return list(map(LabelRow, numbers, patients, accessions, labels, dates, others))


def _kept_titles(sheet: Sheet, used: set[int | None]) -> dict[int, str]:
    """What each of the sheet's other columns is called in a cohort table. Names and birth dates stay behind."""
    titles: dict[int, str] = {}
    taken = set(map(column_key, RESERVED_COLUMNS))
    for place, title in enumerate(sheet.header):
        key = column_key(title)
        if key and place not in used and not NAME_COLUMN.fullmatch(key) and not BIRTH_DATE_COLUMN.fullmatch(key):
            title = SYNONYMS.get(key) or KNOWN_COLUMNS.get(key, title)
            while column_key(title) in taken:
                title = f"sheet_{title}"
            taken.add(column_key(title))
            titles[place] = title
    return titles


def plain_ids(sheet: Sheet, cells: list[str]) -> list[str]:
    for (number, _), cell in zip(sheet.lines, cells, strict=True):
        if ROUNDED_ID.fullmatch(cell):
            raise CohortError(
                f"{sheet.path}, line {number}: a spreadsheet has rounded an id to {cell}; save ids as text."
            )
    # ="007" and '007 are how exports keep zeros, and 7.0 is how pandas loses them.
    return [re.sub(r"""^="(.*)"$|^'(.*)$|^(\d+)[.,]0$""", r"\1\2\3", cell) for cell in cells]


def _labels(sheet: Sheet, cells: list[str], meanings: Mapping[str, str]) -> list[str]:
    meant = {label_key(word): label.strip().lower() for word, label in meanings.items()}
    labels = []
    for cell in cells:
        label = re.sub(r"^(\d+)[.,]0+$", r"\1", cell.lower())
        no_result = NO_RESULT.fullmatch(label_key(label)) and not DASH.fullmatch(label)
        labels.append(meant.get(label_key(label), "" if no_result else label))
    labels = unify_spellings(labels)
    for word in unknown_results(labels):
        if label_key(word) not in map(label_key, meant.values()):
            raise CohortError(
                f"{sheet.path}, line {sheet.lines[labels.index(word)][0]}: what does the result {word!r} mean? Add "
                f'--map "{word}=positive", "=negative", "=" for no result, or "=" and a class of its own.'
            )
    if not are_test_results(labels):
        labels = ["" if DASH.fullmatch(label) else label for label in labels]  # among diagnoses, a dash is none
    return merge_results(labels)


def _date_column(sheet: Sheet) -> str | None:
    """To pass over the tests' dates would label a scan by a test of another year, so any doubt is the user's."""
    if (place := sheet.find(TEST_DATE_COLUMNS)) is not None:
        return sheet.header[place]
    ids = set(map(column_key, (*PATIENT_COLUMNS, *ACCESSION_COLUMNS, *BARE_ID_COLUMNS)))
    dated = [
        title
        for place, title in enumerate(sheet.header)
        if column_key(title) not in ids
        and not BIRTH_COLUMN.search(column_key(title))
        and looks_like_dates(title, [cells[place] for _, cells in sheet.lines])
    ]
    if list(map(column_key, dated)) == ["date"]:
        return dated[0]
    if dated:
        raise CohortError(
            f"{sheet.path} has dates under {' and '.join(map(repr, dated))}. Name the tests' with --date-column, "
            "or pass --ignore-dates."
        )
    return None


def _dates(sheet: Sheet, cells: list[str], order: DateOrder | None) -> list[date | None]:
    order = order or infer_order(cells)
    dates: list[date | None] = []
    for (number, _), cell in zip(sheet.lines, cells, strict=True):
        try:
            dates.append(None if NO_RESULT.fullmatch(label_key(cell)) else parse_date(cell, order))
        except ValueError as error:
            raise CohortError(f"{sheet.path}, line {number}: the date {cell!r} {error}.") from error
    return dates
