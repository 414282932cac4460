"""Finding and fetching studies on a DICOMweb server."""

import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dicomweb_client import DICOMwebClient
from requests import RequestException, Session

from covid_bundle.errors import StudyError, UnsupportedStudyError, first_line
from covid_bundle.imaging import Picture, Scan, Study, find_scan
from covid_bundle.imaging.dicom.choice import RADIOGRAPH_MODALITIES
from covid_bundle.imaging.dicom.header import PARSE_ERRORS, StudyTags
from covid_bundle.imaging.ids import StudyIds
from covid_bundle.imaging.scan import BrokenScan
from covid_bundle.output import atomic
from covid_bundle.settings import Modality
from covid_bundle.transfer.address import PASSWORD, TOKEN, USERNAME, checked_url

Answer = dict[str, Any]
STUDY_TAGS = ("00100020", "00080050", "00080020", "0020000D")  # in the order of StudyTags
STUDY_UID, SERIES_UID, INSTANCE_UID = "0020000D", "0020000E", "00080018"
MODALITY, STUDY_MODALITIES, INSTANCE_COUNT = "00080060", "00080061", "00201209"
MODALITIES: dict[Modality, tuple[str, ...]] = {"ct": ("CT",), "xray": RADIOGRAPH_MODALITIES}
AS_STORED = (("application/dicom", "*"),)
TIMEOUT_SECONDS = 120


def open_client(url: str) -> DICOMwebClient:
    session = Session()
    if user := os.environ.get(USERNAME):
        session.auth = user, os.environ.get(PASSWORD, "")
    if token := os.environ.get(TOKEN):
        session.headers["Authorization"] = f"Bearer {token}"
    client = DICOMwebClient(url, session, timeout=TIMEOUT_SECONDS)
    client.set_http_retry_params(retry=False)
    return client


class DicomWebServer:
    """It is asked only for studies and series of one modality."""

    def __init__(self, url: str, modality: Modality = "ct") -> None:
        self.url = checked_url(url)
        self.modalities = MODALITIES[modality]
        self._client = open_client(self.url)

    def scans(self, accessions: Sequence[str] = ()) -> Iterator[Scan]:
        """All its studies, or those with these accession numbers. None is downloaded yet."""
        if not accessions:
            found = {scan.uid: scan for name in self.modalities for scan in self._search(ModalitiesInStudy=name)}
            if not found:
                raise StudyError(self.url, f"holds no {' or '.join(self.modalities)} study")
            yield from found.values()
        for accession in dict.fromkeys(accessions):
            own: list[Scan] = [
                scan for scan in self._search(AccessionNumber=accession) if scan.tags.accession == accession
            ]
            source = f"{self.url}/studies?AccessionNumber={accession}"
            yield from own or [BrokenScan(source, StudyError(source, f"finds no {' or '.join(self.modalities)} study"))]

    def study_of_series(self, series_uid: str) -> str | None:
        with self._answering():
            found = self._client.search_for_series(search_filters={"SeriesInstanceUID": series_uid}, fields=[STUDY_UID])
        return next((_value(each, STUDY_UID) for each in found if _value(each, SERIES_UID) == series_uid), None)

    def series_sizes(self, study_uid: str) -> dict[str, int]:
        """How many files each of the study's series of our modality has, by its UID."""
        with self._answering():
            found = _all_pages(self._client.search_for_series, SERIES_UID, study_instance_uid=study_uid)
            return {
                uid: int(_value(series, INSTANCE_COUNT) or self._count_instances(study_uid, uid))
                for uid, series in found.items()
                if _value(series, MODALITY) in self.modalities
            }

    def download(self, study_uid: str, folder: Path) -> None:
        """Whole or not at all. A folder that has as many files as the server is left as it is."""
        source = self.address_of(study_uid)
        if not (listed := sum((sizes := self.series_sizes(study_uid)).values())):
            raise UnsupportedStudyError(source, f"has no {' or '.join(self.modalities)} series")
        if folder.is_dir() and len(os.listdir(folder)) >= listed:
            return
        with self._answering(), atomic(folder) as draft:
            draft.mkdir()
            datasets = (each for uid in sizes for each in self._client.iter_series(study_uid, uid, AS_STORED))
            for number, dataset in enumerate(datasets):
                dataset.save_as(draft / f"{number:05}.dcm")
            if (sent := len(os.listdir(draft))) < listed:
                raise StudyError(source, f"came with only {sent} of its {listed} files")

    def address_of(self, study_uid: str) -> str:
        return f"{self.url}/studies/{study_uid}"

    def _search(self, **filters: str) -> Iterator["RemoteScan"]:
        with self._answering():
            found = _all_pages(self._client.search_for_studies, STUDY_UID, search_filters=filters)
        for uid, study in found.items():
            stated = study.get(STUDY_MODALITIES, {}).get("Value") or self.modalities  # a server may ignore a filter
            if set(stated) & set(self.modalities):
                yield RemoteScan(self.address_of(uid), StudyTags(*(_value(study, tag) for tag in STUDY_TAGS)), self)

    def _count_instances(self, study_uid: str, series_uid: str) -> int:
        uids = {"study_instance_uid": study_uid, "series_instance_uid": series_uid}
        return len(_all_pages(self._client.search_for_instances, INSTANCE_UID, **uids))

    @contextmanager
    def _answering(self) -> Iterator[None]:
        try:
            yield
        except RequestException as error:
            raise StudyError(self.url, f"gave no usable answer: {first_line(error)}") from error
        except OSError:  # of our own disk
            raise
        except (*PARSE_ERRORS, AttributeError) as error:
            raise StudyError(self.url, "does not answer as a DICOMweb server does") from error


@dataclass(frozen=True)
class RemoteScan(Scan):
    """A study that is known from a search alone."""

    tags: StudyTags
    server: DicomWebServer = field(repr=False, compare=False)

    @property
    def uid(self) -> str:
        return self.tags.uid

    @property
    def ids(self) -> StudyIds:
        return StudyIds.of(self.tags)

    def stamp(self) -> object:
        return sorted(self.server.series_sizes(self.uid).items())

    def at_hand(self) -> Scan:
        """Its files last for as long as what is returned does."""
        folder = Path(tempfile.mkdtemp(prefix="covid-bundle-"))
        try:
            self.server.download(self.uid, folder / self.uid)
            scan = replace(find_scan(folder), source=self.source)
        except BaseException:
            shutil.rmtree(folder)
            raise
        weakref.finalize(scan, shutil.rmtree, folder, ignore_errors=True)
        return scan

    def read(self, gap_mm: float = 0) -> Iterator[Study | Picture]:
        yield from self.at_hand().read(gap_mm)


def _all_pages(search: Callable[..., list[Answer]], uid_tag: str, **query: Any) -> dict[str, Answer]:
    """By UID. A server that ignores ``offset`` repeats itself, which ends the search as an empty page does."""
    found: dict[str, Answer] = {}
    offset = 0
    while True:
        page = search(offset=offset or None, **query)
        if not (new := {_value(each, uid_tag): each for each in page if _value(each, uid_tag) not in found}):
            return {uid: answer for uid, answer in found.items() if is_plain_uid(uid)}
        found |= new
        offset += len(page)


def is_plain_uid(uid: str) -> bool:
    """Fit for an address and a folder's name. Anonymisers leave UIDs that are not valid, and still name a study."""
    return re.fullmatch(r"\w[\w.-]{0,99}", uid, re.ASCII) is not None


def _value(answer: Answer, tag: str) -> str:
    return str((answer.get(tag, {}).get("Value") or [""])[0] or "")
