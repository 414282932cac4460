"""Where the studies are: in a folder, or on a DICOMweb server. A ``place`` says how to find one of them again."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dicomweb_client import DICOMwebClient
from dicomweb_client.session_utils import create_session_from_user_pass
from monailabel.config import settings
from requests import RequestException

from covid_bundle.errors import StudyError, first_line
from covid_bundle.imaging import Scan, find_scan, find_scans
from covid_bundle.imaging.dicom.header import is_valid_uid
from covid_bundle.output import atomic
from covid_bundle.reports.identity import study_title

Place = dict[str, Any]
STUDY_UID, INSTANCE_COUNT = "0020000D", "00201208"
SERVER = "The DICOMweb server"
URL_SCHEMES = ("http://", "https://")
AS_STORED = (("application/dicom", "*"),)
TIMEOUT_SECONDS = 120


class Folder:
    """It is only ever read."""

    def __init__(self, path: str) -> None:
        self.path = os.path.abspath(path)

    def studies(self) -> Iterator[tuple[str, Place]]:
        """A title and the place of each."""
        for scan in find_scans(self.path, progress=True):
            yield study_title(scan), {"source": os.path.relpath(scan.source, self.path), "key": scan.key}

    def scan(self, place: Place) -> Scan:
        source = os.path.normpath(os.path.join(self.path, place["source"]))
        for scan in find_scans(source):
            if (scan.source, scan.key) == (source, place["key"]):
                return scan
        raise StudyError(source, "no longer holds the study")


class DicomWeb:
    """A study is downloaded when it is first needed, and again if the server has since got more of it."""

    def __init__(self, url: str, downloads: Path) -> None:
        user, password = settings.MONAI_LABEL_DICOMWEB_USERNAME, settings.MONAI_LABEL_DICOMWEB_PASSWORD
        session = create_session_from_user_pass(user, password) if user else None
        self.client = DICOMwebClient(url.rstrip("/"), session, timeout=TIMEOUT_SECONDS)
        self.client.set_http_retry_params(retry=False)
        self.downloads = downloads

    def studies(self) -> Iterator[tuple[str, Place]]:
        with self._answering():
            found = self.client.search_for_studies(get_remaining=True)
        for uid in filter(is_valid_uid, (_value(study, STUDY_UID) for study in found)):
            yield uid, {"uid": uid}

    def scan(self, place: Place) -> Scan:
        with self._answering():
            found = self.client.search_for_studies(search_filters={"StudyInstanceUID": place["uid"]})
            if not found:
                raise StudyError(SERVER, f"no longer holds the study {place['uid']}")
            folder = self.downloads / place["uid"]
            listed = int(_value(found[0], INSTANCE_COUNT) or 0) or self._count_instances(place["uid"])
            if not folder.is_dir() or len(os.listdir(folder)) < listed:
                with atomic(folder) as draft:
                    draft.mkdir()
                    for number, dataset in enumerate(self.client.iter_study(place["uid"], AS_STORED)):
                        dataset.save_as(draft / f"{number:05}.dcm")
                    if (sent := len(os.listdir(draft))) < listed:
                        raise StudyError(SERVER, f"sent only {sent} of the {listed} files of the study {place['uid']}")
        return find_scan(folder)

    def _count_instances(self, uid: str) -> int:
        return len(self.client.search_for_instances(uid))

    @contextmanager
    def _answering(self) -> Iterator[None]:
        try:
            yield
        except RequestException as error:
            raise StudyError(SERVER, f"gave no usable answer: {first_line(error)}") from error


def _value(study: dict[str, Any], tag: str) -> str:
    return str(study.get(tag, {}).get("Value", [""])[0])
