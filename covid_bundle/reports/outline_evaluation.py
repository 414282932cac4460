"""What ``evaluate`` writes of outlines: each study's figures as CSV, and a section of the page."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from covid_bundle.evaluation.outlines.assessment import OutlineAssessment, WorstSlice
from covid_bundle.evaluation.outlines.summary import study_figures
from covid_bundle.formats import OUTLINES_TABLE
from covid_bundle.imaging.outlining.framing import body_box
from covid_bundle.imaging.outlining.outline import AERATED, OPACITY
from covid_bundle.imaging.window import PRESETS
from covid_bundle.output import write_csv
from covid_bundle.reports.pages import image_uri
from covid_bundle.reports.wording import OUTLINE_METRIC_NAMES

WIDTH = 384
COLOURS = {AERATED: (60, 170, 255), OPACITY: (255, 150, 0)}  # apart for every kind of colour blindness


def write_outline_table(outlines: OutlineAssessment, folder: Path) -> None:
    rows = list(_rows(outlines, folder))
    write_csv(folder / OUTLINES_TABLE, list(dict.fromkeys(column for row in rows for column in row)), rows)


def outline_section(outlines: OutlineAssessment) -> dict[str, Any]:
    """What the template outline_figures.html shows. A case is named by its line, since a path may hold a name."""
    worst = []
    for index in outlines.worst:
        each = outlines.cases[index]
        assert each.worst_slice is not None
        pictures = {
            "marked": image_uri(_outlined(each.worst_slice, each.worst_slice.marked)),
            "found": image_uri(_outlined(each.worst_slice, each.worst_slice.found)),
        }
        worst.append({"line": index + 2, **study_figures(each.agreement), **pictures})
    return {"report": outlines.report, "names": OUTLINE_METRIC_NAMES, "worst": worst}


def _rows(outlines: OutlineAssessment, folder: Path) -> Iterator[dict[str, object]]:
    for each in outlines.cases:
        own = each.agreement
        shares = {"marked_opacity_percent": own.marked_percent, "found_opacity_percent": own.found_percent}
        yield {**each.case.to_row(folder), **study_figures(own), **shares, "seen_in_training": each.seen}
    for left_out in outlines.excluded:
        yield {**left_out.case.to_row(folder), "not_outlined": left_out.reason}


def _outlined(shown: WorstSlice, labels: NDArray[np.uint8]) -> Image.Image:
    """The body in the lung window and in true proportions, with the edges of its lungs and opacities."""
    box = body_box(shown.hu[None])
    depth_mm, width_mm = np.multiply(shown.hu[box].shape, shown.pixel_mm)
    size = WIDTH, int(np.clip(round(WIDTH * depth_mm / width_mm), 1, 4 * WIDTH))
    grey = Image.fromarray((PRESETS["lung"].apply(shown.hu[box]) * 255).astype(np.uint8))
    picture = np.array(grey.resize(size, Image.Resampling.BICUBIC).convert("RGB"))
    enlarged = np.asarray(Image.fromarray(labels[box]).resize(size, Image.Resampling.NEAREST))
    for label, colour in COLOURS.items():
        inside = enlarged >= label
        picture[inside & ~ndimage.binary_erosion(inside)] = colour
    return Image.fromarray(picture)
