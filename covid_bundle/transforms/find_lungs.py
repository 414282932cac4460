"""Finding the lungs."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from monai.config import KeysCollection, NdarrayOrTensor
from monai.data import MetaTensor
from monai.transforms import MapTransform, Transform

from covid_bundle.errors import NoLungError, SettingError
from covid_bundle.imaging.lungs import Mask, find_lungs
from covid_bundle.imaging.preprocessing import DARKEST_HU
from covid_bundle.transforms.volume import Volume

LUNGS_KEY = "lungs"


class FindLungs(Transform):
    """A mask of the lungs, on the grid of a CT in Hounsfield units that lies any way round.

    >>> image = LoadStudy()("export/study17")
    >>> FindLungs()(image).shape == image.shape
    True
    """

    def __call__(self, image: NdarrayOrTensor) -> MetaTensor:
        volume = Volume.of(image)
        if volume.voxels.min() > DARKEST_HU:
            raise SettingError("Finding the lungs needs Hounsfield units; put FindLungs before WindowCT.")
        mask = volume.reorientation.undo(find_lungs(volume.voxels, volume.spacing).mask())
        return MetaTensor(mask[None].astype(np.uint8), meta=dict(volume.original.meta), device=volume.original.device)


class FindLungsd(MapTransform):
    """The dictionary form of :class:`FindLungs`.

    Args:
        keys: the first of them is the CT, (1, x, y, z) in any order of axes.
        lungs_key: where to add its mask, of uint8.
    """

    def __init__(self, keys: KeysCollection, lungs_key: str = LUNGS_KEY, allow_missing_keys: bool = False) -> None:
        super().__init__(keys, allow_missing_keys)
        self.lungs_key = lungs_key

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        key = next(self.key_iterator(dict(data)), None)
        return dict(data) if key is None else {**data, self.lungs_key: FindLungs()(data[key])}


def volume_and_lungs(image: NdarrayOrTensor, lungs: NdarrayOrTensor | None) -> tuple[Volume, Mask]:
    """Both in a Study's orientation. Raises NoLungError for an empty mask."""
    volume = Volume.of(image)
    mask = Volume.of(FindLungs()(image) if lungs is None else lungs).voxels > 0
    if mask.shape != volume.voxels.shape:
        raise SettingError(f"The lung mask has the shape {mask.shape}, and the image {volume.voxels.shape}.")
    if not mask.any():
        raise NoLungError.of(volume.original.meta.get("filename_or_obj", "The image"))
    return volume, mask
