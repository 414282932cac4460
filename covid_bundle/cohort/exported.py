"""The little that joining needs of each study in an export, so that thousands fit in memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from covid_bundle.cohort.header_columns import header_columns
from covid_bundle.errors import StudyError
from covid_bundle.imaging import Scan, find_scans
from covid_bundle.imaging.dicom.phases import pixel_digests
from covid_bundle.imaging.picture import PICTURE_SUFFIXES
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
    columns: Mapping[str, str] = field(default_factory=dict)
    digest: str = ""
    problem: StudyError | None = None


def exported_studies(export: Path, stack: bool = False) -> Iterator[ExportedStudy]:
    return map(describe, find_scans(export, progress=True, stack=stack))


def describe(scan: Scan) -> ExportedStudy:
    if isinstance(scan, BrokenScan):
        return ExportedStudy(scan.source, problem=scan.error)
    if not isinstance(scan, DicomScan):  # there is no header to name its patient, so its name does
        suffix = next((each for each in VOLUME_SUFFIXES + PICTURE_SUFFIXES if scan.name.lower().endswith(each)), "")
        return ExportedStudy(scan.source, patient=scan.name[: len(scan.name) - len(suffix)], digest=scan.source)
    middle = [scan.chosen.frames[len(scan.chosen.frames) // 2]] if scan.chosen else []
    return ExportedStudy(
        source=scan.source,
        key=scan.key,
        patient=scan.tags.patient_id,
        accession=scan.tags.accession,
        day=date.fromisoformat(day) if (day := scan.ids.study_date) else None,
        columns=header_columns(scan),
        digest="".join(pixel_digests(middle).values()),
        problem=scan.problem(),
    )
