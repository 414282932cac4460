"""Taking images by C-STORE."""

import io
import logging
import shutil
import time

from pydicom import Dataset
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from covid_bundle.imaging.dicom.container import read_header
from covid_bundle.imaging.dicom.header import PARSE_ERRORS
from covid_bundle.integrations.node.inbox import Inbox

logger = logging.getLogger(__name__)
STORED, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
STUDY_KEYWORDS = ("StudyInstanceUID", "PatientID")
MAX_ASSOCIATIONS = 64
REPEAT_WARNING_SECONDS = 60


def application_entity(title: str, callers: list[str]) -> AE:
    """It takes every kind of object, since a PACS gives up on a study when one is refused."""
    entity = AE(title)
    entity.require_calling_aet = callers
    entity.maximum_associations, entity.maximum_pdu_size = MAX_ASSOCIATIONS, 0
    entity.add_supported_context(Verification)
    for context in AllStoragePresentationContexts:
        entity.add_supported_context(str(context.abstract_syntax), ALL_TRANSFER_SYNTAXES)
    return entity


class Receiver:
    """A handler of C-STORE. It never decodes an image, and acknowledges one only when it is on the disk."""

    def __init__(self, inbox: Inbox, min_free_bytes: int) -> None:
        self.inbox = inbox
        self.min_free_bytes = min_free_bytes
        self._warned: dict[str, float] = {}

    def __call__(self, event: evt.Event) -> Dataset | int:
        content = event.encoded_dataset()
        if (free := shutil.disk_usage(self.inbox.studies).free) - len(content) < self.min_free_bytes:
            return self._refuse(OUT_OF_RESOURCES, f"The disk is short of space: {free / 1e9:.1f} GB are free")
        try:
            header = read_header(io.BytesIO(content))
        except PARSE_ERRORS:
            header = None
        if header is None:
            return self._refuse(CANNOT_UNDERSTAND, "Its header cannot be read")
        try:
            self.inbox.add([header.elements.text(keyword) for keyword in STUDY_KEYWORDS], content)
        except OSError as error:
            return self._refuse(OUT_OF_RESOURCES, f"It cannot be written: {error.strerror}")
        return STORED

    def _refuse(self, status: int, cause: str) -> Dataset:
        if time.monotonic() >= self._warned.get(cause, 0):
            self._warned[cause] = time.monotonic() + REPEAT_WARNING_SECONDS
            logger.warning("Refused an image. %s.", cause)
        answer = Dataset()
        answer.Status, answer.ErrorComment = status, cause[:64]
        return answer
