"""The studies of a cohort, from a DICOMweb server."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from covid_bundle.cohort.exported import ExportedStudy, describe
from covid_bundle.cohort.labels import LabelRow
from covid_bundle.cohort.matching import match
from covid_bundle.errors import StudyError
from covid_bundle.imaging import Scan, find_scan
from covid_bundle.imaging.ids import StudyIds
from covid_bundle.progress import track
from covid_bundle.transfer.dicomweb import DicomWebServer


def downloaded_studies(
    server: DicomWebServer, accessions: Sequence[str], rows: Sequence[LabelRow], folder: Path
) -> list[ExportedStudy]:
    """All that the server lists. Those that a row of the sheet is about are downloaded into ``folder``."""
    scans = list(server.scans(accessions))
    studies = [_listed(scan) for scan in scans]
    wanted = [index for index, own in enumerate(match(studies, rows).rows) if own]
    for index in track(wanted, "Downloading", "studies"):
        uid = str((scans[index].ids or StudyIds()).study_uid)
        try:
            server.download(uid, folder / uid)
            studies[index] = describe(find_scan(folder / uid))
        except StudyError as error:
            studies[index] = replace(studies[index], problem=error)
    return studies


def _listed(scan: Scan) -> ExportedStudy:
    if ids := scan.ids:
        return ExportedStudy(scan.source, patient=ids.patient_id or "", accession=ids.accession or "")
    return describe(scan)
