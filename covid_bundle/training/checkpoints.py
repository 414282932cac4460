"""Keeping the best and the last state of a run, resuming from the last, and stopping when the best is long past."""

import io
import logging
import os
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Engine, Events
from monai.engines import SupervisedTrainer

from covid_bundle import formats, processes
from covid_bundle.errors import SettingError
from covid_bundle.output import atomic
from covid_bundle.training.history import History
from covid_bundle.training.run import RunFolder
from covid_bundle.training.schedules import Schedule
from covid_bundle.weights import load_state, read_checkpoint, unwrapped

logger = logging.getLogger(__name__)


class Checkpoints:
    """A trainer's handler. Attach it last, so that it saves an epoch that is wholly done."""

    def __init__(
        self,
        *,
        run: RunFolder,
        history: History,
        schedule: Schedule,
        patience: int | None,
    ) -> None:
        self.run = run
        self.history = history
        self.schedule = schedule
        self.patience = patience
        self.also_saved: dict[str, Any] = {}  # by name, whatever else has a state_dict that resuming needs

    def attach(self, trainer: Engine) -> None:
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self._save)

    def restore(self, trainer: SupervisedTrainer) -> bool:
        """Take up the last checkpoint, if there is one. Returns whether any epoch is left to train."""
        if self.run.last_checkpoint.exists():
            saved = formats.CHECKPOINT.upgrade(read_checkpoint(self.run.last_checkpoint), self.run.last_checkpoint)
            if saved["epoch"] > trainer.state.max_epochs:
                raise SettingError(
                    f"{self.run.path} has already trained for {saved['epoch']} epochs; ask for no fewer."
                )
            parts = self._parts(trainer)
            load_state(parts.pop("network"), saved["network"], self.run.last_checkpoint)
            for name, part in parts.items():
                if name in saved:  # an average may begin only now
                    part.load_state_dict(saved[name])
            trainer.state.epoch = saved["epoch"]
            trainer.state.iteration = saved["epoch"] * trainer.state.epoch_length
        return trainer.state.epoch < trainer.state.max_epochs and not self._stalled()

    def _parts(self, trainer: SupervisedTrainer) -> dict[str, Any]:
        parts = {"network": unwrapped(trainer.network), "optimizer": trainer.optimizer, "schedule": self.schedule}
        return parts | {"history": self.history} | self.also_saved

    def _stalled(self) -> bool:
        return bool(self.patience and self.history.validations_since_peak >= self.patience)

    def _save(self, trainer: SupervisedTrainer) -> None:
        epoch, best = trainer.state.epoch, self.history.best
        if processes.is_first():
            states = {name: part.state_dict() for name, part in self._parts(trainer).items()}
            # The best first: if the process dies between the two, the epoch is repeated, and comes out the same.
            if best is None or best["epoch"] == epoch:
                _write(self.run.best_checkpoint, states["network"])
            _write(self.run.last_checkpoint, formats.CHECKPOINT.stamp({"epoch": epoch, **states}))
        if self._stalled():
            logger.info("Stopping early: no better result in %s validations.", self.patience)
            trainer.terminate()


def _write(path: Path, state: dict[str, Any]) -> None:
    torch.save(state, buffer := io.BytesIO())  # torch would report a full disk as an internal error
    with atomic(path) as draft, draft.open("wb") as file:
        file.write(buffer.getbuffer())
        file.flush()
        os.fsync(file.fileno())
