"""A sheet of test results, one row a test."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from covid_bundle.classes import unify_spellings
from covid_bundle.cohort.dates import DateOrder, infer_order, parse_date
from covid_bundle.cohort.sheet import Sheet, read_sheet
from covid_bundle.cohort.table import PATIENT_NAMES
from covid_bundle.errors import CohortError

PATIENT_COLUMNS = (*PATIENT_NAMES, "patient number", "patient no", "mrn", "medical record number")
BARE_ID_COLUMNS = ("id",)
ACCESSION_COLUMNS = ("accession number", "accession", "accession no", "accession id")
LABEL_COLUMNS = (
    "label",
    "pcr result",
    "rt pcr result",
    "test result",
    "pcr",
    "rt pcr",
    "result",
    "diagnosis",
    "class",
    "covid",
)
DATE_COLUMNS = ("test date", "pcr date", "date of test", "swab date", "sample date", "collection date", "date")
SITE_COLUMNS = ("site", "hospital", "centre", "center", "institution")
NO_RESULT = re.compile(r"#?n/?a|nan|null|unknown|pending|inconclusive|indeterminate|equivocal|invalid|[-?.]*")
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
    """``label`` is in lower case, and empty where the test gave no result."""

    line: int
    patient: str
    accession: str
    label: str
    day: date | None
    site: str


def read_labels(path: Path, names: ColumnNames, *, date_order: DateOrder | None, with_dates: bool) -> list[LabelRow]:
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

    def column(name: str | None, usual: Sequence[str]) -> list[str]:
        place = sheet.find([name] if name else usual)
        return ["" if place is None else cells[place] for _, cells in sheet.lines]

    # Naming only one of the two id columns says to match by it alone.
    accessions = _ids(sheet, column(names.accession, () if names.patient else ACCESSION_COLUMNS))
    # Beside accession numbers, a bare "ID" is as likely to be a row's number.
    usual = PATIENT_COLUMNS + (() if any(accessions) else BARE_ID_COLUMNS)
    patients = _ids(sheet, column(names.patient, () if names.accession else usual))
    dates = _dates(sheet, column(names.date, DATE_COLUMNS) if with_dates else column(None, ()), date_order)
    labels = _labels(column(names.label, LABEL_COLUMNS))
    numbers = [number for number, _ in sheet.lines]
    return list(map(LabelRow, numbers, patients, accessions, labels, dates, column(None, SITE_COLUMNS)))


def _ids(sheet: Sheet, cells: list[str]) -> list[str]:
    for (number, _), cell in zip(sheet.lines, cells, strict=True):
        if ROUNDED_ID.fullmatch(cell):
            raise CohortError(
                f"{sheet.path}, line {number}: a spreadsheet has rounded an id to {cell}; save ids as text."
            )
    # ="007" and '007 are how exports keep zeros, and 7.0 is how pandas loses them.
    return [re.sub(r"""^="(.*)"$|^'(.*)$|^(\d+)[.,]0$""", r"\1\2\3", cell) for cell in cells]


def _labels(cells: list[str]) -> list[str]:
    cells = [re.sub(r"^(\d+)[.,]0+$", r"\1", cell.lower()) for cell in cells]
    signs = "+" in cells  # then "-" is a result, not the lack of one
    return unify_spellings(
        ["" if NO_RESULT.fullmatch(cell) and not (signs and cell == "-") else cell for cell in cells]
    )


def _dates(sheet: Sheet, cells: list[str], order: DateOrder | None) -> list[date | None]:
    order = order or infer_order(cells)
    dates: list[date | None] = []
    for (number, _), cell in zip(sheet.lines, cells, strict=True):
        try:
            dates.append(None if NO_RESULT.fullmatch(cell.lower()) else parse_date(cell, order))
        except ValueError as error:
            raise CohortError(f"{sheet.path}, line {number}: the date {cell!r} {error}.") from error
    return dates
