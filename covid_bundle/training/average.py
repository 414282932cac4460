"""A running average of the weights, which is steadier than any one step's."""

from typing import Any

import torch
from ignite.engine import Engine, Events
from torch import nn


class WeightAverage:
    """A trainer's handler. Between epochs the network holds the average, so that is what is validated and kept.

    Args:
        span: about the share of the steps so far that the average covers.
    """

    def __init__(self, network: nn.Module, span: float) -> None:
        self.span = span
        distinct = {tensor.data_ptr(): tensor for tensor in network.state_dict().values()}  # some may be tied
        self._in_network = [tensor for tensor in distinct.values() if tensor.is_floating_point()]
        # During an epoch the average; between epochs the weights that training goes on from.
        self._set_aside: list[torch.Tensor] = []

    def attach(self, trainer: Engine) -> None:
        trainer.add_event_handler(Events.EPOCH_STARTED, self._start_epoch)
        trainer.add_event_handler(Events.ITERATION_COMPLETED, self._update)

    def _start_epoch(self) -> None:
        if self._set_aside:
            self._swap()
        else:
            self._set_aside = [tensor.clone() for tensor in self._in_network]

    def _update(self, trainer: Any) -> None:
        step = trainer.state.iteration
        torch._foreach_lerp_(self._set_aside, self._in_network, min(1.0, 1 / (self.span * step)))
        if step % trainer.state.epoch_length == 0:
            self._swap()

    def _swap(self) -> None:
        for held, set_aside in zip(self._in_network, self._set_aside, strict=True):
            before = held.clone()
            held.copy_(set_aside)
            set_aside.copy_(before)

    def state_dict(self) -> dict[str, Any]:
        return {"set_aside": self._set_aside}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pairs = zip(self._in_network, state["set_aside"], strict=True)
        self._set_aside = [torch.empty_like(held).copy_(saved) for held, saved in pairs]
