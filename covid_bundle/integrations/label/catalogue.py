"""The studies of a work folder, by their ids. A small file stands in for each, unless it was uploaded."""

import hashlib
import json
import os
import re
from dataclasses import replace
from pathlib import Path

from covid_bundle.errors import SettingError
from covid_bundle.imaging import Scan, find_scan
from covid_bundle.imaging.scan import DicomScan
from covid_bundle.imaging.volume import VOLUME_SUFFIXES
from covid_bundle.inference import Model
from covid_bundle.integrations.label.sources import DicomWeb, open_source
from covid_bundle.output import write_json, write_text
from covid_bundle.transfer.dicomweb import is_plain_uid

STAND_IN, STUDIES, SOURCE = ".study", "studies", "source.txt"
UPLOAD_SUFFIXES = (".zip", ".dcm", *VOLUME_SUFFIXES)
PLAIN_NAME = re.compile(r"\w[\w.-]{0,150}")


class Catalogue:
    def __init__(self, studies: str, work: Path, model: Model) -> None:
        self.source = open_source(studies, work, model.info.preprocessing.modality)
        self.work, self.folder, self.model = work, work / STUDIES, model
        noted = work / SOURCE
        if noted.exists() and noted.read_text().strip() != self.source.address:
            raise SettingError(
                f"{work} has the labels of other studies; choose another --work or, if they moved, edit {noted}."
            )

    def refresh(self) -> None:
        """Look for new studies. One keeps its id, and so its labels, whatever is added beside it."""
        known = set(map(digest, self._places().values()))
        for name, place in self.source.studies():
            if digest(place) not in known:
                image_id = re.sub(r"[^\w.-]+|\.(?=\D)|^[.-]", "_", name)[:100]
                if self._file(image_id):
                    image_id += f"-{digest(place)}"
                write_json(self.folder / f"{image_id}{STAND_IN}", place)
        write_text(self.work / SOURCE, self.source.address + "\n")

    def find(self, name: str, client: object = None) -> tuple[str, str | None]:
        """The id that a request means; and if it names a series, as OHIF does, that series' UID."""
        if (uploaded := self._alias(name, client)).exists():
            return uploaded.read_text(), None
        if self._file(name):
            return name, None
        if (uploaded := self._alias(name, None)).exists():
            return uploaded.read_text(), None
        if isinstance(self.source, DicomWeb) and is_plain_uid(name):
            study = self.source.server.study_of_series(name)
            if not self._file(study or name):
                self.refresh()
            if self._file(study or name):
                return study or name, name if study else None
        in_folder = [own for own, place in self._places().items() if name in self._names_by_path(place)]
        if len(in_folder) != 1:
            raise SettingError(f"There is no study {name!r}; GET /datastore/?output=all lists them.")
        return in_folder[0], None

    def scan(self, image_id: str, series_uid: str | None = None) -> Scan:
        file = self._file(image_id)
        assert file is not None
        scan = self.source.scan(json.loads(file.read_bytes())) if file.suffix == STAND_IN else find_scan(file)
        if series_uid and isinstance(scan, DicomScan):
            if not (frames := tuple(frame for frame in scan.frames if frame.series.uid == series_uid)):
                raise SettingError(f"The series {series_uid} is of another modality than the model's.")
            return replace(scan, frames=frames)
        return scan

    def id_for_upload(self, name: str, file: Path, client: object) -> tuple[str, bool]:
        """Its id, and whether it is new. Slicer goes on using a node's name, which the next patient's may repeat."""
        if PLAIN_NAME.fullmatch(name) and not self._file(name):
            return name, True
        with file.open("rb") as stream:
            image_id = f"upload-{hashlib.file_digest(stream, 'sha256').hexdigest()[:12]}"
        if client is None and self._file(name):
            raise SettingError(f"The name {name!r} is in use.")
        for owner in {client, None} if not self._file(name) else {client}:
            write_text(self._alias(name, owner), image_id)
        return image_id, not self._file(image_id)

    def _file(self, image_id: str) -> Path | None:
        files = (self.folder / f"{image_id}{suffix}" for suffix in (STAND_IN, *UPLOAD_SUFFIXES))
        return next(filter(Path.is_file, files), None) if PLAIN_NAME.fullmatch(image_id) else None

    def _places(self) -> dict[str, dict[str, str]]:
        return {file.stem: json.loads(file.read_bytes()) for file in self.folder.glob(f"[!.]*{STAND_IN}")}

    def _names_by_path(self, place: dict[str, str]) -> tuple[str, ...]:
        if "source" not in place:
            return ()
        return place["source"], os.path.basename(os.path.normpath(os.path.join(self.source.address, place["source"])))

    def _alias(self, name: str, client: object) -> Path:
        return self.work / "uploads" / digest([name, client])


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]
