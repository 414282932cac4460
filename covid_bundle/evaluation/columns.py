"""A table's other columns, as groups and as numbers."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterable
from unicodedata import normalize

from covid_bundle.classes import label_key
from covid_bundle.cohort.cache import PreparedCase
from covid_bundle.cohort.results import NO_RESULT
from covid_bundle.cohort.sheet import column_key
from covid_bundle.cohort.table import AGE, SEX, SOURCE_COLUMNS
from covid_bundle.errors import CohortError, SettingError

OPACITY = "opacity_percent"
UNKNOWN = "(none)"
AGE_BANDS = {"under 18": 0, "18 to 39": 18, "40 to 59": 40, "60 to 79": 60, "80 and over": 80}  # from what age
SEXES = {"m": "male", "male": "male", "man": "male", "f": "female", "female": "female", "woman": "female"}
NUMBER = re.compile(r"([+-]?\d*[.,]?\d+(?:e[+-]?\d+)?) ?(?:%|y|yrs?|years?)?", re.IGNORECASE)


def column_value(each: PreparedCase, column: str) -> str:
    """A cell of the case's row. Where the table lacks them, the scanner and the opacity come from the study."""
    of_study = {"scanner": each.scanner, OPACITY: repr(each.pattern.opacity_percent) if each.pattern else ""}
    return each.case.columns.get(column, of_study.get(column, ""))


def find_columns(asked: str | Iterable[str], present: Iterable[str]) -> list[str]:
    """As the table spells them."""
    known = {column_key(name): name for name in (*SOURCE_COLUMNS, *present)}
    names = [asked] if isinstance(asked, str) else list(asked)
    for name in names:
        if column_key(name) not in known:
            raise SettingError(f"The data has no column {name!r}; it has {', '.join(known.values())}.")
    return [known[column_key(name)] for name in names]


def as_number(cell: str) -> float | None:
    return float(match[1].replace(",", ".")) if (match := NUMBER.fullmatch(normalize("NFKC", cell))) else None


def number_in(column: str, cell: str) -> float:
    """NaN where the cell says that there is none."""
    if (number := as_number(cell)) is not None:
        return number
    if NO_RESULT.fullmatch(label_key(cell)):
        return math.nan
    raise CohortError(f"The column {column} holds {cell!r}, which is not a number.")


def group_of(column: str, cell: str) -> str:
    """An age falls in a band, and each sex has one spelling."""
    if column == AGE and (years := as_number(cell)) is not None:
        return list(AGE_BANDS)[max(0, bisect_right(list(AGE_BANDS.values()), years) - 1)]
    if column == SEX:
        cell = SEXES.get(cell.casefold(), cell)
    return UNKNOWN if not cell or (column in (AGE, SEX) and NO_RESULT.fullmatch(label_key(cell))) else cell


def in_order(groups: Iterable[str]) -> list[str]:
    """Each once: bands and numbers rise, and the unknown comes last."""
    return sorted(set(groups), key=lambda name: (name == UNKNOWN, AGE_BANDS.get(name, as_number(name) or 0), name))
