"""The batch scorer's steps, as parts for MONAI's evaluator."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ignite.engine import Engine, Events
from torch.utils.data import IterableDataset

from covid_bundle import processes
from covid_bundle.errors import SettingError
from covid_bundle.imaging import as_scan, find_scans
from covid_bundle.imaging.outlining.lobes import LobeMasks
from covid_bundle.reports.wording import result_line
from covid_bundle.scoring import BatchScorer
from covid_bundle.threads import map_ahead
from covid_bundle.transforms.model import PREPARED_KEY

logger = logging.getLogger(__name__)
Data = dict[str, Any]


def find_studies(
    dataset_dir: str | os.PathLike[str] | None, lobes: LobeMasks | None = None, stack: object = False
) -> Iterator[Data]:
    """This process's share of them. MONAI's command line passes ``stack`` on as text."""
    if dataset_dir is None:
        raise SettingError("Name the studies to score with --dataset_dir.")
    scans = find_scans(str(dataset_dir), progress=processes.is_first(), stack=str(stack).lower() == "true")
    for scan in processes.own_share(lobes.check(scans) if lobes else scans):
        yield {"image": scan}


def unfinished(studies: Iterable[Data], scorer: BatchScorer) -> Iterator[Data]:
    """Those that have to be read, each with its ``task``. The others' results are only shown."""
    for study in studies:
        task = scorer.plan(as_scan(study["image"]))
        if task.finished:
            logger.info(result_line(task.finished))
        else:
            yield study | {"image": task.scan, "task": task}


class ReadAhead(IterableDataset[Data]):
    """Transforms the next study while this one is scored."""

    def __init__(self, data: Iterable[Data], transform: Callable[[Any], Data]) -> None:
        self.data = data
        self.transform = transform

    def __iter__(self) -> Iterator[Data]:
        return map_ahead(self.transform, self.data)


class Delivery:
    """An evaluator's handler that gives each result to the scorer. At the end, it fails if any study was broken."""

    def __init__(self, scorer: BatchScorer) -> None:
        self.scorer = scorer
        self.broken = 0

    def attach(self, evaluator: Engine) -> None:
        evaluator.add_event_handler(Events.ITERATION_COMPLETED, self._deliver)
        evaluator.add_event_handler(Events.COMPLETED, self._finish)
        evaluator.add_event_handler(Events.EXCEPTION_RAISED, self._stop)

    def _deliver(self, evaluator: Any) -> None:
        batch, prepared = evaluator.state.batch, evaluator.state.batch[PREPARED_KEY]
        task = batch.get("task") or self.scorer.plan(prepared.scan)  # a user's own data has not been planned
        result = self.scorer.deliver(task, prepared, evaluator.state.output["pred"])
        self.broken += result.status == "error"
        logger.log(logging.INFO if result.label else logging.WARNING, result_line(result))

    def _finish(self) -> None:
        broken = sum(processes.gather(self.broken))
        if processes.is_first():
            self.scorer.summarize()
        processes.wait_for_all()
        for caveat in self.scorer.model.info.caveats:
            logger.warning(caveat.text)
        self.scorer.fail_if_broken(broken)
        logger.info("The results are in %s", self.scorer.folder.path)

    def _stop(self, _evaluator: Engine, error: BaseException) -> None:
        if processes.is_first():
            self.scorer.summarize()
        raise error
