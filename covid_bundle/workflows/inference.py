"""The steps of the inference config: those of Predictor, as parts for MONAI's evaluator."""

import logging
import os
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from ignite.engine import Engine, Events
from monai.transforms import Transform

from covid_bundle.errors import SettingError, StudyError
from covid_bundle.imaging import Scan, find_scan, find_scans, prepare
from covid_bundle.imaging.preprocessing import Modality
from covid_bundle.inference.model import ModelInfo
from covid_bundle.inference.result import Result, abstain, conclude
from covid_bundle.inference.result_folder import ResultFolder

logger = logging.getLogger(__name__)


def find_studies(dataset_dir: str | os.PathLike[str] | None) -> Iterator[dict[str, Scan]]:
    if dataset_dir is None:
        raise SettingError("Name the studies to score with --dataset_dir.")
    for scan in find_scans(str(dataset_dir), progress=True):
        yield {"image": scan}


class PrepareStudyd(Transform):
    """Replace ``image``, a path or a Scan, with the (slices, 1, size, size) that the model sees.

    A study that cannot be prepared has no slices, and the reason under ``prepared``.
    """

    def __init__(self, info: ModelInfo, modality: Modality | None = None) -> None:
        self.settings = info.preprocessing
        self.modality = modality

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        scan = data["image"] if isinstance(data["image"], Scan) else find_scan(data["image"])
        try:
            slices = prepare(scan, self.settings, self.modality)
        except StudyError as error:
            return {**data, "scan": scan, "prepared": error, "image": torch.empty(0)}
        return {**data, "scan": scan, "prepared": slices, "image": torch.from_numpy(slices.images)[:, None]}


class ConcludeStudyd(Transform):
    """Replace ``pred``, the inferer's scores, with the study's Result."""

    def __init__(self, info: ModelInfo) -> None:
        self.info = info

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        scan, prepared, scores = data["scan"], data["prepared"], data["pred"]
        if isinstance(prepared, StudyError):
            return {**data, "pred": abstain(scan, prepared, self.info)}
        return {**data, "pred": conclude(scan, prepared, scores.slices, scores.pooled, self.info)}


class ResultWriter:
    """An evaluator's handler. Once every study is done, it fails if any was broken."""

    def __init__(self, output_dir: str | os.PathLike[str]) -> None:
        self.folder = ResultFolder(str(output_dir))
        self.broken = 0

    def attach(self, evaluator: Engine) -> None:
        evaluator.add_event_handler(Events.ITERATION_COMPLETED, self._write)
        evaluator.add_event_handler(Events.COMPLETED, self._finish)

    def _write(self, evaluator: Any) -> None:
        result: Result = evaluator.state.output["pred"]
        self.folder.add(evaluator.state.batch["scan"], result)
        self.broken += result.status == "error"
        if result.label and result.probabilities:
            logger.info("%s: %s (%.3f)", result.source, result.label, result.probabilities[result.label])
        else:
            logger.warning("%s: %s", result.status, result.reason)

    def _finish(self) -> None:
        self.folder.write_summary()
        if self.broken:
            raise StudyError(f"{self.broken} of the studies could not be read; all results are in {self.folder.path}.")
        logger.info("The results are in %s", self.folder.path)
