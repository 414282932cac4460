"""A column of dates, in whatever spelling, without guessing between day and month."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from enum import StrEnum

WINDOW_DAYS = 14  # the most between a test and the scan that it labels, by default
EXCEL_EPOCH = date(1899, 12, 30)
TWO_NUMBERS_FIRST = re.compile(r"(\d{1,2})([./\- ])\s*(\d{1,2})[./\- ]\s*(\d{2}|\d{4})\b")
DATE_LIKE = re.compile(
    r"\d{1,4}([./-])\d{1,2}\1\d{1,4}\b|20[12]\d[01]\d[0-3]\d$|\d{4}\N{CJK UNIFIED IDEOGRAPH-5E74}"
    r"|(\d{1,2}\W*)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d{1,4}",
    re.IGNORECASE,
)


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"


def looks_like_dates(title: str, cells: Sequence[str]) -> bool:
    """By a column's title, since Excel's count of days looks like any number, or by most of its cells with digits."""
    filled = [cell for cell in cells if re.search(r"\d", cell)]
    if re.search(r"(?<![a-z])[dD]ate|Date|DATE", title):
        return bool(filled)
    return sum(1 for cell in filled if DATE_LIKE.match(cell)) > len(filled) / 2


def infer_order(cells: Iterable[str]) -> DateOrder | None:
    """The order that a column's unambiguous dates agree on. Only day-first dates are written with dots."""
    orders = set()
    for match in filter(None, map(TWO_NUMBERS_FIRST.match, cells)):
        if int(match[3]) > 12:
            orders.add(DateOrder.MDY)
        elif int(match[1]) > 12 or match[2] == ".":
            orders.add(DateOrder.DMY)
    return orders.pop() if len(orders) == 1 else None


def parse_date(cell: str, order: DateOrder | None) -> date:
    """Raises ValueError, with the end of a sentence about the cell."""
    from dateutil import parser  # here, since every command imports this file

    if re.fullmatch(r"\d{5}([.,]\d+)?", cell):  # Excel's count of days, where the cell lost its format
        return EXCEL_EPOCH + timedelta(int(cell[:5]))
    numeric = TWO_NUMBERS_FIRST.match(cell)
    if numeric and order is None and int(numeric[1]) != int(numeric[3]):
        raise ValueError("may have the day or the month first; give --date-order dmy or mdy")
    day_first = bool(numeric) and order == DateOrder.DMY
    try:
        # The parser fills what is missing from its default, so two defaults agree only on a whole date.
        first, second = (
            parser.parse(cell, default=default, dayfirst=day_first, ignoretz=True).date()
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        )
    except (ValueError, OverflowError) as error:
        raise ValueError("is not a date") from error
    if first != second:
        raise ValueError("is not a whole date")
    if numeric and first.day != int(numeric[1 if day_first else 3]):
        raise ValueError(f"is not in the order {order}")
    return first
