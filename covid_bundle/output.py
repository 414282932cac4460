"""Writing files whole or not at all."""

import csv
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from covid_bundle.errors import SettingError

# What a spreadsheet would run, behind any apostrophes, so that escaping can be undone.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
DRAFT_NAME = re.compile(r"\.[0-9a-f]{8}\.(.+)")
_NUMBER = re.compile(r"-\d+(\.\d+)?")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder at, which takes the place of ``path`` if the block succeeds."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            _replace_folder(draft, path)
        else:
            os.replace(draft, path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a full disk names no file
        raise
    finally:
        remove(draft)


def flush(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove(path: Path) -> None:
    """A file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def _replace_folder(draft: Path, path: Path) -> None:
    if any(path.iterdir()):
        old = path.rename(draft.with_name(f"{draft.name}.old"))
        draft.rename(path)
        shutil.rmtree(old)
    else:  # an empty folder stays in place: it may be a mount point, or where the user's shell stands
        for child in draft.iterdir():
            shutil.move(child, path)


def remove_drafts(folder: Path) -> None:
    """Remove what a killed process has left of its unfinished files."""
    for path in list(folder.rglob(".*")):
        if DRAFT_NAME.fullmatch(path.name):
            remove(path)


def require_unused(path: Path) -> None:
    """Refuse a path that holds anything. An empty folder is free."""
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise SettingError(f"{path} already exists, and we do not overwrite it; choose another output.")


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Each once, sorted."""
    write_text(path, "".join(f"{line}\n" for line in sorted(set(lines))))


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def escape_cell(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value


def unescape_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    with atomic(path) as draft, draft.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        print_csv(file, columns, rows)


def print_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    writer = csv.writer(file)
    writer.writerow(map(escape_cell, columns))
    writer.writerows([escape_cell(row.get(column)) for column in columns] for row in rows)
