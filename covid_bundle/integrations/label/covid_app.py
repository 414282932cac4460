"""The app: it puts the datastore and the tasks together."""

import logging
import sys
import tempfile
from pathlib import Path
from typing import Any

from monailabel.interfaces.app import MONAILabelApp
from monailabel.interfaces.datastore import DefaultLabelTag
from monailabel.tasks.activelearning.random import Random

from covid_bundle import __version__
from covid_bundle.errors import SettingError, StudyError
from covid_bundle.imaging import Scan, find_scan
from covid_bundle.imaging.outlining.lungs import MASK_LABELS
from covid_bundle.imaging.scan import BrokenScan
from covid_bundle.integrations.label.datastore import Studies
from covid_bundle.integrations.label.inference import HEAT_LEVELS, Score, heat_levels, lung_mask, outlines
from covid_bundle.integrations.label.learning import LEAST_CERTAIN, Certainty, FineTune, LeastCertain
from covid_bundle.integrations.label.sources import URL_SCHEMES, DicomWeb, Folder
from covid_bundle.integrations.label.versions import Versions

logging.getLogger("pydicom").disabled = True  # it may quote a header


class CovidApp(MONAILabelApp):
    def __init__(self, app_dir: str, studies: str, conf: dict[str, str]) -> None:
        self.work = Path(conf["work"])
        self.versions = Versions(Path(conf["model"]), self.work)
        self.certainty = Certainty(self.versions)
        description = "COVID-19 on chest CT. For research only, not for diagnosis."
        super().__init__(app_dir, studies, conf, "covid-bundle", description, __version__)

    def init_datastore(self) -> Studies:
        remote = self.studies.startswith(URL_SCHEMES)
        source = DicomWeb(self.studies, self.work / "downloads") if remote else Folder(self.studies)
        is_server = "monailabel.app" in sys.modules  # a background task need not search the source again
        return Studies(source, self.work, self.versions.original.info.classes, look=is_server)

    def init_infers(self) -> dict[str, Score]:
        levels = {name: number for number, name in enumerate(HEAT_LEVELS, 1)}
        return {
            "covid": Score(self.versions, "The study's result.", list(self.versions.original.info.classes.names)),
            "heat_map": Score(self.versions, "The result, and where it comes from.", levels, heat_levels),
            "lungs": Score(self.versions, "The result, and the lungs that it covers.", {"lungs": 1}, lung_mask),
            "outlines": Score(self.versions, "The result, with the lungs and opacities.", MASK_LABELS, outlines),
        }

    def init_trainers(self) -> dict[str, FineTune]:
        return {"covid": FineTune(self.versions)}

    def init_strategies(self) -> dict[str, Any]:
        return {LEAST_CERTAIN: LeastCertain(self.certainty), "random": Random()}

    def init_scoring_methods(self) -> dict[str, Certainty]:
        return {"certainty": self.certainty}

    def infer(self, request: dict[str, Any], datastore: Studies | None = None) -> dict[str, Any]:
        """MONAI Label's own would convert the study to a file first, and reads any path that a request names."""
        if (task := self._infers.get(request.get("model"))) is None:
            raise SettingError(f"There is no model {request.get('model')!r}; choose from {', '.join(self._infers)}.")
        file, result = task(request | {"scan": self._scan(str(request["image"]))})
        label, tag = file, request.get("label_tag", DefaultLabelTag.ORIGINAL.value)
        if file and request.get("save_label"):
            label = self.datastore().save_label(request["image"], file, tag, {"model": result["model"]})
        return {"label": label, "tag": tag, "file": file, "params": result}

    def _scan(self, image: str) -> Scan:
        path = Path(image).resolve()
        uploaded = path.parent == Path(tempfile.gettempdir()).resolve() and path.is_file()
        try:
            if Path(image).is_absolute() and (uploaded or path.is_relative_to(self.work.resolve() / "sessions")):
                return find_scan(path)
            return self.datastore().scan(image)
        except StudyError as error:
            return BrokenScan(image, error)
