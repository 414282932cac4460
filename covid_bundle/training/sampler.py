"""Which slices an epoch trains on."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np
import torch
from ignite.engine import Engine, Events
from monai.engines import SupervisedTrainer
from monai.networks import eval_mode
from numpy.typing import NDArray
from torch.utils.data import Sampler

from covid_bundle import processes
from covid_bundle.inference.pooling import Pooling
from covid_bundle.inferer import StudyInferer
from covid_bundle.settings import Settings
from covid_bundle.training.data import SliceDataset, to_unit_range
from covid_bundle.training.first_guess import unusualness
from covid_bundle.weights import unwrapped

WARM_UP = 0.35  # of the epochs, while the network cannot yet tell which slices matter


class EpochSampler(Sampler[int]):
    """Draws each picture once, and ``slices_per_study`` slices of each volume. Attach it to the trainer.

    A volume has one label, but its lesions are in a few slices. So this is multiple-instance learning: before each
    epoch the network scores the volume, and the draw is from the slices that pooling would pick. During the warm-up,
    a first guess stands in for the network.

    With ``weighted``, cases are drawn with replacement so that every class is equally likely. All randomness of an
    epoch follows from the seed and the epoch's number, so a resumed run repeats an unbroken one. Several
    processes make the same draw, and each takes its share.
    """

    def __init__(
        self,
        *,
        dataset: SliceDataset,
        pooling: Pooling,
        seed: int = Settings.seed,
        weighted: bool = Settings.weighted_sampling,
        slices_per_study: int = Settings.slices_per_study,
    ) -> None:
        self.dataset = dataset
        self.pooling = pooling
        self.seed = seed
        self.weighted = weighted
        self.draws = np.minimum(np.diff(dataset.starts), slices_per_study)
        self._volumes = [case for case, each in enumerate(dataset.data) if each.slice_count > 1]
        self._epoch = 0
        self._key_slices: dict[int, NDArray[np.intp]] = {}

    def attach(self, trainer: Engine) -> None:
        trainer.add_event_handler(Events.EPOCH_STARTED, self._start_epoch)

    def __len__(self) -> int:
        return int(self.draws.sum()) // processes.count()  # a remainder is left out, so that none is drawn twice

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self.seed, self._epoch])
        cases = np.repeat(np.arange(len(self.draws)), self.draws)
        if self.weighted:
            labels = np.array(self.dataset.labels)[cases]
            weights = 1 / np.bincount(labels)[labels]
            cases = random.choice(cases, len(cases), p=weights / weights.sum())
        heights = [
            (index + 0.5) / self.dataset.data[case].slice_count
            for case, key in self._key_slices.items()
            if not self._is_normal(case)
            for index in key
        ]
        order = random.permutation(cases).tolist()
        drawn = (int(self.dataset.starts[case] + self._draw_slice(case, heights, random)) for case in order)
        return islice(processes.own_share(drawn), len(self))

    def _draw_slice(self, case: int, lesion_heights: list[float], random: np.random.Generator) -> int:
        """Every slice of a normal study is normal. Its key slices are the hard ones, and those level with other
        studies' lesions keep the network from learning a height in the chest; but the rest must be seen too.
        """
        key, count = self._key_slices.get(case, ()), self.dataset.data[case].slice_count
        if count == 1:
            return 0
        way = random.choice(["key", "level", "level", "any"]) if len(key) and self._is_normal(case) else "key"
        if way == "key" and len(key):
            return int(random.choice(key))
        if way == "level" and lesion_heights:
            return int(lesion_heights[random.integers(len(lesion_heights))] * count)
        return int(random.integers(count))

    def _start_epoch(self, trainer: SupervisedTrainer) -> None:
        self._epoch = trainer.state.epoch
        torch.manual_seed(self.seed * 100_003 + self._epoch + 1_000_003 * processes.rank())
        if self._volumes:
            warming_up = self._epoch - 1 < WARM_UP * trainer.state.max_epochs
            self._key_slices = self._guessed_slices if warming_up else self._picked_slices(trainer)

    @cached_property
    def _guessed_slices(self) -> dict[int, NDArray[np.intp]]:
        cases = [self.dataset.data[case] for case in self._volumes]
        scores = unusualness(cases, [self._is_normal(case) for case in self._volumes])
        return {
            case: self.pooling.top(np.argsort(-own, kind="stable"))
            for case, own in zip(self._volumes, scores, strict=True)
        }

    def _picked_slices(self, trainer: SupervisedTrainer) -> dict[int, NDArray[np.intp]]:
        inferer, network, picked = StudyInferer(self.pooling), unwrapped(trainer.network), {}
        with eval_mode(network):
            for case in processes.own_share(self._volumes):
                images = torch.from_numpy(np.array(self.dataset.data[case].images()))[:, None]
                picked[case] = inferer.key_slices(to_unit_range(images, trainer.state.device), network)
        return dict(sorted(item for theirs in processes.gather(picked) for item in theirs.items()))

    def _is_normal(self, case: int) -> bool:
        return self.pooling.classes.names[self.dataset.labels[case]] == self.pooling.classes.normal
