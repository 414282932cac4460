"""A handler for an evaluator that runs over MaskedSlices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from ignite.engine import Engine, Events
from torch.nn import functional

from covid_bundle import processes
from covid_bundle.errors import SettingError
from covid_bundle.inference.record import Epoch
from covid_bundle.training.outlining.cache import MaskedCase
from covid_bundle.training.validation import share_batch_norm

DICE_NAMES = ("val_lung_dice", "val_lesion_dice")
DICE_DIGITS = 3  # smaller differences are noise, and the loss decides


class OutlineValidation:
    """Measures cross-entropy, and the mean Dice of the studies in which something is marked, on the network's grid."""

    def __init__(self, data: Sequence[MaskedCase]) -> None:
        self.data = data
        self._latest: dict[int, dict[str, float]] = {}

    def attach(self, evaluator: Engine) -> None:
        evaluator.add_event_handler(Events.EPOCH_STARTED, self._start)
        evaluator.add_event_handler(Events.ITERATION_COMPLETED, self._count)
        evaluator.add_event_handler(Events.EPOCH_COMPLETED, self._measure)

    def metrics_of(self, epoch: int) -> dict[str, float]:
        """Empty if that epoch was not validated."""
        return self._latest.get(epoch, {})

    def merit(self, epoch: Epoch) -> tuple[float, float]:
        return round(sum(epoch.get(name, 0) for name in DICE_NAMES), DICE_DIGITS), -epoch["val_loss"]

    def is_as_good(self, epoch: Epoch, peak: Epoch) -> bool:
        return self.merit(epoch)[0] >= self.merit(peak)[0]

    def _start(self, evaluator: Any) -> None:
        share_batch_norm(evaluator.network)
        # For each study and mask: the pixels that are known, marked, found and both, and their cross-entropy.
        self._sums = np.zeros((len(self.data), 2, 5))

    def _count(self, evaluator: Any) -> None:
        logits, targets = evaluator.state.output["pred"].float(), evaluator.state.output["label"]
        known = evaluator.state.batch["known"].to(logits.device)[:, :, None, None].expand_as(logits)
        marked, found = known & (targets > 0.5), known & (logits > 0)
        loss = known * functional.binary_cross_entropy_with_logits(logits, targets.clamp(min=0), reduction="none")
        sums = torch.stack([each.sum((2, 3)).float() for each in (known, marked, found, marked & found, loss)], 2)
        np.add.at(self._sums, evaluator.state.batch["case"].numpy(), sums.cpu().numpy())

    def _measure(self, evaluator: Engine) -> None:
        known, marked, found, shared, loss = np.sum(processes.gather(self._sums), 0).T
        if not np.isfinite(loss).all():
            raise SettingError("Training diverged: the network's outputs are not numbers. Lower learning_rate.")
        metrics = {"val_loss": float(loss.sum() / known.sum())}
        for name, dice, counted in zip(DICE_NAMES, 2 * shared / np.maximum(marked + found, 1), marked > 0, strict=True):
            if counted.any():
                metrics[name] = float(dice[counted].mean())
        self._latest = {evaluator.state.epoch: metrics}
        evaluator.state.metrics.update(metrics)
