"""Which masked slices an epoch trains on."""

import math
import re
from collections.abc import Iterator

import numpy as np
import torch
from ignite.engine import Engine, Events
from torch.utils.data import Sampler

from covid_bundle import processes
from covid_bundle.cohort.table import WEIGHT_COLUMN
from covid_bundle.errors import CohortError
from covid_bundle.training.outlining.cache import MaskedCase
from covid_bundle.training.outlining.slices import MaskedSlices

ODDS_BY_MARK = np.array([0.5, 1, 2])  # of a study's slices with empty masks, with lung, and with a lesion


class MaskedSampler(Sampler[int]):
    """Draws with replacement, as many slices as the studies have, up to ``slices_per_study`` each. Attach it.

    A study's odds are its ``sampling_weight`` in the table, or else the root of its number of slices: neighbours say
    much the same. All randomness of an epoch follows from the seed and the epoch's number, so a resumed run repeats an
    unbroken one. Several processes make the same draw, and each takes its share.
    """

    def __init__(self, *, dataset: MaskedSlices, seed: int, slices_per_study: int) -> None:
        self.seed = seed
        self.draws = sum(min(each.slice_count, slices_per_study) for each in dataset.data)
        within = [ODDS_BY_MARK[list(each.marks)] for each in dataset.data]
        odds = np.concatenate([_weight(each) * own / own.sum() for each, own in zip(dataset.data, within, strict=True)])
        self.odds = odds / odds.sum()
        self._epoch = 0

    def attach(self, trainer: Engine) -> None:
        trainer.add_event_handler(Events.EPOCH_STARTED, self._start_epoch)

    def __len__(self) -> int:
        return max(1, self.draws // processes.count())

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self.seed, self._epoch])
        drawn = random.choice(len(self.odds), len(self) * processes.count(), p=self.odds)
        return processes.own_share(drawn.tolist())

    def _start_epoch(self, trainer: Engine) -> None:
        self._epoch = trainer.state.epoch
        torch.manual_seed(self.seed * 100_003 + self._epoch + 1_000_003 * processes.rank())


def _weight(each: MaskedCase) -> float:
    if not (cell := each.case.columns.get(WEIGHT_COLUMN)):
        return math.sqrt(each.slice_count)
    try:
        weight = float(re.sub(r",(?!\d{3}$)", ".", cell))  # 1,500 could be either
    except ValueError:
        weight = math.nan
    if not 0 < weight < math.inf:
        raise CohortError(f"{each.case.image} has the {WEIGHT_COLUMN} {cell!r}, where a number above 0 is needed.")
    return weight
