"""Reading a study into a MetaTensor."""

import os

import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import Transform

from covid_bundle.imaging import load_study
from covid_bundle.imaging.orientation import RAS_TO_LPS
from covid_bundle.transforms.dictionary import EachKey


class LoadStudy(Transform):
    """``load_study`` as (1, slices, rows, columns) of float32, with an affine to RAS, as MONAI's readers give."""

    def __call__(self, path: str | os.PathLike[str]) -> MetaTensor:
        study = load_study(path)
        meta = {
            "filename_or_obj": str(path),
            "original_channel_dim": 0,
            "affine": torch.from_numpy(RAS_TO_LPS @ study.affine),
            "slice_index": np.arange(len(study.hu)),
            "z_mm": study.z_mm,
        }
        return MetaTensor(study.hu[None].astype(np.float32), meta=meta)


class LoadStudyd(EachKey):
    """The dictionary form of :class:`LoadStudy`."""

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False) -> None:
        super().__init__(keys, LoadStudy(), allow_missing_keys)
