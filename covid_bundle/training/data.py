"""A cohort's slices as batches."""

import sys
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import BatchSampler, DataLoader, Dataset, Sampler

from covid_bundle import processes
from covid_bundle.classes import Classes
from covid_bundle.cohort.cache import PreparedCase
from covid_bundle.errors import SettingError

Batch = dict[str, Tensor]
DEVICE_MEMORY_SHARE = 0.4  # of what is free; the network needs the rest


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


class SlicesOnDevice(Dataset[Batch]):
    """A SliceDataset in a device's memory, from which a whole batch is taken in one step."""

    def __init__(self, dataset: SliceDataset, device: torch.device) -> None:
        self.images = torch.empty((len(dataset), *dataset[0]["image"].shape), dtype=torch.uint8, device=device)
        for each, start in zip(dataset.data, dataset.starts, strict=False):
            self.images[start : start + each.slice_count, 0] = torch.from_numpy(np.array(each.images()))
        self.labels = torch.from_numpy(np.repeat(dataset.labels, np.diff(dataset.starts))).to(device)

    def __len__(self) -> int:
        return len(self.images)

    def __getitems__(self, indices: list[int]) -> Batch:
        chosen = torch.tensor(indices).to(self.images.device, non_blocking=True)
        return {"image": self.images[chosen], "label": self.labels[chosen]}


def training_loader(
    *,
    dataset: SliceDataset,
    sampler: Sampler[int],
    batch_size: int,
    workers: int,
    device: str = "cpu",
    hold_on_device: bool | None = None,
) -> DataLoader[Any]:
    assert isinstance(sampler, Sized)
    # A short last batch would disturb batch norm.
    batches = BatchSampler(sampler, batch_size, drop_last=len(sampler) > batch_size)
    return _loader(dataset, batches, workers, torch.device(device), hold_on_device)


def ordered_loader(
    *, dataset: SliceDataset, batch_size: int, workers: int = 0, device: str = "cpu", hold_on_device: bool | None = None
) -> DataLoader[Any]:
    """This process's stretch of the slices. Together the processes see each exactly once."""
    if len(dataset) < processes.count():
        raise SettingError(f"{len(dataset)} slices are too few to share among {processes.count()} processes.")
    start, stop = (len(dataset) * rank // processes.count() for rank in (processes.rank(), processes.rank() + 1))
    batches = BatchSampler(range(start, stop), batch_size, drop_last=False)
    return _loader(dataset, batches, workers, torch.device(device), hold_on_device)


def _loader(
    dataset: SliceDataset, batches: BatchSampler, workers: int, device: torch.device, hold: bool | None
) -> DataLoader[Any]:
    on_gpu = device.type == "cuda"
    if hold is None:
        size = len(dataset) * dataset[0]["image"].numel()
        hold = on_gpu and size < DEVICE_MEMORY_SHARE * torch.cuda.mem_get_info(device)[0]
    if hold:
        return DataLoader(SlicesOnDevice(dataset, device), batch_sampler=batches, collate_fn=dict)
    # Started in any other way, each worker would load torch in every epoch, and run the user's script again.
    start = "fork" if workers and sys.platform == "linux" else None
    return DataLoader(
        dataset, batch_sampler=batches, num_workers=workers, multiprocessing_context=start, pin_memory=on_gpu
    )


def to_unit_range(images: Tensor, device: torch.device | None, non_blocking: bool = False) -> Tensor:
    """Grey levels travel as bytes, and become numbers from 0 to 1 on the device. Numbers stay as they are."""
    images = images.to(device, non_blocking=non_blocking)
    return images if images.is_floating_point() else images / 255


def prepare_batch(
    batch: dict[str, Any], device: torch.device | None = None, non_blocking: bool = False
) -> tuple[Tensor, Tensor | None]:
    """What MONAI's engines call to turn a batch into a network's input and target."""
    label = batch["label"].to(device, non_blocking=non_blocking) if "label" in batch else None
    return to_unit_range(batch["image"], device, non_blocking), label
