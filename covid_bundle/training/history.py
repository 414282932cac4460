"""The history of a run: shown as it goes, and kept in metrics.json and for TensorBoard."""

import logging
import time
from typing import Any

from ignite.engine import Engine, Events
from ignite.handlers import ProgressBar
from torch.utils.tensorboard import SummaryWriter

from covid_bundle import processes
from covid_bundle.inference.record import Epoch
from covid_bundle.output import write_json
from covid_bundle.training.run import RunFolder
from covid_bundle.training.validation import EpochValidation

logger = logging.getLogger(__name__)


class History:
    """A trainer's handler. Attach it after the one that validates."""

    def __init__(self, run: RunFolder, validation: EpochValidation) -> None:
        self.run = run
        self.validation = validation
        self.epochs: list[Epoch] = []

    @property
    def best(self) -> Epoch | None:
        """The latest epoch that validation cannot tell from the peak, which on few cases is often a blip."""
        validated = self._validated
        if not validated:
            return None
        peak = max(validated, key=self.validation.merit)
        return next(epoch for epoch in reversed(validated) if self.validation.is_as_good(epoch, peak))

    @property
    def validations_since_peak(self) -> int:
        merits = [self.validation.merit(epoch) for epoch in self._validated]
        return len(merits) - 1 - merits.index(max(merits)) if merits else 0

    @property
    def _validated(self) -> list[Epoch]:
        return [epoch for epoch in self.epochs if "val_loss" in epoch]

    @property
    def kept(self) -> Epoch:
        """The best epoch. With a val_interval above the number of epochs it is the last, validated after the run."""
        return self.best or self.epochs[-1] | self.validation.metrics_of(1)

    def attach(self, trainer: Engine) -> None:
        if processes.is_first():
            ProgressBar(disable=None).attach(trainer)
        trainer.add_event_handler(Events.EPOCH_STARTED, self._start_epoch)
        trainer.add_event_handler(Events.ITERATION_COMPLETED, self._count_batch)
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self._finish_epoch)

    def _start_epoch(self) -> None:
        self._started = time.perf_counter()
        self._loss, self._hits, self._seen = 0.0, 0, 0

    def _count_batch(self, trainer: Any) -> None:
        # The sums stay on the device: reading one would make the CPU wait for the GPU at every batch.
        output = trainer.state.output
        self._loss += output["loss"].detach() * len(output["label"])
        if output["label"].ndim == 1:  # classes, not masks
            self._hits += (output["pred"].argmax(1) == output["label"]).sum()
        self._seen += len(output["label"])

    def _finish_epoch(self, trainer: Any) -> None:
        number = trainer.state.epoch
        sums = processes.gather((float(self._loss), int(self._hits), self._seen))
        loss, hits, seen = map(sum, zip(*sums, strict=True))
        metrics = {"train_loss": loss / seen}
        if trainer.state.output["label"].ndim == 1:
            metrics["train_accuracy"] = hits / seen
        metrics |= self.validation.metrics_of(number)
        timing = {
            "learning_rate": trainer.optimizer.param_groups[0]["lr"],
            "seconds": time.perf_counter() - self._started,
        }
        self.epochs.append({"epoch": number, **metrics, **timing})
        if not processes.is_first():
            return
        write_json(self.run.metrics, {"best": self.best, "epochs": self.epochs})
        with SummaryWriter(self.run.tensorboard, filename_suffix=f".{number}") as writer:
            for name, value in (metrics | timing).items():
                writer.add_scalar(name, value, number)
        figures = ", ".join(f"{name} {value:.4f}" for name, value in metrics.items())
        logger.info("Epoch %d of %d: %s (%.0f s)", number, trainer.state.max_epochs, figures, timing["seconds"])

    def state_dict(self) -> dict[str, Any]:
        return {"epochs": self.epochs}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.epochs = state["epochs"]
