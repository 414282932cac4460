"""A data set's elements, as raw bytes that are converted only when asked for (DICOM PS3.5, section 7).

pydicom builds an object for each element, which takes several times as long as all else that we do with a header.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from struct import Struct
from typing import Literal

from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import keyword_dict
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32, STANDARD_VR

PIXEL_DATA, ITEM_END, SEQUENCE_END = 0x7FE00010, 0xFFFEE00D, 0xFFFEE0DD
UNDEFINED_LENGTH = 0xFFFFFFFF
VRS = frozenset(vr.encode() for vr in STANDARD_VR)
LONG_VRS = frozenset(vr.encode() for vr in EXPLICIT_VR_LENGTH_32)
_UNPACKERS: dict[str, tuple[Callable[..., tuple], Callable[..., tuple]]] = {
    order: (Struct(f"{sign}HH2sH").unpack_from, Struct(f"{sign}L").unpack_from)
    for order, sign in (("little", "<"), ("big", ">"))
}

ByteOrder = Literal["little", "big"]
Values = dict[int, bytes]


def scan(data: bytes, at: int, order: ByteOrder, values: Values, *, stop_at: int = ITEM_END) -> int:
    """Put the elements from ``at`` into ``values``, and return where they end.

    That is the end of ``data`` or of an item, or the start of the first element whose tag is not below ``stop_at``.
    Raises EOFError, or struct.error, if ``data`` ends inside an element.
    """
    head, long = _UNPACKERS[order]
    # Files do not always keep to their transfer syntax in this, so the first element decides.
    explicit = data[at + 4 : at + 6] in VRS
    size = len(data)
    while at < size:
        group, element, vr, length = head(data, at)
        tag = group << 16 | element
        if tag >= stop_at:
            break
        if not explicit or vr not in VRS:
            (length,) = long(data, at + 4)
        elif vr in LONG_VRS:
            (length,) = long(data, at + 8)
            at += 4
        at += 8
        end = _items(data, at, order)[1] if length == UNDEFINED_LENGTH else at + length
        if end > size:
            raise EOFError
        if end > at:
            values[tag] = data[at:end]
        at = end
    return at


def _items(data: bytes, at: int, order: ByteOrder, *, delimited: bool = True) -> tuple[list[bytes], int]:
    """A sequence's items, and where it ends."""
    head, long = _UNPACKERS[order]
    items = []
    while delimited or at < len(data):
        (group, element, *_), (length,) = head(data, at), long(data, at + 4)
        at += 8
        if group << 16 | element == SEQUENCE_END:
            break
        end = scan(data, at, order, {}) if length == UNDEFINED_LENGTH else at + length
        items.append(data[at:end])
        at = end + 8 * (length == UNDEFINED_LENGTH)
    return items, at


def _text(value: bytes, character_set: bytes) -> str:
    encodings = convert_encodings(character_set.decode("latin-1").strip().split("\\"))
    return decode_bytes(value, encodings, set()).strip(" \0")


@dataclass(frozen=True)
class Elements:
    """Values by keyword. What is absent or malformed is empty."""

    values: Values
    order: ByteOrder

    def __contains__(self, keyword: str) -> bool:
        return keyword_dict[keyword] in self.values

    def __or__(self, more_particular: "Elements") -> "Elements":
        return Elements(self.values | more_particular.values, self.order)

    def _raw(self, keyword: str) -> bytes:
        return self.values.get(keyword_dict[keyword], b"")

    def text(self, keyword: str) -> str:
        value = self._raw(keyword)
        if value.isascii() and b"\x1b" not in value:
            return value.decode().strip(" \0")
        return _text(value, self._raw("SpecificCharacterSet"))

    def numbers(self, keyword: str, count: int) -> tuple[float, ...] | None:
        try:
            numbers = tuple(map(float, self._raw(keyword).rstrip(b"\0").replace(b",", b".").split(b"\\")))
        except ValueError:
            return None
        return numbers if len(numbers) == count and all(map(math.isfinite, numbers)) else None

    def number(self, keyword: str) -> float | None:
        numbers = self.numbers(keyword, 1) if keyword in self else None
        return numbers[0] if numbers else None

    def binary(self, keyword: str, *, signed: bool = False) -> int | None:
        """An element of VR US, SS or UL."""
        value = self._raw(keyword)
        return int.from_bytes(value, self.order, signed=signed) if value else None

    def items(self, keyword: str) -> list["Elements"]:
        """An element of VR SQ."""
        items = []
        for item in _items(self._raw(keyword), 0, self.order, delimited=False)[0]:
            items.append(Elements({}, self.order))
            scan(item, 0, self.order, items[-1].values)
        return items
