"""The little that joining needs of each study in an export, so that thousands fit in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from covid_bundle.errors import StudyError
from covid_bundle.imaging import Scan, find_scans
from covid_bundle.imaging.dicom.phases import pixel_digests
from covid_bundle.imaging.scan import BrokenScan, DicomScan
from covid_bundle.imaging.volume import VOLUME_SUFFIXES


@dataclass(frozen=True, slots=True)
class ExportedStudy:
    """``digest`` is of the middle slice, and finds a study that was exported twice under different ids."""

    source: str
    key: str = ""
    patient: str = ""
    accession: str = ""
    day: date | None = None
    site: str = ""
    scanner: str = ""
    digest: str = ""
    problem: StudyError | None = None


def exported_studies(export: Path) -> Iterator[ExportedStudy]:
    return map(_describe, find_scans(export, progress=True))


def _describe(scan: Scan) -> ExportedStudy:
    if isinstance(scan, BrokenScan):
        return ExportedStudy(scan.source, problem=scan.error)
    if not isinstance(scan, DicomScan):  # a file has no header to name its patient, so its name does
        name = Path(scan.source).name
        suffix = next((suffix for suffix in VOLUME_SUFFIXES if name.lower().endswith(suffix)), Path(name).suffix)
        return ExportedStudy(scan.source, patient=name[: -len(suffix)], digest=scan.source)
    middle = [scan.chosen.frames[len(scan.chosen.frames) // 2]] if scan.chosen else []
    return ExportedStudy(
        source=scan.source,
        key=scan.key,
        patient=scan.tags.patient_id,
        accession=scan.tags.accession,
        day=_date(scan.tags.date),
        site=scan.verdicts[0].series.tags.institution,
        scanner=scan.scanner,
        digest="".join(pixel_digests(middle).values()),
        problem=scan.problem(),
    )


def _date(text: str) -> date | None:
    try:
        return date.fromisoformat(text.replace(".", ""))
    except ValueError:
        return None
