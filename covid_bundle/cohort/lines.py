"""The lines of a text file or a workbook, in each way that it could be read."""

import csv
import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import chardet

from covid_bundle.errors import CohortError
from covid_bundle.output import unescape_cell

SEPARATORS = ",;\t|"
# A few accents say too little to choose among all encodings.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "gb18030")
MAX_BYTES = 200 * 2**20

Line = tuple[int, list[str]]  # its number in the file, and its cells


def check_table_file(path: Path) -> None:
    if not path.is_file():
        raise CohortError(f"{path} does not exist." if not path.exists() else f"{path} is a folder, not a table.")
    _check_size(path, path.stat().st_size)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise CohortError(f"{path} holds more than the limit of {MAX_BYTES // 2**20} MB for a table.")


def text_readings(path: Path) -> dict[str, Iterator[Line]]:
    """By separator."""
    content = path.read_bytes()
    encoding = chardet.detect(content, max_bytes=MAX_BYTES, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise CohortError(f"{path} is neither text nor an .xlsx workbook; save it as one of those.")
    lines = io.StringIO(content.decode(encoding), newline="").readlines()
    return {separator: _split(path, lines, separator) for separator in SEPARATORS}


def _split(path: Path, lines: list[str], separator: str) -> Iterator[Line]:
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            if reader.line_num > start + 1:  # a cell with line breaks, or a stray quote that swallows rows
                list(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            yield reader.line_num, [unescape_cell(cell.strip()) for cell in cells]
            start = reader.line_num
    except csv.Error as error:
        raise CohortError(f"{path}, line {start + 1}, cannot be read ({error}); is a quote left open?") from error


def workbook_readings(path: Path) -> dict[str, Iterator[Line]]:
    """By the title of each worksheet that is not hidden."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(entry.file_size for entry in archive.infolist()))
        workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        shown = [worksheet for worksheet in workbook if worksheet.sheet_state == "visible"]
        return {each.title: _rows(each, _merged_down(archive.read(each._worksheet_path))) for each in shown}


def _merged_down(xml: bytes) -> dict[int, dict[int, int]]:
    """By first row and column, the last row of each merged cell. openpyxl has them only with all cells in memory."""
    from openpyxl.utils import range_boundaries

    last_rows: dict[int, dict[int, int]] = {}
    for cells in re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', xml):
        column, top, _, bottom = range_boundaries(cells.decode())
        last_rows.setdefault(top, {})[column - 1] = bottom
    return last_rows


def _rows(worksheet: Any, merged_down: dict[int, dict[int, int]]) -> Iterator[Line]:
    worksheet.reset_dimensions()  # some programs state fewer rows than they write
    carried: dict[int, tuple[str, int]] = {}  # by column, a merged cell's text and last row
    for number, values in enumerate(worksheet.iter_rows(values_only=True), 1):
        cells = dict(enumerate(map(_cell_text, values)))
        carried = {column: merged for column, merged in carried.items() if number <= merged[1]}
        carried |= {column: (cells.get(column, ""), last) for column, last in merged_down.get(number, {}).items()}
        cells |= {column: text for column, (text, _) in carried.items()}
        yield number, [cells.get(column, "") for column in range(max(cells, default=-1) + 1)]


def _cell_text(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return value.date().isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).strip()
