"""Where the studies are: in a folder, or on a DICOMweb server. A ``place`` says how to find one of them again."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from covid_bundle.errors import StudyError
from covid_bundle.imaging import Scan, find_scan, find_scans
from covid_bundle.settings import Modality
from covid_bundle.transfer.address import PASSWORD, USERNAME, is_url
from covid_bundle.transfer.dicomweb import DicomWebServer

Place = dict[str, Any]


class Folder:
    """It is only ever read."""

    def __init__(self, path: str) -> None:
        self.address = os.path.abspath(path)

    def studies(self) -> Iterator[tuple[str, Place]]:
        """A name and the place of each."""
        for scan in find_scans(self.address, progress=True):
            yield scan.name, {"source": os.path.relpath(scan.source, self.address), "key": scan.key}

    def scan(self, place: Place) -> Scan:
        source = os.path.normpath(os.path.join(self.address, place["source"]))
        for scan in find_scans(source):
            if (scan.source, scan.key) == (source, place["key"]):
                return scan
        raise StudyError(source, "no longer holds the study")


class DicomWeb:
    """A study is downloaded when it is first needed, and again if the server has since got more of it."""

    def __init__(self, url: str, downloads: Path, modality: Modality) -> None:
        for ours, theirs in ((USERNAME, "MONAI_LABEL_DICOMWEB_USERNAME"), (PASSWORD, "MONAI_LABEL_DICOMWEB_PASSWORD")):
            if login := os.environ.get(theirs) or os.environ.get(ours):  # MONAI Label's proxy needs it too
                os.environ[ours] = os.environ[theirs] = login
        self.server = DicomWebServer(url, modality)
        self.address = self.server.url
        self.downloads = downloads

    def studies(self) -> Iterator[tuple[str, Place]]:
        for scan in self.server.scans():
            if scan.ids and (uid := scan.ids.study_uid):
                yield uid, {"uid": uid}

    def scan(self, place: Place) -> Scan:
        self.server.download(place["uid"], self.downloads / place["uid"])
        return find_scan(self.downloads / place["uid"])


def open_source(studies: str, work: Path, modality: Modality) -> Folder | DicomWeb:
    return DicomWeb(studies, work / "downloads", modality) if is_url(studies) else Folder(studies)
