"""A DICOM file's outline (PS3.10): preamble, meta information, a data set that may be deflated, and its pixels."""

import struct
import zlib
from dataclasses import dataclass
from typing import IO

from pydicom import uid

from covid_bundle.imaging.dicom.elements import LONG_VRS, PIXEL_DATA, ByteOrder, Elements, Values, scan
from covid_bundle.imaging.limits import MAX_HEADER_BYTES

PREAMBLE_BYTES = 128
# How files start that were stored without a preamble.
BARE_STARTS = (b"\x02\x00\x00\x00", b"\x08\x00\x00\x00", b"\x08\x00\x05\x00", b"\x08\x00\x08\x00", b"\x08\x00\x16\x00")
AFTER_META = 0x00030000
USUAL_HEADER_BYTES = 16384


@dataclass(frozen=True)
class Header:
    """``pixels_at`` counts from ``dataset_at``, in inflated bytes, and is None if the file ends without pixels."""

    elements: Elements
    syntax: str
    has_preamble: bool
    dataset_at: int
    pixels_at: int | None
    cut_short: bool


def read_header(stream: IO[bytes]) -> Header | None:
    """All that comes before the pixels; None if the file does not start like DICOM."""
    start = stream.read(USUAL_HEADER_BYTES)
    has_preamble = start[PREAMBLE_BYTES : PREAMBLE_BYTES + 4] == b"DICM"
    if not has_preamble and not start.startswith(BARE_STARTS):
        return None
    values: Values = {}
    try:
        dataset_at = scan(start, has_preamble * (PREAMBLE_BYTES + 4), "little", values, stop_at=AFTER_META)
    except (EOFError, struct.error):
        return Header(Elements(values, "little"), "", has_preamble, 0, None, cut_short=True)
    syntax = Elements(values, "little").text("TransferSyntaxUID") or uid.ImplicitVRLittleEndian
    order: ByteOrder = "big" if syntax == uid.ExplicitVRBigEndian else "little"
    size = USUAL_HEADER_BYTES
    while size <= MAX_HEADER_BYTES:
        data = read_dataset_bytes(stream, syntax, dataset_at, 0, size)
        try:
            end = scan(data, 0, order, values, stop_at=PIXEL_DATA)
            pixels_at, cut_short = _pixels_at(data, end, order), False
        except (EOFError, struct.error):
            end, pixels_at, cut_short = len(data), None, True
        if end < len(data) or len(data) < size:
            return Header(Elements(values, order), syntax, has_preamble, dataset_at, pixels_at, cut_short)
        size *= 4
    raise ValueError(f"its header is longer than the limit of {MAX_HEADER_BYTES:,} bytes")


def read_dataset_bytes(stream: IO[bytes], syntax: str, dataset_at: int, start: int, size: int) -> bytes:
    """``size`` bytes from ``start`` in the data set, or all the rest for -1. No more is inflated than is asked for."""
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        stream.seek(dataset_at)
        return zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream.read(), start + size)[start:]
    stream.seek(dataset_at + start)
    return stream.read(size)


def _pixels_at(data: bytes, at: int, order: ByteOrder) -> int | None:
    """None if the data ends at ``at``, or goes on with what follows pixels: a vendor's object, padding, a signature."""
    if at == len(data):
        return None
    pixels_at = at + (12 if data[at + 4 : at + 6] in LONG_VRS else 8)
    if pixels_at > len(data):
        raise EOFError
    group, element = (int.from_bytes(data[start : start + 2], order) for start in (at, at + 2))
    return pixels_at if group << 16 | element == PIXEL_DATA else None
