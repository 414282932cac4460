"""The app's inference tasks: a study's result, alone or with something to lay over the CT."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType
from numpy.typing import NDArray

from covid_bundle.errors import StudyError
from covid_bundle.imaging import Slices
from covid_bundle.integrations.label.versions import LATEST, Versions
from covid_bundle.reports.delivery import Attachments
from covid_bundle.reports.volumes import write_volume

HEAT_LEVELS = {"faint": 25, "moderate": 50, "strong": 75}  # from what per cent; viewers want segments
Overlay = Callable[[Slices, Attachments], NDArray[np.uint8]]


def heat_levels(slices: Slices, attachments: Attachments) -> NDArray[np.uint8]:
    level_of = np.digitize(np.arange(101), list(HEAT_LEVELS.values())).astype(np.uint8)
    return level_of[attachments.heat_volume(slices)]


def lung_mask(slices: Slices, _attachments: Attachments) -> NDArray[np.uint8]:
    assert slices.lungs is not None
    return slices.lungs.mask().astype(np.uint8)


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
        predictor, attachments = self.versions.load(request.get("version"))
        examination = predictor.score(predictor.prepare(request["scan"], modality=request.get("modality")))
        slices, result = examination.slices, examination.result.to_dict()
        if self.overlay and slices and slices.study.grid:
            with tempfile.NamedTemporaryFile(suffix=".nii.gz", delete=False) as file:  # MONAI Label deletes it
                write_volume(Path(file.name), self.overlay(slices, attachments), slices.study)
            return file.name, result | {"label_names": self.labels}
        if self.overlay and not request.get("save_label"):  # in a batch, the other studies must go on
            raise StudyError(examination.result.reason or "Only a CT volume has an overlay.")
        return None, result
