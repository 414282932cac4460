"""Decoding a frame. imagecodecs is several times faster than pydicom's plugins, and releases the GIL."""

from collections.abc import Iterator, Sequence
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.encaps import generate_frames

from covid_bundle.errors import StudyError
from covid_bundle.imaging.dicom.codecs import CODECS, decode_stream, precision, whole_stream
from covid_bundle.imaging.dicom.container import read_dataset_bytes
from covid_bundle.imaging.dicom.header import PARSE_ERRORS, Frame, PixelLayout
from covid_bundle.imaging.files import File, unreadable
from covid_bundle.imaging.study import AIR_HU, to_hu

TISSUE_HU = (-900, 2000)  # a padding tag that names such a value is wrong, and would erase the patient


def decode(any_frame: Frame, indices: Sequence[int]) -> Iterator[NDArray[Any]]:
    """Check that a frame's file is whole, and yield the stored (rows, columns) of those of its frames."""
    file, layout = any_frame.file, any_frame.layout
    assert layout is not None
    try:
        encoded = _encoded_frames(file, layout)
        for index in indices:
            yield _decode(encoded[index], layout)
    except PARSE_ERRORS as error:
        raise unreadable(file, error) from error


def slope_and_intercept(frame: Frame) -> tuple[float, float]:
    if not frame.slope or frame.intercept is None:
        raise StudyError(frame.file, "lacks RescaleSlope or RescaleIntercept, so its Hounsfield units are unknown")
    return frame.slope, frame.intercept


def rescale(stored: NDArray[Any], frame: Frame) -> NDArray[np.int16]:
    """Stored values as Hounsfield units, with padding as air."""
    slope, intercept = slope_and_intercept(frame)
    whole = slope == 1 and intercept.is_integer() and abs(intercept) < 2**30
    hu = to_hu(np.add(stored, int(intercept), dtype=np.int32) if whole else stored * slope + intercept)
    if frame.layout and frame.layout.padding:
        low, high = frame.layout.padding
        darkest, brightest = sorted((low * slope + intercept, high * slope + intercept))
        if AIR_HU < brightest < TISSUE_HU[0] or darkest > TISSUE_HU[1]:
            hu[(stored >= low) & (stored <= high)] = AIR_HU
    return hu


def _encoded_frames(file: File, layout: PixelLayout) -> Sequence[bytes | memoryview]:
    compressed = layout.syntax in CODECS or layout.syntax == uid.RLELossless
    if not compressed and layout.syntax not in uid.UncompressedTransferSyntaxes:
        raise ValueError(f"we have no decoder for its transfer syntax, {layout.syntax}")
    frame_bytes = layout.rows * layout.columns * layout.bits_allocated // 8
    with file.open() as stream:
        size = -1 if compressed else frame_bytes * layout.frames
        data = read_dataset_bytes(stream, layout.syntax, layout.dataset_at, layout.pixels_at, size)
    frames: Sequence[bytes | memoryview]
    if compressed:
        frames = list(generate_frames(data, number_of_frames=layout.frames))
    else:
        view = memoryview(data)
        frames = [view[end - frame_bytes : end] for end in range(frame_bytes, len(data) + 1, frame_bytes)]
    if len(frames) < layout.frames:
        raise ValueError("its pixel data is cut short")
    return [whole_stream(bytes(frame), layout.syntax) for frame in frames] if layout.syntax in CODECS else frames


def _decode(data: bytes | memoryview, layout: PixelLayout) -> NDArray[Any]:
    dtype = np.dtype(f"{'i' if layout.signed else 'u'}{layout.bits_allocated // 8}")
    bits = layout.bits_stored
    if layout.syntax in CODECS:
        stored = decode_stream(bytes(data), layout.syntax)
        bits = min(bits, precision(bytes(data), layout.syntax) or bits)
    elif layout.syntax == uid.RLELossless:
        stored = np.frombuffer(imagecodecs.dicomrle_decode(bytes(data), dtype), dtype)
    else:
        stored = np.frombuffer(data, dtype.newbyteorder(">") if layout.syntax == uid.ExplicitVRBigEndian else dtype)
    if stored.size != layout.rows * layout.columns:
        raise ValueError(f"its pixel data does not fill {layout.rows} x {layout.columns} pixels")
    stored = stored.astype(dtype, copy=False).reshape(layout.rows, layout.columns)
    # Unused high bits may hold anything; shifting them out also extends the sign.
    unused = layout.bits_allocated - bits
    return (stored << unused) >> unused if unused else stored
