"""The app's inference tasks: a study's result, alone or with something to lay over the CT."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType
from numpy.typing import NDArray

from covid_bundle.errors import StudyError
from covid_bundle.inference.prepared import PreparedStudy
from covid_bundle.integrations.label.versions import LATEST, Versions
from covid_bundle.reports.explanation import Explanation
from covid_bundle.reports.volumes import heat_percent, write_volume

HEAT_LEVELS = {"faint": 25, "moderate": 50, "strong": 75}  # from what per cent; viewers want segments
Overlay = Callable[[Explanation], NDArray[np.uint8]]


def heat_levels(explanation: Explanation) -> NDArray[np.uint8]:
    level_of = np.digitize(np.arange(101), list(HEAT_LEVELS.values())).astype(np.uint8)
    return level_of[heat_percent(explanation)]


def lung_mask(explanation: Explanation) -> NDArray[np.uint8]:
    return np.minimum(outlines(explanation), 1)


def outlines(explanation: Explanation) -> NDArray[np.uint8]:
    return explanation.outlined().lungs.mask()


class Score(InferTask):
    """The app has put the study's Scan into the request."""

    def __init__(self, versions: Versions, description: str, labels: Any, overlay: Overlay | None = None) -> None:
        super().__init__(InferType.SEGMENTATION if overlay else InferType.CLASSIFICATION, labels, 3, description)
        self.versions = versions
        self.overlay = overlay

    def config(self) -> dict[str, Any]:
        return {"version": [LATEST, *self.versions.finished()]}

    def is_valid(self) -> bool:
        return True

    def __call__(self, request: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
        predictor = self.versions.load(request.get("version"))
        prepared = PreparedStudy.of(request["scan"], predictor.model, request.get("modality"))
        explanation = Explanation(prepared, prepared.conclude(predictor.network(prepared.images)))
        result = explanation.result.to_dict()
        if self.overlay is None:
            return None, result
        try:
            voxels = self.overlay(explanation)
        except StudyError:
            if request.get("save_label"):  # in a batch, the other studies must go on
                return None, result
            raise
        with tempfile.NamedTemporaryFile(suffix=".nii.gz", delete=False) as file:  # MONAI Label deletes it
            write_volume(Path(file.name), voxels, explanation.outlined().study)
        return file.name, result | {"label_names": self.labels}
