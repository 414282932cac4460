"""The table of patients' characteristics."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from covid_bundle.cohort.groups import patient_key
from covid_bundle.cohort.table import AGE, CONTRAST, KERNEL, SEX, SOURCE_COLUMNS, THICKNESS, Case
from covid_bundle.evaluation.columns import UNKNOWN, as_number, group_of, in_order

# No other column is shown unasked: a sheet may hold anything about a patient.
USUAL_COLUMNS = (AGE, SEX, *SOURCE_COLUMNS, KERNEL, THICKNESS, CONTRAST)
MAX_CATEGORIES = 12

Row = dict[str, Any]


def characteristics(sets: Mapping[str, Sequence[Case]], asked: Sequence[str]) -> list[Row]:
    """Each row has a ``characteristic``, a ``category``, and under ``cells`` a text for each of the named sets."""

    def patients(cases: Sequence[Case]) -> str:
        known = all(case.patient for case in cases)
        return str(len({patient_key(case.patient or "") for case in cases})) if known else "unknown"

    rows = [
        _row("cases", "", {name: str(len(cases)) for name, cases in sets.items()}),
        _row("patients", "", {name: patients(cases) for name, cases in sets.items()}),
    ]
    for column in dict.fromkeys([*USUAL_COLUMNS, *asked]):
        cells = {name: [case.columns.get(column, "") for case in cases] for name, cases in sets.items()}
        if any(map(any, cells.values())):
            rows += _column_rows(column, cells)
    return rows


def _column_rows(column: str, cells: Mapping[str, list[str]]) -> Iterator[Row]:
    spellings = {cell for own in cells.values() for cell in own if cell}
    numbers = {cell: number for cell in spellings if (number := as_number(cell)) is not None}
    if len(numbers) > MAX_CATEGORIES or (numbers and column == AGE):
        known = {name: [numbers[cell] for cell in own if cell in numbers] for name, own in cells.items()}
        yield _row(column, "median (quartiles)", {name: _quartiles(own) for name, own in known.items()})
        if column != AGE:
            cells = {name: ["known" if cell in numbers else "" for cell in own] for name, own in cells.items()}
    counts = {name: Counter(group_of(column, cell) for cell in own) for name, own in cells.items()}
    overall = sum(counts.values(), Counter[str]())
    common = in_order(name for name, _ in overall.most_common(MAX_CATEGORIES))
    categories = {name: [name] for name in common}
    if rest := overall.keys() - common:
        categories[f"{len(rest)} others"] = list(rest)
    for category, members in categories.items():
        shares = {name: _share(sum(own[each] for each in members), own.total()) for name, own in counts.items()}
        yield _row(column, "unknown" if category == UNKNOWN else category, shares)


def _quartiles(numbers: Sequence[float]) -> str:
    return "{1:.4g} ({0:.4g} to {2:.4g})".format(*np.quantile(numbers, [0.25, 0.5, 0.75])) if numbers else ""


def _share(count: int, total: int) -> str:
    return f"{count} ({100 * count / total:.0f} %)"


def _row(characteristic: str, category: str, cells: dict[str, str]) -> Row:
    return {"characteristic": characteristic, "category": category, "cells": cells}
