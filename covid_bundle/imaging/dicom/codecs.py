"""Decoding JPEG, JPEG-LS and JPEG 2000. The codecs fill in what is missing or garbled without a word, so we look."""

import re
from contextlib import suppress
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.pixels.utils import get_j2k_parameters

CODECS: dict[str, str] = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
}
END_OF_IMAGE, START_OF_SCAN, START_OF_DATA, START_OF_LS_FRAME = b"\xff\xd9", b"\xff\xda", b"\xff\x93", b"\xff\xf7"
STRAY_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
LOST_SECTOR = bytes(512)
FILLER = b"\x55" * 64
DAMAGED = "its compressed pixel data is damaged"


def whole_stream(data: bytes, syntax: str) -> bytes:
    """The stream without any bytes that trail it. Raises ValueError if it is cut short or plainly damaged."""
    end = data.rfind(END_OF_IMAGE)
    start = data.rfind(START_OF_DATA if syntax in uid.JPEG2000TransferSyntaxes else START_OF_SCAN, 0, max(end, 0))
    if start < 0:
        raise ValueError("its compressed pixel data is cut short")
    if syntax in uid.JPEGTransferSyntaxes and STRAY_MARKER.search(data, start + 2, end):
        raise ValueError(DAMAGED)
    return data[: end + len(END_OF_IMAGE)]


def decode_stream(stream: bytes, syntax: str) -> NDArray[Any]:
    pixels: NDArray[Any] = getattr(imagecodecs, CODECS[syntax])(stream)
    # Only JPEG's Huffman codes can give that many zeros, for rows of one value.
    if LOST_SECTOR in stream and not (syntax in uid.JPEGTransferSyntaxes and _ends_with_last_pixel(stream, pixels)):
        raise ValueError(DAMAGED)
    return pixels


def precision(stream: bytes, syntax: str) -> int | None:
    """The bits of a sample, for the codecs whose streams put the sign in the highest of them."""
    if syntax in uid.JPEG2000TransferSyntaxes:
        return int(get_j2k_parameters(stream).get("precision", 0)) or None
    if syntax in uid.JPEGLSTransferSyntaxes and (at := stream.find(START_OF_LS_FRAME)) >= 0:
        return stream[at + 4]
    return None


def _ends_with_last_pixel(stream: bytes, pixels: NDArray[Any]) -> bool:
    """In a sound stream the last bytes matter, and more bytes do not. Zeroed bytes decode to more pixels, or fewer."""

    def is_same(body: bytes) -> bool:
        with suppress(RuntimeError):
            return bool(np.array_equal(imagecodecs.jpeg8_decode(body.rstrip(b"\xff") + FILLER + END_OF_IMAGE), pixels))
        return False

    body = stream.removesuffix(END_OF_IMAGE)
    return is_same(body) and not is_same(body[: -len(FILLER)])
