"""Reading a table as people save it: CSV with any usual separator and encoding, or Excel, perhaps under a title."""

import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from covid_bundle.cohort.lines import Line, check_table_file, text_readings, workbook_readings
from covid_bundle.errors import CohortError, first_line

EXCEL_SUFFIXES = (".xlsx", ".xlsm")
MAX_TITLE_ROWS = 50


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


def read_sheet(path: Path, required: Mapping[str, Sequence[str]], *, may_be_empty: bool = False) -> Sheet:
    """Read the table whose header has one of each ``required`` column's names. The keys describe them in messages."""
    check_table_file(path)
    wanted = {what: set(map(column_key, names)) for what, names in required.items()}
    is_workbook = path.suffix.lower() in EXCEL_SUFFIXES
    try:
        readings = workbook_readings(path) if is_workbook else text_readings(path)
        headers = {name: _likeliest_header(lines, wanted) for name, lines in readings.items()}
        complete = [name for name, header in headers.items() if not _absent(header, wanted)]
        if not complete:
            raise CohortError(f"{path} has {_describe_absent(list(headers.values()), wanted)}.")
        if is_workbook:  # a cell under no title is harmless there: no separator can have moved it
            rows = {name: _rows(headers[name], readings[name]) for name in complete}
        else:
            name = complete[0]
            rows = {name: _rows(headers[name], _within_header(path, headers[name], readings[name]))}
    except (UnicodeError, zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise CohortError(f"{path} cannot be read as a table: {first_line(error)}.") from error
    filled = [name for name in rows if rows[name]]
    if not filled and may_be_empty:
        return Sheet(path, headers[complete[0]], [])
    if not filled:
        raise CohortError(f"{path} has a header but no rows.")
    if len(filled) > 1:
        titles = " and ".join(map(repr, filled))
        raise CohortError(f"{path} has such a table on {titles}; put all rows on one worksheet, or hide the others.")
    return Sheet(path, headers[filled[0]], rows[filled[0]])


def _absent(header: list[str], wanted: Mapping[str, set[str]]) -> list[str]:
    keys = set(map(column_key, header))
    return [what for what, names in wanted.items() if not names & keys]


def _likeliest_header(lines: Iterator[Line], wanted: Mapping[str, set[str]]) -> list[str]:
    """If one has all that is wanted, ``lines`` goes on after it."""
    candidates = []
    with suppress(CohortError):  # with the wrong separator, quotes do not pair up
        for cells in islice((cells for _, cells in lines if any(cells)), MAX_TITLE_ROWS):
            if not _absent(cells, wanted):
                return cells
            candidates.append(cells)
    return _closest(candidates, wanted)


def _closest(headers: list[list[str]], wanted: Mapping[str, set[str]]) -> list[str]:
    return min(headers, key=lambda header: (len(_absent(header, wanted)), sum(map(bool, header)) < 2), default=[])


def _describe_absent(headers: list[list[str]], wanted: Mapping[str, set[str]]) -> str:
    header = _closest(headers, wanted)
    absent = _absent(header, wanted)
    description = "no " + " and no ".join(absent)
    # A line with no known title may be a patient's row, which must not be quoted.
    if header and len(absent) < len(wanted):
        description += "; its columns are " + ", ".join(repr(title) for title in header if title)
    return description


def _within_header(path: Path, header: list[str], lines: Iterator[Line]) -> Iterator[Line]:
    for number, cells in lines:
        if any(cells[len(header) :]):
            raise CohortError(f"{path}, line {number}, has more cells than its header; is a separator unquoted?")
        yield number, cells


def _rows(header: list[str], lines: Iterator[Line]) -> list[Line]:
    width = len(header)
    rows = []
    for number, cells in lines:
        cells = (cells + [""] * width)[:width]
        if any(cells) and cells != header:  # as where two exports were pasted together
            rows.append((number, cells))
    return rows
