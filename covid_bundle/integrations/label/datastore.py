"""MONAI Label's own local datastore, in a folder of ours, with a small file standing in for each study."""

import hashlib
import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from monailabel.datastore.local import LocalDatastore
from monailabel.interfaces.datastore import DefaultLabelTag

from covid_bundle.classes import NORMAL_NAMES, Classes, label_key
from covid_bundle.errors import CohortError, SettingError, StudyError
from covid_bundle.imaging import Scan, Study, find_scan
from covid_bundle.imaging.volume import VOLUME_SUFFIXES
from covid_bundle.integrations.label.sources import DicomWeb, Folder, Place
from covid_bundle.output import write_json
from covid_bundle.reports.volumes import write_volume

STAND_IN = ".study"
FINAL, DRAWN = DefaultLabelTag.FINAL.value, "drawn"
TEXT_SUFFIXES = (".json", ".txt")
UPLOAD_SUFFIXES = (".zip", ".dcm", *VOLUME_SUFFIXES)
PLAIN_NAME = re.compile(r"\w[\w.-]*")
VIEWED_KEPT = 20  # volumes converted for a viewer


class Studies(LocalDatastore):
    """A study's final label is its class. Labels outlive a study's absence from the source."""

    def __init__(self, source: Folder | DicomWeb, work: Path, classes: Classes, *, look: bool) -> None:
        self.source = source
        self.work = work
        self.classes = classes
        if look:
            self._add_stand_ins()
        patterns = [f"*{suffix}" for suffix in (STAND_IN, ".json", *UPLOAD_SUFFIXES)]
        super().__init__(str(work), images_dir="studies", extensions=patterns)

    def refresh(self) -> None:
        self._add_stand_ins()
        super().refresh()

    def scan(self, image_id: str) -> Scan:
        if image_id not in self.list_images() and isinstance(self.source, DicomWeb):
            self.refresh()
        if image_id not in self.list_images():
            raise SettingError(f"There is no study {image_id!r}; GET /datastore/?output=all lists them.")
        file = Path(super().get_image_uri(image_id))
        return self.source.scan(json.loads(file.read_bytes())) if file.suffix == STAND_IN else find_scan(file)

    def labelled(self) -> Iterator[tuple[str, str]]:
        for image_id in self.get_labeled_images():
            yield image_id, json.loads(Path(self.get_label_uri(image_id, FINAL)).read_bytes())["label"]

    def get_image_uri(self, image_id: str) -> str:
        """The series that is scored, as NIfTI, for a viewer."""
        study = next(self.scan(image_id).read())
        if not isinstance(study, Study):
            raise StudyError(image_id, "is not a CT volume, so there is none to show")
        path = self._viewed(image_id)
        write_volume(path, study.hu, study)
        for old in sorted(path.parent.glob("[!.]*.nii"), key=lambda each: each.stat().st_mtime)[:-VIEWED_KEPT]:
            old.unlink(missing_ok=True)
        return str(path)

    def get_image_info(self, image_id: str) -> dict[str, Any]:
        path = self._viewed(image_id)
        return {**super().get_image_info(image_id), "name": path.name, "path": str(path)}

    def add_image(self, image_id: str, image_filename: str, image_info: dict[str, Any]) -> str:
        if not PLAIN_NAME.fullmatch(image_id) or image_id in self.list_images():
            raise SettingError(f"The name {image_id!r} is in use, or has more than letters, digits, dots and dashes.")
        if not image_filename.endswith(UPLOAD_SUFFIXES):
            raise SettingError(f"An uploaded study must end in one of {', '.join(UPLOAD_SUFFIXES)}.")
        return str(super().add_image(image_id, image_filename, image_info))

    def save_label(self, image_id: str, label_filename: str, label_tag: str, label_info: dict[str, Any]) -> str:
        if image_id not in self.list_images() or not PLAIN_NAME.fullmatch(getattr(label_tag, "value", label_tag)):
            raise SettingError(f"There is no study {image_id!r}, or the tag is not a plain word.")
        if label_tag != FINAL:
            return str(super().save_label(image_id, label_filename, label_tag, label_info))
        label = self._stated_class(Path(label_filename), label_info)
        if label_filename.endswith(VOLUME_SUFFIXES):
            super().save_label(image_id, label_filename, DRAWN, dict(label_info))
        with tempfile.TemporaryDirectory() as folder:
            write_json(file := Path(folder, "label.json"), {"label": label})
            return str(super().save_label(image_id, str(file), FINAL, label_info | {"label": label}))

    def _stated_class(self, file: Path, info: dict[str, Any]) -> str:
        """From the request's parameters, a JSON or text file, or the name of a viewer's segment."""
        stated = [info.get("label")]
        if file.suffix in TEXT_SUFFIXES and not stated[0]:
            stated = [content := file.read_text(errors="replace").strip()]
            with suppress(ValueError, LookupError, TypeError):
                stated = [json.loads(content)["label"]]
        stated += [segment.get("name") for segment in info.get("label_info", ())]
        found = set()
        for text in filter(None, stated):
            with suppress(CohortError):
                name = self.classes.meant_by(str(text))
                # "Not COVID-19" does not say that the lungs are clear.
                vague = NORMAL_NAMES.fullmatch(label_key(str(text))) and label_key(str(text)) != label_key(name)
                found.add(self.classes.positive_or_not().names[0] if vague and len(self.classes) > 2 else name)
        if len(found) != 1:
            choices = ", ".join(self.classes.names)
            raise SettingError(f'A label must name one class, as in {{"label": "{self.classes.positive}"}}: {choices}.')
        return found.pop()

    def _viewed(self, image_id: str) -> Path:
        return self.work / "viewed" / f"{image_id}.nii"

    def _add_stand_ins(self) -> None:
        """A study keeps its name, and so its label, whatever is added beside it."""
        folder = self.work / "studies"
        known = {_digest(json.loads(file.read_bytes())) for file in folder.glob(f"[!.]*{STAND_IN}")}
        for title, place in self.source.studies():
            if _digest(place) not in known:
                name = re.sub(r"[^\w.-]+|\.(?=\D)|^[.-]", "_", title)
                if (folder / f"{name}{STAND_IN}").exists():
                    name += f"-{_digest(place)}"
                write_json(folder / f"{name}{STAND_IN}", place)


def _digest(place: Place) -> str:
    return hashlib.sha256(json.dumps(place).encode()).hexdigest()[:12]
