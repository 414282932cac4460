"""A CT as its page's viewer shows it: every slice that was read, its outlines, and a coronal view to steer by.

Each slice is one JPEG, whose grey levels are spent half on the lungs and half on soft tissue. The browser windows it.
All places are in mm, as an SVG's ``x``, ``y``, ``width`` and ``height``.
"""

from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from covid_bundle.imaging import CtSlices, Study
from covid_bundle.imaging.outlining.framing import body_box
from covid_bundle.imaging.outlining.outline import Box
from covid_bundle.imaging.window import PRESETS
from covid_bundle.reports.explanation import Explanation
from covid_bundle.reports.pages import image_uri
from covid_bundle.reports.views import FAINTEST_HEAT, WIDTH, coronal_view, heat_layer, outline_layer
from covid_bundle.threads import map_in_threads

STOPS_HU, STOPS_GREY = (-1024, -160, 240), (0, 150, 255)
WINDOWS = ("lung", "soft_tissue")
SLICES_BYTES = 3_600_000  # of the page, for all slices together
# The widest that a slice may be and its JPEG quality, from the best; the first that fits is taken.
ENCODINGS = ((WIDTH, 92), (WIDTH, 85), (WIDTH, 78), (WIDTH, 70), (WIDTH, 60), (384, 65), (320, 60))
OUTLINE_PIXELS = 440  # across the view: the lines are as thin as one of these


def viewer(explanation: Explanation, slices: CtSlices) -> dict[str, Any]:
    """What study.html and viewer.js need. Slices run from the feet."""
    study, grid, outline = slices.study, slices.study.grid, slices.lungs.outline
    box = _around(body_box(study.hu), outline.box)
    frame, outlines_at = _in_mm(box, study), _in_mm(outline.box, study)
    scale = OUTLINE_PIXELS / frame["width"]
    outline_size = round(outlines_at["width"] * scale), round(min(outlines_at["height"] * scale, 2 * OUTLINE_PIXELS))
    encoding, labels = _encoding(study, box), slices.lungs.labels
    top_mm = float(grid.z_mm[-1]) + grid.slice_mm / 2

    def shown(place: int) -> dict[str, Any]:
        listed = explanation.result.slices[grid.sampled[place]]
        return {
            "number": listed.number,
            "depth": round(top_mm - float(study.z_mm[place]), 2),
            "scores": listed.probabilities if listed.informative else None,
            "grey": _slice_uri(study.hu[place][box], *encoding),
            "outlines": image_uri(outline_layer(labels[place], outline_size)) if outline.in_slice[place] else None,
        }

    return {
        "frame": frame,
        "outlines_at": outlines_at,
        "heat_at": _in_mm(slices.box, study),
        "windows": {name: _window_table(name) for name in WINDOWS},
        "slices": map_in_threads(shown, range(len(study.hu))),
        "keys": [
            {"place": int(np.flatnonzero(slices.kept)[image]), "heat": heat_uri(explanation, image)}
            for image in explanation.key_images
        ],
        "coronal": _coronal(explanation, slices, box, top_mm),
    }


def heat_uri(explanation: Explanation, image: int) -> str | None:
    if explanation.has_heat and (heat := explanation.heat(image)).max() > FAINTEST_HEAT:
        return image_uri(heat_layer(heat))
    return None


def _coronal(explanation: Explanation, slices: CtSlices, box: Box, top_mm: float) -> dict[str, Any]:
    grid = slices.study.grid
    bottom_mm = float(grid.z_mm[0]) - grid.slice_mm / 2
    grey, outlines = coronal_view(slices, box, (bottom_mm, top_mm))
    runs = groupby(explanation.result.slices, lambda each: each.informative)
    without_lung = [list(run) for informative, run in runs if not informative]
    return {
        "grey": image_uri(grey, "jpeg"),
        "outlines": image_uri(outlines),
        "height": top_mm - bottom_mm,
        "dropped": [
            {
                "numbers": sorted({run[0].number or 0, run[-1].number or 0}),
                "depth": top_mm - grid.z_mm[run[-1].index] - grid.slice_mm / 2,
                "height": np.ptp(grid.z_mm[[run[0].index, run[-1].index]]) + grid.slice_mm,
            }
            for run in without_lung
        ][:: 1 if grid.numbers[0] < grid.numbers[-1] else -1],
    }


def _encoding(study: Study, box: Box) -> tuple[int, int]:
    samples = [study.hu[len(study.hu) * sixths // 6][box] for sixths in (1, 3, 5)]
    for encoding in ENCODINGS:
        if np.mean([len(_slice_uri(hu, *encoding)) for hu in samples]) * len(study.hu) <= SLICES_BYTES:
            break
    return encoding


def _slice_uri(hu: NDArray[np.int16], widest: int, quality: int) -> str:
    picture = Image.fromarray(_grey_of_hu().take(hu.view(np.uint16)))
    picture.thumbnail((widest, widest), Image.Resampling.BILINEAR)
    return image_uri(picture, "jpeg", quality)


@cache
def _grey_of_hu() -> NDArray[np.uint8]:
    """By the bits of a Hounsfield unit, read as unsigned."""
    hu = np.arange(2**16, dtype=np.uint16).view(np.int16)
    return np.rint(np.interp(hu, STOPS_HU, STOPS_GREY)).astype(np.uint8)


@cache
def _window_table(name: str) -> str:
    """What each of a slice's grey levels becomes in that window, for an SVG filter."""
    return " ".join(f"{value:.3g}" for value in PRESETS[name].apply(np.interp(range(256), STOPS_GREY, STOPS_HU)))


def _around(one: Box, other: Box) -> Box:
    rows, columns = (slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(one, other, strict=True))
    return rows, columns


def _in_mm(box: Box, study: Study) -> dict[str, float]:
    (top, bottom, _), (left, right, _) = (
        span.indices(size) for span, size in zip(box, study.hu.shape[1:], strict=True)
    )
    _, row_mm, column_mm = study.spacing
    place = left * column_mm, top * row_mm, (right - left) * column_mm, (bottom - top) * row_mm
    return {name: round(mm, 2) for name, mm in zip(("x", "y", "width", "height"), place, strict=True)}
