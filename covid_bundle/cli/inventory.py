import sys
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from covid_bundle.cli.options import EXPORT_HELP
from covid_bundle.cli.terminal import print_table
from covid_bundle.output import print_csv, require_unused, write_csv

ON_TERMINAL = ("source", "series_number", "scanner", "kernel", "thickness_mm", "slices", "chosen", "reason")


def inventory(
    export: Annotated[Path, typer.Argument(help=EXPORT_HELP)],
    output: Annotated[Path | None, typer.Option(help="A CSV file to write.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")] = False,
) -> None:
    """List each series of an export, and whether it is the one that we would score."""
    from covid_bundle.cohort.inventory import COLUMNS, inventory

    if output and not overwrite:
        require_unused(output)
    found = inventory(export)
    rows = chain([next(found)], found)  # a path without studies fails before a header is printed
    if output:
        write_csv(output, COLUMNS, rows)
    elif sys.stdout.isatty():
        print_table(ON_TERMINAL, ([row.get(column) for column in ON_TERMINAL] for row in rows))
    else:
        print_csv(sys.stdout, COLUMNS, rows)
