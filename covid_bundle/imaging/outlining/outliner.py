"""Outlining a study: a first look at a few slices finds the chest, and a second outlines each slice of it."""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from covid_bundle.formats import OUTLINER_ONNX
from covid_bundle.imaging.cropping import resize
from covid_bundle.imaging.outlining.cleaning import remove_stray_lung
from covid_bundle.imaging.outlining.framing import body_box, chest_box, network_input, without_bright_padding
from covid_bundle.imaging.outlining.outline import AERATED, OPACITY, Box, Outline
from covid_bundle.locations import BUNDLE_ROOT
from covid_bundle.runtime import open_session
from covid_bundle.threads import map_in_threads

Spacing = tuple[float, float, float]
# From (batch, 1, size, size) to the logits of lung and opacity, (batch, 2, size, size).
Network = Callable[[NDArray[np.float32]], NDArray[np.float32]]

SCOUT_GAP_MM = 30.0  # a newborn's lungs are longer


class Outliner:
    """An exported outlining network, with the steps around it.

    >>> from covid_bundle import load_study
    >>> study = load_study("export/study17")
    >>> outline = stored_outliner()(study.hu, study.spacing)
    >>> outline.on_study_grid(outline.labels).shape == study.hu.shape
    True
    """

    def __init__(self, onnx_path: Path) -> None:
        self._session = open_session(onnx_path)
        self.digest = hashlib.sha256(onnx_path.read_bytes()).hexdigest()
        self.size: int = self._session.get_inputs()[0].shape[-1]

    def __call__(self, hu: NDArray[np.int16], spacing_mm: Spacing) -> Outline:
        """``hu`` is (slices, rows, columns) in a Study's orientation, and ``spacing_mm`` is (z, y, x)."""
        return outline_study(hu, spacing_mm, self.logits, self.size)

    def logits(self, image: NDArray[np.float32]) -> NDArray[np.float32]:
        """The network alone."""
        return self._session.run(None, {"image": image})[0]


def outline_study(hu: NDArray[np.int16], spacing_mm: Spacing, network: Network, size: int) -> Outline:
    """What an Outliner does, with any form of the network. That is called from several threads at once."""
    hu, count = without_bright_padding(hu), len(hu)
    scout_count = min(count, 1 + int(np.ceil((count - 1) * spacing_mm[0] / SCOUT_GAP_MM)))
    scouts = np.linspace(0, count - 1, scout_count).round().astype(int)
    scout_spacing_mm = max(SCOUT_GAP_MM, spacing_mm[0]), spacing_mm[1], spacing_mm[2]
    body = body_box(hu)
    first = _look([hu[index] for index in scouts], body, scout_spacing_mm, network, size, range(scout_count))
    wanted = range(0)
    if len(with_lung := np.flatnonzero(first.in_slice)):
        # The lungs end somewhere before the nearest scouts that show none.
        bounds = np.concatenate([[-1], scouts, [count]])
        wanted = range(bounds[with_lung[0]] + 1, bounds[with_lung[-1] + 2])
    return _look(list(hu), chest_box(first.footprint, body), spacing_mm, network, size, wanted)


def _look(
    slices: list[NDArray[np.int16]], box: Box, spacing_mm: Spacing, network: Network, size: int, wanted: range
) -> Outline:
    """Resample the box of every slice, and outline those that are ``wanted``."""
    hu, labels = np.empty((len(slices), size, size), np.int16), np.zeros((len(slices), size, size), np.uint8)

    # A slice at a time stays in its core's cache, which is faster than batches that the cores share.
    def outline_slice(index: int) -> None:
        view = resize(slices[index][box], size)
        hu[index] = np.rint(view)
        if index in wanted:
            lung, opaque = network(network_input(view)[None, None])[0] > 0
            labels[index] = lung * (np.uint8(AERATED) + opaque * np.uint8(OPACITY - AERATED))

    map_in_threads(outline_slice, range(len(slices)))
    row_mm, column_mm = (mm * (span.stop - span.start) / size for mm, span in zip(spacing_mm[1:], box, strict=True))
    remove_stray_lung(labels, (spacing_mm[0], row_mm, column_mm))
    rows, columns = slices[0].shape
    return Outline(labels, hu, (spacing_mm[0], row_mm, column_mm), box, (rows, columns))


def stored_outliner(onnx_path: Path | None = None) -> Outliner:
    """Opened once in a process, for as long as the file stays the same. By default the shipped model's."""
    path = onnx_path or BUNDLE_ROOT / OUTLINER_ONNX
    return _stored_outliner(path, path.stat().st_ctime_ns)


@lru_cache(maxsize=4)
def _stored_outliner(path: Path, _changed: int) -> Outliner:
    return Outliner(path)
