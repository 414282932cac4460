"""What can be written beside a result."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class Writer:
    """One kind of output.

    Attributes:
        suffix: ends the name of a study's file or folder.
        write: called with that path and the study's Explanation. It raises StudyError if the study cannot have one.
        write_summary: called at the end with the folder, the rows of results.csv and the model's ModelInfo.
    """

    suffix: str
    write: Callable[[Path, Any], object]
    write_summary: Callable[..., object] | None = None


def _on_first_use(name: str) -> Callable[..., object]:
    """Each output needs libraries of its own, which take longer to load than a study takes to score."""
    return lambda *arguments: resolve_name(f"covid_bundle.reports.{name}")(*arguments)


WRITERS = {
    "report": Writer(".html", _on_first_use("study:write_study_page"), _on_first_use("index:write_index")),
    "heat_map": Writer("-heat.nii.gz", _on_first_use("volumes:write_heat_map")),
    "masks": Writer(".nii.gz", _on_first_use("volumes:write_masks")),
    "dicom": Writer("-dicom", _on_first_use("dicom.folder:write_dicom")),
}
