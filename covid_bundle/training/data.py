"""A cohort's slices as batches."""

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Sampler

from covid_bundle.classes import Classes
from covid_bundle.cohort.cache import PreparedCase


class SliceDataset(Dataset[dict[str, Any]]):
    """Every slice of every case, in order, with its case's label. Slices stay in the cache until they are asked for."""

    def __init__(self, data: Sequence[PreparedCase], classes: Classes) -> None:
        self.data = data
        self.labels = [classes.index(each.case.label) for each in data]
        self.starts = np.cumsum([0, *(each.slice_count for each in data)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def __getitem__(self, index: int) -> dict[str, Any]:
        case = int(np.searchsorted(self.starts, index, side="right")) - 1
        image = self.data[case].images()[index - self.starts[case]]
        return {"image": torch.from_numpy(np.array(image))[None], "label": self.labels[case]}


def training_loader(
    *, dataset: SliceDataset, sampler: Sampler[int], batch_size: int, workers: int
) -> DataLoader[dict[str, Any]]:
    assert isinstance(sampler, Sized)
    # A short last batch would disturb batch norm.
    return DataLoader(dataset, batch_size, sampler=sampler, num_workers=workers, drop_last=len(sampler) > batch_size)


def to_unit_range(images: Tensor, device: torch.device | None, non_blocking: bool = False) -> Tensor:
    return images.to(device, non_blocking=non_blocking) / 255


def prepare_batch(
    batch: dict[str, Any], device: torch.device | None = None, non_blocking: bool = False
) -> tuple[Tensor, Tensor | None]:
    """What MONAI's engines call to turn a batch into a network's input and target."""
    label = batch["label"].to(device, non_blocking=non_blocking) if "label" in batch else None
    return to_unit_range(batch["image"], device, non_blocking), label
