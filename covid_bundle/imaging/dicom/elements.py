"""Values from a data set's raw bytes.

pydicom's own conversion costs more than parsing the file does, and warns of each anonymised UID.
"""

import math
from functools import cache
from typing import Any

from pydicom import Dataset
from pydicom.charset import decode_bytes
from pydicom.tag import BaseTag, Tag


@cache
def tag(keyword: str) -> BaseTag:
    return Tag(keyword)


class Elements:
    """Looks each keyword up in several data sets, the most particular first. What is absent or malformed is empty."""

    def __init__(self, dataset: Dataset, *more_particular: Dataset) -> None:
        self._sources = [dict(source.items()) for source in (*more_particular, dataset)]
        encodings = dataset.original_character_set
        self._encodings = [encodings or "latin-1"] if isinstance(encodings, str) else encodings
        self._little_endian = dataset.original_encoding[1] is not False

    def _value(self, keyword: str) -> Any:
        for source in self._sources:
            element = source.get(tag(keyword))
            if element is not None and element.value not in (None, b""):
                return element.value
        return b""

    def text(self, keyword: str) -> str:
        value = self._value(keyword)
        return (decode_bytes(value, self._encodings, set()) if isinstance(value, bytes) else str(value)).strip(" \0")

    def numbers(self, keyword: str, count: int) -> tuple[float, ...] | None:
        try:
            numbers = tuple(map(float, self.text(keyword).split("\\")))
        except ValueError:
            return None
        return numbers if len(numbers) == count and all(map(math.isfinite, numbers)) else None

    def number(self, keyword: str) -> float | None:
        numbers = self.numbers(keyword, 1)
        return numbers[0] if numbers else None

    def binary(self, keyword: str, *, signed: bool = False) -> int | None:
        """An element of VR US, SS or UL."""
        value = self._value(keyword)
        if isinstance(value, int):
            return value
        return int.from_bytes(value, "little" if self._little_endian else "big", signed=signed) if value else None
