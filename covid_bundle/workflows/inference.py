"""The steps of the inference config: those of Predictor, as parts for MONAI's evaluator."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
from ignite.engine import Engine, Events
from monai.transforms import Transform
from torch.utils.data import IterableDataset

from covid_bundle import processes
from covid_bundle.errors import SettingError, StudyError
from covid_bundle.imaging import Scan, find_scan, find_scans
from covid_bundle.imaging.preprocessing import Modality
from covid_bundle.imaging.threads import map_ahead
from covid_bundle.inference.examination import PreparedStudy
from covid_bundle.inference.model import ModelInfo
from covid_bundle.inference.result import Result
from covid_bundle.inference.result_folder import Entry, ResultFolder

logger = logging.getLogger(__name__)


def find_studies(dataset_dir: str | os.PathLike[str] | None) -> Iterator[dict[str, Scan]]:
    """This process's share of them."""
    if dataset_dir is None:
        raise SettingError("Name the studies to score with --dataset_dir.")
    for scan in processes.own_share(find_scans(str(dataset_dir), progress=processes.is_first())):
        yield {"image": scan}


def without_finished(
    studies: Iterable[dict[str, Scan]], output_dir: str | os.PathLike[str], info: ModelInfo, modality: Modality | None
) -> Iterator[dict[str, Scan]]:
    folder = ResultFolder(str(output_dir))
    return (study for study in studies if not folder.earlier(Entry.of(study["image"], info, modality)))


class ReadAhead(IterableDataset[dict[str, Any]]):
    """Transforms the next study while this one is scored."""

    def __init__(self, data: Iterable[dict[str, Any]], transform: Callable[[Any], dict[str, Any]]) -> None:
        self.data = data
        self.transform = transform

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map_ahead(self.transform, self.data)


class PrepareStudyd(Transform):
    """Replace ``image``, a path or a Scan, with the (slices, 1, size, size) that the model sees.

    A study that cannot be prepared has no slices, and the reason under ``prepared``.
    """

    def __init__(self, info: ModelInfo, modality: Modality | None = None) -> None:
        self.info = info
        self.modality = modality

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        scan = data["image"] if isinstance(data["image"], Scan) else find_scan(data["image"])
        entry, prepared = Entry.of(scan, self.info, self.modality), PreparedStudy.of(scan, self.info, self.modality)
        return {**data, "entry": entry, "prepared": prepared, "image": torch.from_numpy(prepared.images)[:, None]}


class ConcludeStudyd(Transform):
    """Replace ``pred``, the inferer's scores, with the study's Result."""

    def __init__(self, info: ModelInfo) -> None:
        self.info = info

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        return {**data, "pred": data["prepared"].conclude(self.info, data["pred"].slices, data["pred"].pooled).result}


class ResultWriter:
    """An evaluator's handler. Once every study is done, it fails if any was broken.

    Of several processes the first writes for all, so after each study they pass their results round.
    """

    def __init__(self, output_dir: str | os.PathLike[str]) -> None:
        self.folder = ResultFolder(str(output_dir))
        self.broken = 0

    def attach(self, evaluator: Engine) -> None:
        evaluator.add_event_handler(Events.ITERATION_COMPLETED, self._write)
        evaluator.add_event_handler(Events.COMPLETED, self._finish)

    def _write(self, evaluator: Any) -> None:
        batch = evaluator.state.batch
        self._exchange((batch["entry"], evaluator.state.output["pred"]))

    def _exchange(self, own: tuple[Entry, Result] | None) -> bool:
        """Returns whether any process still had a result."""
        finished = [each for each in processes.gather(own) if each]
        for entry, result in finished:
            self.broken += result.status == "error"
            if processes.is_first():
                self.folder.add(entry, result)
            if result.label and result.probabilities:
                logger.info("%s: %s (%.3f)", result.source, result.label, result.probabilities[result.label])
            else:
                logger.warning("%s: %s", result.status, result.reason)
        return bool(finished)

    def _finish(self) -> None:
        while self._exchange(None):
            pass
        if processes.is_first():
            self.folder.write_summary()
        processes.wait_for_all()
        if self.broken:
            raise StudyError(f"{self.broken} of the studies could not be read; all results are in {self.folder.path}.")
        logger.info("The results are in %s", self.folder.path)
