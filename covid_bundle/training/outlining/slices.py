"""A masked cohort's slices as a data set."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from covid_bundle.training.outlining.cache import MaskedCase
from covid_bundle.training.outlining.storage import SLICE

MAX_BLENDED_GAP_MM = 10.5
NEIGHBOUR_SHARE = (0.2, 0.5)


class MaskedSlices(Dataset[dict[str, Any]]):
    """Every slice of every case, in order: the fields of ``storage.SLICE``, and the number of its ``case``.

    With the chance ``thickening``, a slice is blended with a neighbour. In a thick slice the diaphragm and the heart
    are half there, and a network that has not seen that takes them for ground glass.
    """

    def __init__(self, data: Sequence[MaskedCase], thickening: float = 0) -> None:
        self.data = data
        self.thickening = thickening
        self.starts = np.cumsum([0, *(each.slice_count for each in data)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def __getitem__(self, index: int) -> dict[str, Any]:
        case = int(np.searchsorted(self.starts, index, side="right")) - 1
        slices, place = self.data[case].slices(), index - self.starts[case]
        item = {name: np.array(slices[place][name]) for name in SLICE.names or ()}
        if self.thickening and self.data[case].gap_mm <= MAX_BLENDED_GAP_MM:
            chance, side, share = torch.rand(3).tolist()  # torch's, since each epoch and worker seeds that
            neighbour = place + (1 if side < 0.5 else -1)
            if chance < self.thickening and 0 <= neighbour < len(slices):
                share = np.interp(share, (0, 1), NEIGHBOUR_SHARE)
                item["hu"] = np.rint((1 - share) * item["hu"] + share * slices[neighbour]["hu"]).astype(np.int16)
        return item | {"case": case}
