"""A list of accession numbers, as a user gives it."""

import re
from collections.abc import Iterable
from pathlib import Path

from covid_bundle.cohort.labels import ACCESSION_COLUMNS, plain_ids
from covid_bundle.cohort.lines import check_table_file, text_readings
from covid_bundle.cohort.sheet import EXCEL_SUFFIXES, read_sheet
from covid_bundle.errors import CohortError, SettingError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *EXCEL_SUFFIXES)


def read_accessions(given: Iterable[str]) -> list[str]:
    """Each of ``given`` is a file, or numbers with commas between them."""
    numbers = []
    for text in given:
        is_file = Path(text).is_file() or text.lower().endswith(TABLE_SUFFIXES)
        if not (
            own := [each.strip() for each in (_in_file(Path(text)) if is_file else text.split(",")) if each.strip()]
        ):
            raise SettingError(f"{text!r} holds no accession number.")
        numbers += own
    return numbers


def _in_file(path: Path) -> list[str]:
    """A table with a column of them, or one a line."""
    try:
        sheet = read_sheet(path, {"column of accession numbers": ACCESSION_COLUMNS})
    except CohortError:
        check_table_file(path)
        lines = [] if path.suffix.lower() in EXCEL_SUFFIXES else list(next(iter(text_readings(path).values())))
        numbers = [" ".join(cells).strip() for _, cells in lines]
        if not numbers or any(re.search(r"[\s;|,]", number) for number in numbers):
            raise
        return numbers
    place = sheet.find(ACCESSION_COLUMNS) or 0
    return plain_ids(sheet, [cells[place] for _, cells in sheet.lines])
