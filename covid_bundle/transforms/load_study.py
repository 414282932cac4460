"""Reading a study into a MetaTensor."""

import os

import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import Transform

from covid_bundle.imaging import Study, find_scan
from covid_bundle.imaging.orientation import RAS_TO_LPS
from covid_bundle.transforms.dictionary import EachKey

ONE_UPRIGHT_SLICE = np.eye(4)[[2, 1, 0, 3]]


class LoadStudy(Transform):
    """Read a study as (1, slices, rows, columns) of float32, with an affine to RAS, as MONAI's readers give.

    >>> LoadStudy(slice_gap_mm=3)("export/study17").shape[0]
    1

    Args:
        slice_gap_mm: of thinner slices, read one in about this distance, as a model with that setting does.
    """

    def __init__(self, slice_gap_mm: float = 0) -> None:
        self.slice_gap_mm = slice_gap_mm

    def __call__(self, path: str | os.PathLike[str]) -> MetaTensor:
        study = next(find_scan(path).read(self.slice_gap_mm))
        if isinstance(study, Study):
            affine, slice_index = study.affine, study.grid.sampled
        else:
            affine, slice_index = ONE_UPRIGHT_SLICE, np.arange(1)
        meta = {
            "filename_or_obj": str(path),
            "original_channel_dim": 0,
            "affine": torch.from_numpy(RAS_TO_LPS @ affine),
            "slice_index": slice_index,
            "z_mm": study.z_mm,
        }
        return MetaTensor(study.hu[None].astype(np.float32), meta=meta)


class LoadStudyd(EachKey):
    """The dictionary form of :class:`LoadStudy`."""

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False, *, slice_gap_mm: float = 0) -> None:
        super().__init__(keys, LoadStudy(slice_gap_mm), allow_missing_keys)
