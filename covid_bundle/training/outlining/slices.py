"""A masked cohort's slices as a data set."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from covid_bundle.training.outlining.cache import MaskedCase


class MaskedSlices(Dataset[dict[str, Any]]):
    """Every slice of every case, in order: the fields of ``storage.SLICE``, and the number of its ``case``."""

    def __init__(self, data: Sequence[MaskedCase]) -> None:
        self.data = data
        self.starts = np.cumsum([0, *(each.slice_count for each in data)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def __getitem__(self, index: int) -> dict[str, Any]:
        case = int(np.searchsorted(self.starts, index, side="right")) - 1
        stored = self.data[case].slices()[index - self.starts[case]]
        return {name: np.array(stored[name]) for name in stored.dtype.names} | {"case": case}
