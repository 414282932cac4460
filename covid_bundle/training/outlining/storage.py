"""A masked study as the slices that the cache holds."""

import numpy as np
from numpy.typing import NDArray

from covid_bundle.imaging.cropping import resize
from covid_bundle.imaging.outlining.framing import body_box, chest_box, without_bright_padding
from covid_bundle.imaging.outlining.outline import Box

STORED_SIZE = 256  # more than the network sees, since a view is a part of it
# Masks are lung, then opacity. A view is a box as ((left, top), (right, bottom)), from -1 to 1 across the slice.
SLICE = np.dtype(
    [
        ("hu", np.int16, (STORED_SIZE, STORED_SIZE)),
        ("masks", np.uint8, (2, STORED_SIZE, STORED_SIZE)),
        ("known", np.bool_, (2,)),
        ("views", np.float32, (3, 2, 2)),
    ],
    align=True,
)
FULL = 255  # a stored mask holds the share of each pixel that is marked
Mask = NDArray[np.bool_]


def training_slices(hu: NDArray[np.int16], lungs: Mask | None, lesions: Mask | None) -> NDArray[np.void]:
    """An array of SLICE from (slices, rows, columns). A mask that is None is unknown."""
    hu = without_bright_padding(hu)
    body = body_box(hu)
    stored = _widened(body[0], hu.shape[1]), _widened(body[1], hu.shape[2])
    # Without a lung mask nothing says how far the lungs reach, so the body stands in for them.
    chest = body if lungs is None else chest_box(lungs.max(0), body)
    slices = np.zeros(len(hu), SLICE)
    slices["known"] = lungs is not None, lesions is not None
    for index, each in enumerate(slices):
        each["hu"] = np.rint(resize(hu[index][stored], STORED_SIZE))
        for channel, mask in enumerate((lungs, lesions)):
            if mask is not None and mask[index].any():
                each["masks"][channel] = np.rint(FULL * resize(mask[index][stored], STORED_SIZE))
        own = chest_box(np.zeros(hu.shape[1:], bool) if lungs is None else lungs[index], body)
        each["views"] = [_view(box, stored) for box in (own, chest, body)]
    return slices


def _widened(span: slice, limit: int) -> slice:
    """To STORED_SIZE pixels if it is narrower, so that no slice is blurred by enlarging it without need."""
    length = min(limit, max(STORED_SIZE, span.stop - span.start))
    start = int(np.clip((span.start + span.stop - length) // 2, 0, limit - length))
    return slice(start, start + length)


def _view(box: Box, stored: Box) -> NDArray[np.float64]:
    edges = [
        2 * (np.array([span.start, span.stop]) - whole.start) / (whole.stop - whole.start) - 1
        for span, whole in zip(box, stored, strict=True)
    ]
    return np.stack(edges[::-1], 1)
