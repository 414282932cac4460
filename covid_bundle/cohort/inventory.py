"""What an export holds, one row a series, from headers alone."""

from collections.abc import Iterator
from pathlib import Path

from covid_bundle.imaging import Scan, find_scans
from covid_bundle.imaging.scan import BrokenScan, DicomScan

COLUMNS = (
    "source",
    "patient_id",
    "accession",
    "study_date",
    "series_number",
    "modality",
    "description",
    "scanner",
    "kernel",
    "thickness_mm",
    "slices",
    "chosen",
    "reason",
    "series_uid",
    "study_key",
)


def inventory(export: Path) -> Iterator[dict[str, object]]:
    for scan in find_scans(export, progress=True):
        for row in _rows(scan):
            yield {"source": scan.source, "study_key": scan.key, **row}


def _rows(scan: Scan) -> Iterator[dict[str, object]]:
    if not isinstance(scan, DicomScan):
        broken = isinstance(scan, BrokenScan)
        yield {"chosen": not broken, "reason": str(scan.error) if isinstance(scan, BrokenScan) else None}
        return
    for verdict in scan.verdicts:
        series, tags = verdict.series, verdict.series.tags
        yield {
            "patient_id": scan.tags.patient_id,
            "accession": scan.tags.accession,
            "study_date": scan.tags.date,
            "series_number": tags.number,
            "modality": tags.modality,
            "description": tags.description,
            "scanner": tags.scanner,
            "kernel": tags.kernel,
            "thickness_mm": series.thickness_mm and round(series.thickness_mm, 3),
            "slices": series.slice_count,
            "chosen": verdict.passed_over is None,
            "reason": verdict.passed_over or str(scan.fault(series) or ""),
            "series_uid": tags.uid,
        }
