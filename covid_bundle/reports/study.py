"""The page for one study, and the index of a cohort's pages."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from covid_bundle.formats import RESULTS_INDEX
from covid_bundle.imaging import CtSlices
from covid_bundle.imaging.dicom.header import Frame
from covid_bundle.imaging.outlining.lungs import CONSOLIDATION_HU
from covid_bundle.inference import ModelInfo, Result
from covid_bundle.reports.explanation import Explanation
from covid_bundle.reports.pages import image_uri, write_page
from covid_bundle.reports.views import COLOURS, FAINTEST_HEAT, KeySlice, coronal_view, heat_layer


def write_study_page(path: Path, explanation: Explanation) -> None:
    ct = explanation.slices if isinstance(explanation.slices, CtSlices) else None
    frames = ct.study.grid.frames if ct else ()
    write_page(
        path,
        "study.html",
        title=explanation.title,
        reason=explanation.reason,
        result=explanation.result,
        info=explanation.info,
        findings=_findings(explanation.info),
        series=frames[0].series if frames else None,
        body=_along_the_body(explanation.result, ct) if ct else None,
        key_slices=[_key_slice(explanation, key, frames) for key in explanation.key_slices],
        colours=COLOURS,
        consolidation_hu=CONSOLIDATION_HU,
        by_threshold=explanation.slices
        and explanation.info.decision(explanation.slices.study.kind).threshold is not None,
    )


def _key_slice(explanation: Explanation, key: KeySlice, frames: Sequence[Frame]) -> dict[str, Any]:
    layers = {"outlines": key.outlines}
    if explanation.slices and explanation.has_heat and (heat := explanation.heat(key.image)).max() > FAINTEST_HEAT:
        layers["heat"] = heat_layer(heat, explanation.slices, key.grey.size)
    return {
        "slice": explanation.result.slices[key.index],
        "instance": frames[key.index].instance_number if frames else None,
        "grey": image_uri(key.grey, "jpeg"),
        "layers": {name: image_uri(layer) for name, layer in layers.items() if layer},
    }


def write_index(folder: Path, rows: Iterable[dict[str, Any]], info: ModelInfo) -> Path:
    """``rows`` are a ResultFolder's. The studies that this model finds likeliest positive come first."""
    own = [row for row in rows if row["model"] == info.id and "report" in row.get("files", ())]
    own.sort(key=lambda row: -row.get(f"p_{info.classes.positive}", -1))
    write_page(folder / RESULTS_INDEX, "index.html", rows=own, info=info)
    return folder / RESULTS_INDEX


def _findings(info: ModelInfo) -> list[str]:
    """The classes that get a curve, the positive one first."""
    classes = info.classes
    return [name for name in reversed(classes.names) if name not in (classes.normal, classes.uninformative)]


def _along_the_body(result: Result, slices: CtSlices) -> dict[str, Any]:
    """The coronal view and the scores beside it, in mm from the top of the study."""
    grid, listed = slices.study.grid, result.slices
    half = grid.slice_mm / 2
    bottom, top = grid.z_mm[0] - half, grid.z_mm[-1] + half
    runs = (list(run) for informative, run in groupby(listed, lambda each: each.informative) if not informative)
    grey, outlines = coronal_view(slices, (bottom, top))
    return {
        "picture": image_uri(grey, "jpeg"),
        "outlines": image_uri(outlines),
        "width": slices.study.hu.shape[2] * slices.study.spacing[2],
        "height": top - bottom,
        "top": top,
        "slice_mm": grid.slice_mm,
        "step": grid.step,
        "scored": [each for each in listed if each.probabilities and each.informative],
        "dropped": [
            {
                "first": run[0].index + 1,
                "last": run[-1].index + 1,
                "top": top - grid.z_mm[run[-1].index] - half,
                "height": np.ptp(grid.z_mm[[run[0].index, run[-1].index]]) + 2 * half,
            }
            for run in runs
        ],
    }
