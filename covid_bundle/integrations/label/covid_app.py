"""The app: it puts the datastore and the tasks together."""

import logging
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from monailabel.interfaces.app import MONAILabelApp
from monailabel.interfaces.datastore import DefaultLabelTag

from covid_bundle import __version__
from covid_bundle.errors import SettingError, StudyError
from covid_bundle.imaging import Scan, find_scan
from covid_bundle.imaging.ids import StudyIds
from covid_bundle.imaging.scan import BrokenScan
from covid_bundle.inference import load_model
from covid_bundle.integrations.label.catalogue import Catalogue
from covid_bundle.integrations.label.datastore import Studies
from covid_bundle.integrations.label.fine_tuning import CLASSIFIER, OUTLINER, FineTune
from covid_bundle.integrations.label.inference import Score
from covid_bundle.integrations.label.overlays import OVERLAYS, SEGMENTS
from covid_bundle.integrations.label.strategies import AtRandom, Certainty, InTurn, LeastCertain, SecondReading
from covid_bundle.integrations.label.versions import Versions
from covid_bundle.reports.wording import verdict

logging.getLogger("pydicom").disabled = True  # it may quote a header


class CovidApp(MONAILabelApp):
    def __init__(self, app_dir: str, studies: str, conf: dict[str, str]) -> None:
        self.work, model = Path(conf["work"]), load_model(conf["model"])
        self.catalogue = Catalogue(studies, self.work, model)
        self.versions = Versions(model, self.work)
        self.certainty = Certainty(self.versions)
        description = "COVID-19 on chest CT. For research only, not for diagnosis."
        labels = [*SEGMENTS, *model.info.classes.names]
        super().__init__(app_dir, studies, conf, "covid-bundle", description, __version__, labels)

    def init_datastore(self) -> Studies:
        if "monailabel.app" in sys.modules:  # it is the server; a background task need not search the source again
            self.catalogue.refresh()
        return Studies(self.catalogue)

    def init_infers(self) -> dict[str, Score]:
        return {"covid": Score(self.versions)} | {name: Score(self.versions, own) for name, own in OVERLAYS.items()}

    def init_trainers(self) -> dict[str, FineTune]:
        parts = (
            {"outlines": OUTLINER, "covid": CLASSIFIER} if self.versions.original.outliner else {"covid": CLASSIFIER}
        )
        return {name: FineTune(self.versions, part) for name, part in parts.items()}

    def init_strategies(self) -> dict[str, InTurn]:
        return {
            "least_certain": LeastCertain(self.certainty, "The unlabelled study that is nearest the threshold."),
            "least_certain_outlines": LeastCertain(self.certainty, "The one whose outlines are least sure."),
            "random": AtRandom("Any unlabelled study."),
            "second_reading": SecondReading("A study that others have labelled, and you have not."),
        }

    def init_scoring_methods(self) -> dict[str, Certainty]:
        return {"certainty": self.certainty}

    def infer(self, request: dict[str, Any], datastore: Studies | None = None) -> dict[str, Any]:
        """MONAI Label's own would convert the study to a file first, and reads any path that a request names."""
        task = _chosen("model", request.get("model"), self._infers)
        scan, series = self._scan(str(request["image"]), request.get("client_id"))
        file, result = task(request | {"scan": scan, "series": series})
        label, tag = file, request.get("label_tag", DefaultLabelTag.ORIGINAL.value)
        if file and request.get("save_label"):
            info = {"model": result["model"], "params": {"label_names": result["label_names"]}}  # as Slicer seeks it
            label = self.datastore().save_label(request["image"], file, tag, info)
        return {"label": label, "tag": tag, "file": file, "params": result}

    def batch_infer(self, request: dict[str, Any], datastore: Studies | None = None) -> dict[str, Any]:
        """One study at a time already uses every core, and MONAI Label would divide by the number of GPUs."""
        return dict(super().batch_infer(request | {"multi_gpu": False, "max_workers": 1}, datastore))

    def next_sample(self, request: dict[str, Any]) -> dict[str, Any]:
        """The first that a viewer can open. Slicer names its volume by ``PatientID``, so the result stands there."""
        for sample in _chosen("strategy", request["strategy"], self._strategies)(request, self.datastore()):
            with suppress(StudyError):
                scan = self.catalogue.scan(sample["id"])
                if self.versions.original.outliner:  # else it is a radiograph, which is no volume
                    self.datastore().get_image_uri(sample["id"])
                name = f"{sample['id']}: {verdict(self.versions.load().predict(scan))}"
                return dict(sample, PatientID=name, StudyInstanceUID=(scan.ids or StudyIds()).study_uid)
        return {}

    def _scan(self, image: str, client: object) -> tuple[Scan, str | None]:
        path = Path(image).resolve()
        uploaded = path.parent == Path(tempfile.gettempdir()).resolve() and path.is_file()
        try:
            if Path(image).is_absolute() and (uploaded or path.is_relative_to(self.work.resolve() / "sessions")):
                return find_scan(path), None
            image_id, series = self.datastore().find(image, client)
            return self.catalogue.scan(image_id, series), series
        except StudyError as error:
            return BrokenScan(image, error), None


def _chosen(kind: str, name: object, tasks: dict[str, Any]) -> Any:
    if name not in tasks:
        raise SettingError(f"There is no {kind} {name!r}; choose from {', '.join(tasks)}.")
    return tasks[str(name)]
