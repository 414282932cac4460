"""Printing. Users' text is never taken for Rich's markup or a terminal's control codes."""

import re
import sys
from collections.abc import Iterable, Sequence

WIDTH_WITHOUT_TERMINAL = 1000


def printable(value: object) -> str:
    return "" if value is None else re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "?", str(value))


def print_error(message: str) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        *(Column(Text(printable(title)), overflow="fold") for title in header), box=box.SIMPLE_HEAD, show_edge=False
    )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else WIDTH_WITHOUT_TERMINAL).print(table)
