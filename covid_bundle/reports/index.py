"""The index of a folder's pages, with a view for each patient who has several scans."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import Any

from covid_bundle.formats import RESULTS_INDEX
from covid_bundle.inference import ModelInfo
from covid_bundle.reports.pages import write_page

Row = dict[str, Any]
SHOWN = (
    *("patient_id", "accession", "study_date", "label", "probabilities", "coverage"),
    *("volume_ml", "opacity_ml", "opacity_percent", "grade"),
)


def write_index(folder: Path, rows: Iterable[Row], info: ModelInfo) -> Path:
    """``rows`` are a ResultFolder's. The studies that this model finds likeliest positive come first."""
    studies = [
        {"page": row["files"]["report"], "verdict": row["label"] or f"no score: {row['status'].replace('_', ' ')}"}
        | {name: row.get(name) for name in SHOWN}
        for row in rows
        if row["model"] == info.id and "report" in row.get("files", ())
    ]
    studies.sort(key=lambda study: -(study["probabilities"] or {}).get(info.classes.positive, -1))
    by_patient = defaultdict(list)
    for study in studies:
        by_patient[study["patient_id"]].append(study)
    several = sorted(patient for patient, own in by_patient.items() if patient and len(own) > 1)
    patients = {
        patient: {"number": number, **_course(by_patient[patient])} for number, patient in enumerate(several, 1)
    }
    write_page(folder / RESULTS_INDEX, "index.html", "index.js", studies=studies, patients=patients, info=info)
    return folder / RESULTS_INDEX


def _course(studies: list[Row]) -> Row:
    """A patient's scans in order, and the plot of those that can be compared, whose ``x`` and ``y`` are 0 to 1."""
    scans = list(_with_changes(sorted(studies, key=lambda study: study["study_date"] or "undated")))
    plotted = [scan for scan in scans if scan["day"] is not None]
    top_percent = 10 * max([1, *(math.ceil(scan["opacity_percent"] / 10) for scan in plotted)])
    last_day = max([1, *(scan["day"] for scan in plotted)])
    points = [scan | {"x": scan["day"] / last_day, "y": scan["opacity_percent"] / top_percent} for scan in plotted]
    return {"scans": scans, "points": points, "top_percent": top_percent}


def _with_changes(studies: list[Row]) -> Iterator[Row]:
    """Only dated scans of the whole lungs are compared: a part's share says nothing of the rest."""
    compared: list[Row] = []
    for study in studies:
        scan = study | {"day": None, "change": None}
        if study["study_date"] and study["coverage"] == "whole" and study["opacity_percent"] is not None:
            first = compared[0] if compared else study
            scan["day"] = (date.fromisoformat(study["study_date"]) - date.fromisoformat(first["study_date"])).days
            if compared:
                scan["change"] = {
                    name: scan[name] - compared[-1][name] for name in ("day", "opacity_percent", "opacity_ml")
                }
            compared.append(scan)
        yield scan
