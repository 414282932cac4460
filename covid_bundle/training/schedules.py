"""Learning-rate schedules."""

import math
from typing import Any

from ignite.engine import Engine, Events
from torch.optim import Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from covid_bundle.settings import ScheduleName
from covid_bundle.training.validation import EpochValidation

WARM_UP = 0.15  # of a one-cycle run
STEP_EPOCHS, STEP_FACTOR = 10, 0.9  # COVID-ResNet's
PLATEAU_EPOCHS, PLATEAU_FACTOR = 3, 0.5


class Schedule:
    """A trainer's handler. The rate follows from the trainer's position or the loss, so a run can be extended."""

    def __init__(
        self,
        *,
        schedule: ScheduleName,
        optimizer: Optimizer,
        validation: EpochValidation,
    ) -> None:
        self.name = schedule
        self.optimizer = optimizer
        self.peak = optimizer.defaults["lr"]
        self.validation = validation
        self.plateau = ReduceLROnPlateau(optimizer, factor=PLATEAU_FACTOR, patience=PLATEAU_EPOCHS)

    def attach(self, trainer: Engine) -> None:
        if self.name == "plateau":
            trainer.add_event_handler(Events.EPOCH_COMPLETED, self._watch_loss)
        elif self.name != "constant":
            trainer.add_event_handler(Events.ITERATION_STARTED, self._set_rate)

    def _watch_loss(self, trainer: Engine) -> None:
        if metrics := self.validation.metrics_of(trainer.state.epoch):
            self.plateau.step(metrics["val_loss"])

    def _set_rate(self, trainer: Engine) -> None:
        state: Any = trainer.state
        if self.name == "step":
            factor = STEP_FACTOR ** ((state.epoch - 1) // STEP_EPOCHS)
        else:
            done = (state.iteration - 0.5) / (state.max_epochs * state.epoch_length)
            factor = min(done / WARM_UP, (1 + math.cos(math.pi * max(0, done - WARM_UP) / (1 - WARM_UP))) / 2)
        for group in self.optimizer.param_groups:
            group["lr"] = self.peak * factor

    def state_dict(self) -> dict[str, Any]:
        return self.plateau.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.plateau.load_state_dict(state)
