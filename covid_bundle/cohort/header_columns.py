"""What a study's headers add to its row of a cohort table. The birth date gives the age, and goes no further."""

import re
from contextlib import suppress
from datetime import date

from dateutil.relativedelta import relativedelta
from pydicom import Dataset
from pydicom.errors import InvalidDicomError

from covid_bundle.cohort.table import AGE, CONTRAST, KERNEL, SEX, THICKNESS
from covid_bundle.imaging.dicom.header import PARSE_ERRORS, read_dataset
from covid_bundle.imaging.scan import DicomScan

YEARS_PER_UNIT = {"": 1, "Y": 1, "M": 1 / 12, "W": 7 / 365.25, "D": 1 / 365.25}
NO_CONTRAST = re.compile(r"|none|no|n|0|native|nativ|without.*|ohne.*|non[ -]?contrast", re.IGNORECASE)


def header_columns(scan: DicomScan) -> dict[str, str]:
    """Of the series that is chosen. A cell is empty where the header does not say."""
    series, header, ids = scan.verdicts[0].series, Dataset(), scan.ids
    with suppress(*PARSE_ERRORS, InvalidDicomError):
        header = read_dataset(series.frames[0])
    return {
        "site": series.tags.institution,
        "scanner": scan.scanner,
        "accession": ids.accession or "",
        "study_date": ids.study_date or "",
        AGE: _age(header, ids.study_date),
        SEX: str(header.get("PatientSex") or ""),
        KERNEL: series.tags.kernel,
        THICKNESS: f"{abs(series.thickness_mm):.3g}" if series.thickness_mm else "",
        CONTRAST: "yes" if _has_contrast(header) else "no",
    }


def _age(header: Dataset, study_date: str | None) -> str:
    """In whole years."""
    if (stated := re.fullmatch(r"(\d+)([YMWD]?)", str(header.get("PatientAge") or ""))) and int(stated[1]):
        return str(int(int(stated[1]) * YEARS_PER_UNIT[stated[2]]))
    with suppress(ValueError):
        born = date.fromisoformat(str(header.get("PatientBirthDate") or ""))
        if born.year > 1900:  # anonymisers leave 1900 or earlier
            return str(relativedelta(date.fromisoformat(study_date or ""), born).years)
    return ""


def _has_contrast(header: Dataset) -> bool:
    agent = str(header.get("ContrastBolusAgent") or "").strip()
    return not NO_CONTRAST.fullmatch(agent) or bool(header.get("ContrastBolusAgentSequence"))
