"""What a report may call a study. Exports often name a folder after the patient, and a report must not."""

import os
import re
import unicodedata
from contextlib import suppress

from pydicom import Dataset, dcmread
from pydicom.errors import InvalidDicomError

from covid_bundle.errors import StudyError
from covid_bundle.imaging import Scan
from covid_bundle.imaging.dicom.header import PARSE_ERRORS, Frame
from covid_bundle.imaging.scan import DicomScan, FileScan

SHORTEST_NAME = 2


def read_dataset(frame: Frame) -> Dataset:
    """The frame's whole header, with the patient's name, which our own reader leaves out."""
    with frame.file.open() as stream:
        return dcmread(stream, stop_before_pixels=True, force=True)


def study_title(scan: Scan) -> str:
    """The name of the study's file or folder if its header shows that to be harmless, and else its accession number."""
    name = os.path.basename(os.path.abspath(scan.source))
    if not isinstance(scan, DicomScan):
        return name if isinstance(scan, FileScan) else "unreadable"
    with suppress(*PARSE_ERRORS, InvalidDicomError):
        if not _gives_away(name, read_dataset(scan.verdicts[0].series.frames[0])):
            return name
    return scan.tags.accession or scan.key


def without_paths(error: StudyError, scan: Scan, title: str) -> str:
    """The error's message, in which the study goes by its title, and its files by none."""
    if len(error.files) > 1:
        return error.about("Two of its files")
    (file,) = error.files
    if file == scan.source:
        return error.about(title)
    return error.about("Its series" if file in {own.folder for own in scan.files} else "One of its files")


def _gives_away(text: str, header: Dataset) -> bool:
    born = str(header.get("PatientBirthDate") or "")
    year, month, day = born[:4], born[4:6], born[6:]
    digits = re.sub(r"\D", "", text)
    parts = re.findall(rf"[^\W\d_]{{{SHORTEST_NAME},}}", _plain(str(header.get("PatientName") or "")))
    dates = (born, day + month + year, month + day + year) if born else ()
    return any(part in _plain(text) for part in parts) or any(date in digits for date in dates)


def _plain(text: str) -> str:
    """Without letter case, accents, or the e by which German spells an umlaut."""
    letters = (letter for letter in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(letter))
    return re.sub(r"(?<=[aou])e", "", "".join(letters))
