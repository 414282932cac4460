"""Label maps to lay over a CT."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from covid_bundle.imaging.outlining.lungs import MASK_LABELS
from covid_bundle.reports.explanation import Explanation
from covid_bundle.reports.volumes import heat_percent
from covid_bundle.reports.wording import verdict

HEAT_LEVELS = {"faint": 25, "moderate": 50, "strong": 75}  # from what per cent; viewers want segments
RESULT, RESULT_VALUE = "result", len(MASK_LABELS) + 1
LETTERS_ACROSS = 22  # of the height of a letter


@dataclass(frozen=True)
class Overlay:
    description: str
    labels: dict[str, int]
    draw: Callable[[Explanation], NDArray[np.uint8]]


def _outlines(explanation: Explanation) -> NDArray[np.uint8]:
    return explanation.outlined().lungs.mask()


def _outlines_and_result(explanation: Explanation) -> NDArray[np.uint8]:
    """Slicer shows nothing of an answer but its segments, so the result is written into one, on each slice."""
    mask = _outlines(explanation)
    writing = Image.new("1", mask.shape[:0:-1])
    font = ImageFont.load_default(max(8, writing.width // LETTERS_ACROSS))
    ImageDraw.Draw(writing).text((2, 1), f"{verdict(explanation.result)}\nresearch only", 1, font)
    rows, columns = np.nonzero(np.asarray(writing))
    mask[:, rows, columns] = np.where(mask[:, rows, columns], mask[:, rows, columns], RESULT_VALUE)
    return mask


def _heat_levels(explanation: Explanation) -> NDArray[np.uint8]:
    level_of = np.digitize(np.arange(101), list(HEAT_LEVELS.values())).astype(np.uint8)
    return level_of[heat_percent(explanation)]


OVERLAYS = {
    "review": Overlay(
        "The outlines, with the result written above them.", MASK_LABELS | {RESULT: RESULT_VALUE}, _outlines_and_result
    ),
    "outlines": Overlay("The result, with the lungs and opacities.", MASK_LABELS, _outlines),
    "lungs": Overlay(
        "The result, and the lungs that it covers.", {"lungs": 1}, lambda each: np.minimum(_outlines(each), 1)
    ),
    "heat_map": Overlay(
        "The result, and where it comes from.",
        {name: number for number, name in enumerate(HEAT_LEVELS, 1)},
        _heat_levels,
    ),
}
# Slicer runs the first model that has the first of these, and where segments overlap it submits the later one.
SEGMENTS = (RESULT, "lungs", *HEAT_LEVELS, *MASK_LABELS)
