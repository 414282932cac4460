"""Handlers for an evaluator that runs over a SliceDataset in order."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch
from ignite.engine import Engine, Events

from covid_bundle import processes
from covid_bundle.cohort.cache import PreparedCase
from covid_bundle.errors import SettingError
from covid_bundle.evaluation.metrics import Predictions, measure
from covid_bundle.evaluation.scoring import CaseScore, score_rows
from covid_bundle.inference.decision import SMALLEST_PROBABILITY, softmax
from covid_bundle.inference.pooling import Pooling, Probabilities
from covid_bundle.inference.record import Epoch

AUC_DIGITS = 3  # smaller differences are noise, and the loss decides


class EpochValidation(Protocol):
    """What a trainer's handlers need of a validation, be it a classifier's or an outliner's."""

    def metrics_of(self, epoch: int) -> dict[str, float]:
        """With ``val_loss`` among them. Empty if that epoch was not validated."""

    def merit(self, epoch: Epoch) -> tuple[float, float]:
        """The validated epoch for which this is greatest is the peak."""

    def is_as_good(self, epoch: Epoch, peak: Epoch) -> bool:
        """Whether it falls short of the peak by no more than chance would make it."""


def share_batch_norm(network: torch.nn.Module) -> None:
    """Each process has its own statistics, and the first's are those that are kept."""
    if processes.count() > 1:
        for buffer in network.buffers():
            torch.distributed.broadcast(buffer, 0)


class SliceScores:
    """Collects the probabilities of every slice of the evaluator's latest pass, from every process."""

    def __init__(self) -> None:
        self._own_logits: list[torch.Tensor] = []
        self._probabilities: Probabilities = np.empty((0, 0))

    def attach(self, evaluator: Engine) -> None:
        evaluator.add_event_handler(Events.EPOCH_STARTED, self._start)
        evaluator.add_event_handler(Events.ITERATION_COMPLETED, self._collect)
        evaluator.add_event_handler(Events.EPOCH_COMPLETED, self._gather)

    def _start(self, evaluator: Any) -> None:
        self._own_logits.clear()
        share_batch_norm(evaluator.network)

    def _collect(self, evaluator: Any) -> None:
        self._own_logits.append(evaluator.state.output["pred"])

    def _gather(self) -> None:
        own = torch.cat(self._own_logits).float().cpu().numpy()
        self._probabilities = softmax(np.concatenate(processes.gather(own)))

    def probabilities(self) -> Probabilities:
        return self._probabilities


class Validation(SliceScores):
    """Pools the slices into the table's rows, and measures those."""

    def __init__(self, data: Sequence[PreparedCase], pooling: Pooling) -> None:
        super().__init__()
        self.data = data
        self.pooling = pooling
        self._latest: dict[int, dict[str, float]] = {}

    def attach(self, evaluator: Engine) -> None:
        super().attach(evaluator)
        evaluator.add_event_handler(Events.EPOCH_COMPLETED, self._measure)

    def rows(self) -> list[CaseScore]:
        scores = self.probabilities()
        if not np.isfinite(scores).all():
            raise SettingError("Training diverged: the network's outputs are not numbers. Lower learning_rate.")
        return score_rows(self.data, scores, self.pooling)

    def metrics_of(self, epoch: int) -> dict[str, float]:
        """Empty if that epoch was not validated."""
        return self._latest.get(epoch, {})

    def merit(self, epoch: Epoch) -> tuple[float, float]:
        return round(epoch["val_auc"], AUC_DIGITS), -epoch["val_loss"]

    def is_as_good(self, epoch: Epoch, peak: Epoch) -> bool:
        """Within a standard error of the AUC, at its upper bound (Birnbaum and Klose 1957)."""
        auc, fewest = epoch["val_auc"], min(Counter(each.case.label for each in self.data).values())
        return bool(peak["val_auc"] - auc <= math.sqrt(auc * (1 - auc) / fewest))

    def _measure(self, evaluator: Engine) -> None:
        rows = self.rows()
        metrics = {"val_loss": -np.log(SMALLEST_PROBABILITY), "val_accuracy": 0.0, "val_auc": 0.0}
        if rows:  # an untrained network may call every slice NiCT
            truth, probabilities = np.array([row.truth for row in rows]), np.array([row.probabilities for row in rows])
            cases = np.arange(len(rows))
            measured = measure(Predictions(truth, probabilities.argmax(1), probabilities, cases))
            metrics = {
                "val_loss": -np.log(np.maximum(probabilities[cases, truth], SMALLEST_PROBABILITY)).mean(),
                "val_accuracy": measured["accuracy"][0],
                "val_auc": np.nan_to_num(measured["macro/auc"][0]),
            }
        self._latest = {evaluator.state.epoch: {name: float(value) for name, value in metrics.items()}}
        evaluator.state.metrics.update(self._latest[evaluator.state.epoch])
