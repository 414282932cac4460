"""Whose a DICOM object is, and who made it."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydicom import Dataset, uid

from covid_bundle import __version__
from covid_bundle.errors import StudyError
from covid_bundle.imaging.dicom.header import Frame, is_valid_uid, read_dataset
from covid_bundle.inference import ModelInfo
from covid_bundle.reports.explanation import Explanation

PRODUCT = "covid-bundle"
RESEARCH_ONLY = "For research only, not for diagnosis."
REPORT_SERIES, CAPTURE_SERIES, SEGMENTATION_SERIES = 9001, 9002, 9003
UTF_8 = "ISO_IR 192"
# DICOM wants these present, if empty; anonymizers remove them.
MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
REFERRED_TO = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID")


def source_header(frame: Frame) -> Dataset:
    """The header of the frame's file, fit to be copied from. Raises StudyError if it cannot be referred to."""
    source = read_dataset(frame)
    for keyword in REFERRED_TO:
        require_uid(frame, keyword, str(source.get(keyword) or ""))
    source.decode()
    # What is copied from it must be valid, even where an anonymizer has not left it so.
    for element in [element for element in source if element.is_empty]:
        del source[element.tag]
    for keyword in MAY_BE_EMPTY:
        source.setdefault(keyword, "")
    if source.get("PatientIdentityRemoved") == "YES":
        source.setdefault("DeidentificationMethod", "Not stated")
    return source


def take_identity(dataset: Dataset, source: Dataset) -> None:
    dataset.SpecificCharacterSet = UTF_8
    for keyword in (*MAY_BE_EMPTY, "IssuerOfPatientID", "StudyDescription"):
        if keyword in source:
            value = source[keyword].value
            setattr(dataset, keyword, str(value) if value else "")


def require_uid(frame: Frame, keyword: str, value: str) -> None:
    if not is_valid_uid(value):
        raise StudyError(frame.file, f"has no valid {keyword}, so a report cannot refer to it")


@dataclass(frozen=True)
class Uids:
    """The same images under the same model give the same UIDs, so that a PACS files a result once."""

    entropy: tuple[str, ...]

    @classmethod
    def of(cls, explanation: Explanation, frames: Sequence[Frame]) -> "Uids":
        """``frames`` are all those that the result rests on."""
        lungs, images = explanation.result.lungs, sorted({frame.sop_uid for frame in frames})
        pixels = zlib.crc32(explanation.prepared.images.tobytes())  # an anonymiser may repeat UIDs
        facts = frames[0].study.uid, images, pixels, explanation.result.status, lungs and lungs.lobes
        return cls((PRODUCT, explanation.info.id, hashlib.sha256(ascii(facts).encode()).hexdigest()))

    def __call__(self, purpose: str) -> uid.UID:
        return uid.generate_uid(entropy_srcs=[*self.entropy, purpose])


def equipment(info: ModelInfo) -> dict[str, Any]:
    return {
        "manufacturer": PRODUCT,
        "manufacturer_model_name": info.network,
        "software_versions": [__version__, info.id],
        "specific_character_set": UTF_8,
    }
