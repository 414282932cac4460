"""The app's inference task: a study's result, alone or with something to lay over the CT."""

import tempfile
from pathlib import Path
from typing import Any

from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType

from covid_bundle.errors import StudyError
from covid_bundle.integrations.label.overlays import Overlay
from covid_bundle.integrations.label.versions import DEFAULT, LATEST, Versions
from covid_bundle.integrations.label.viewer_files import for_ohif, write_nrrd
from covid_bundle.reports.explanation import Explanation
from covid_bundle.reports.volumes import as_stored, write_volume


class Score(InferTask):
    """The app has put the study's Scan into the request, and under ``series`` the UID by which it was asked for."""

    def __init__(self, versions: Versions, overlay: Overlay | None = None) -> None:
        if overlay:
            super().__init__(InferType.SEGMENTATION, overlay.labels, 3, overlay.description)
        else:
            super().__init__(
                InferType.CLASSIFICATION, list(versions.original.info.classes.names), 3, "The study's result."
            )
        self.versions = versions
        self.overlay = overlay

    def config(self) -> dict[str, Any]:
        return {"version": [DEFAULT, LATEST, *self.versions.finished()]}

    def is_valid(self) -> bool:
        return True

    def __call__(self, request: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
        predictor = self.versions.load(request.get("version"))
        explanation = Explanation.of(request["scan"], predictor, request.get("modality"))
        result = explanation.result.to_dict()
        if self.overlay is None:
            return None, result
        try:
            voxels, study = self.overlay.draw(explanation), explanation.outlined().study
        except StudyError:
            if request.get("save_label"):  # in a batch, the other studies must go on
                return None, result
            raise
        suffix = ".nrrd" if request.get("result_extension") == ".nrrd" else ".nii.gz"
        with tempfile.NamedTemporaryFile(suffix=suffix, delete=False) as file:  # MONAI Label deletes it
            if suffix == ".nrrd":
                laid_out = (for_ohif if request.get("series") else as_stored)(voxels, study)
                write_nrrd(Path(file.name), *laid_out, compress=request.get("result_compress", True))
            else:
                write_volume(Path(file.name), voxels, study)
        return file.name, result | {"label_names": self.labels}
