"""MONAI Label's own local datastore, over our catalogue and readings."""

import tempfile
from pathlib import Path
from typing import Any

from monailabel.datastore.local import LocalDatastore
from monailabel.interfaces.datastore import DefaultLabelTag

from covid_bundle.errors import SettingError
from covid_bundle.imaging.volume import VOLUME_SUFFIXES
from covid_bundle.integrations.label.catalogue import PLAIN_NAME, STAND_IN, STUDIES, UPLOAD_SUFFIXES, Catalogue
from covid_bundle.integrations.label.readings import UNNAMED, Readings, agreed_label
from covid_bundle.integrations.label.submission import Submission
from covid_bundle.integrations.label.viewer_files import shown_study
from covid_bundle.output import write_json
from covid_bundle.reports.volumes import write_volume

FINAL, DRAWN = DefaultLabelTag.FINAL.value, "drawn"
VIEWED_KEPT = 20  # volumes converted for a viewer


class Studies(LocalDatastore):
    """A study's final label is the class that its readers agree on. Labels outlive its absence from the source."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.work, self.classes = catalogue.work, catalogue.model.info.classes
        self.readings = Readings(self.work)
        patterns = [f"*{suffix}" for suffix in (STAND_IN, ".json", *UPLOAD_SUFFIXES)]
        super().__init__(str(self.work), images_dir=STUDIES, extensions=patterns)

    def refresh(self) -> None:
        self.catalogue.refresh()
        super().refresh()

    def find(self, name: str, client: object = None) -> tuple[str, str | None]:
        """As the catalogue's, which may have met a new study on the way."""
        image_id, series = self.catalogue.find(name, client)
        if image_id not in self.list_images():
            super().refresh()
        return image_id, series

    def get_image_uri(self, image_id: str) -> str:
        """The series that is scored, as NIfTI, for a viewer."""
        image_id, series = self.find(image_id)
        study, path = shown_study(self.catalogue.scan(image_id, series), self.catalogue.model), self._viewed(image_id)
        write_volume(path, study.hu, study)
        for old in sorted(path.parent.glob("[!.]*.nii"), key=lambda each: each.stat().st_mtime)[:-VIEWED_KEPT]:
            old.unlink(missing_ok=True)
        return str(path)

    def get_image_info(self, image_id: str) -> dict[str, Any]:
        image_id, _ = self.find(image_id)
        path = self._viewed(image_id)
        return {**super().get_image_info(image_id), "name": path.name, "path": str(path)}

    def get_label_uri(self, label_id: str, label_tag: str) -> str:
        return str(super().get_label_uri(self.find(label_id)[0], label_tag))

    def add_image(self, image_id: str, image_filename: str, image_info: dict[str, Any]) -> str:
        if not image_filename.endswith(UPLOAD_SUFFIXES):
            raise SettingError(f"An uploaded study must end in one of {', '.join(UPLOAD_SUFFIXES)}.")
        image_id, is_new = self.catalogue.id_for_upload(image_id, Path(image_filename), image_info.get("client_id"))
        return str(super().add_image(image_id, image_filename, image_info)) if is_new else image_id

    def save_label(self, image_id: str, label_filename: str, label_tag: str, label_info: dict[str, Any]) -> str:
        image_id, series = self.find(image_id, label_info.get("client_id"))
        if not PLAIN_NAME.fullmatch(label_tag := getattr(label_tag, "value", label_tag)):
            raise SettingError("A label's tag must be a plain word.")
        if label_tag != FINAL:
            return str(super().save_label(image_id, label_filename, label_tag, label_info))
        submission = Submission.read(Path(label_filename), label_info, self.classes)
        reader = str(label_info.get("client_id") or UNNAMED)
        if submission.outlines:
            study = shown_study(self.catalogue.scan(image_id, series), self.catalogue.model)
            self.readings.save_masks(image_id, reader, submission.masks(study), study)
        self.readings.save_label(image_id, reader, submission.label)
        if label_filename.endswith(VOLUME_SUFFIXES):
            super().save_label(image_id, label_filename, DRAWN, dict(label_info))
        readings = self.readings.of(image_id)
        final = {
            "label": agreed_label(readings, self.classes),
            "readers": {each.reader: each.label for each in readings},
        }
        with tempfile.TemporaryDirectory() as folder:
            write_json(file := Path(folder, "label.json"), final)
            return str(super().save_label(image_id, str(file), FINAL, final))

    def _viewed(self, image_id: str) -> Path:
        return self.work / "viewed" / f"{image_id}.nii"
