"""Reading a table as people save it: CSV with any usual separator and encoding, or Excel, perhaps under a title."""

import csv
import datetime
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer

from covid_bundle.errors import CohortError, first_line
from covid_bundle.output import unescape_cell

SEPARATORS = ",;\t|"
EXCEL_SUFFIXES = (".xlsx", ".xlsm")
MAX_TITLE_ROWS = 50
MAX_BYTES = 200 * 2**20

Line = tuple[int, list[str]]  # its number in the file, and its cells


def column_key(name: str) -> str:
    """Equal for ``Patient ID``, ``patient_id`` and ``PatientID``."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True)
class Sheet:
    """``line_name`` is what a message calls one of its lines."""

    path: Path
    header: list[str]
    lines: list[Line]
    line_name: str = "line"

    def find(self, names: Iterable[str]) -> int | None:
        """The column with the first of ``names`` that any has."""
        for name in names:
            found = [index for index, title in enumerate(self.header) if column_key(title) == column_key(name)]
            if len(found) > 1:
                raise CohortError(f"{self.path} has {len(found)} columns named {self.header[found[0]]!r}; rename one.")
            if found:
                return found[0]
        return None


def read_sheet(path: Path, required: Mapping[str, Sequence[str]]) -> Sheet:
    """Read the table whose header has one of each ``required`` column's names. The keys describe them in messages."""
    check_table_file(path)
    wanted = {what: set(map(column_key, names)) for what, names in required.items()}
    missing = list(wanted)
    try:
        for reading in _excel_readings(path) if path.suffix.lower() in EXCEL_SUFFIXES else _text_readings(path):
            lines = ((number, cells) for number, cells in reading if any(cells))
            for _, cells in islice(lines, MAX_TITLE_ROWS):
                keys = set(map(column_key, cells))
                absent = [what for what, names in wanted.items() if not names & keys]
                if not absent:
                    return _sheet(path, cells, lines)
                missing = min(missing, absent, key=len)
    except (csv.Error, zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise CohortError(f"{path} cannot be read as a table: {first_line(error)}.") from error
    raise CohortError(f"{path} has no {' and no '.join(missing)}.")


def check_table_file(path: Path) -> None:
    if not path.is_file():
        raise CohortError(f"{path} does not exist." if not path.exists() else f"{path} is a folder, not a table.")
    _check_size(path, path.stat().st_size)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise CohortError(f"{path} holds more than the limit of {MAX_BYTES // 2**20} MB for a table.")


def _sheet(path: Path, header: list[str], lines: Iterator[Line]) -> Sheet:
    width = len(header)
    rows = []
    for number, cells in lines:
        if any(cells[width:]):
            raise CohortError(f"{path}, line {number}, has more cells than its header; is a separator unquoted?")
        cells = (cells + [""] * width)[:width]
        if cells != header:  # as where two exports were pasted together
            rows.append((number, cells))
    if not rows:
        raise CohortError(f"{path} has a header but no rows.")
    return Sheet(path, header, rows)


def _text_readings(path: Path) -> Iterator[Iterator[Line]]:
    text = charset_normalizer.from_path(path).best()
    if text is None:
        raise CohortError(f"{path} is neither text nor an .xlsx workbook; save it as one of those.")
    for separator in SEPARATORS:
        yield _split(str(text), separator)


def _split(text: str, separator: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [unescape_cell(cell.strip()) for cell in cells]


def _excel_readings(path: Path) -> Iterator[Iterator[Line]]:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(entry.file_size for entry in archive.infolist()))
    workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    for worksheet in workbook:
        rows = enumerate(worksheet.iter_rows(values_only=True), 1)
        yield ((number, [_excel_text(value) for value in values]) for number, values in rows)


def _excel_text(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return value.date().isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).strip()
