"""From a volume to a batch of axial slices."""

import numpy as np
from monai.config import KeysCollection, NdarrayOrTensor
from monai.data import MetaTensor
from monai.transforms import Transform

from covid_bundle.imaging.cropping import resize
from covid_bundle.transforms.dictionary import EachKey
from covid_bundle.transforms.volume import Volume


class ExtractSlices(Transform):
    """The upright axial slices as (slices, 1, rows, columns), from feet to head.

    ``meta["slice_index"]`` and ``meta["z_mm"]`` give each one's place in the source.

    >>> ExtractSlices(64)(LoadStudy()("export/study17")).shape[1:]
    torch.Size([1, 64, 64])

    Args:
        size: stretch each slice to a square of so many pixels; None leaves it as it is.
    """

    def __init__(self, size: int | None = None) -> None:
        self.size = size

    def __call__(self, image: NdarrayOrTensor) -> MetaTensor:
        volume = Volume.of(image)
        slices = np.array([resize(each, self.size) if self.size else each for each in volume.voxels])
        meta = {"slice_index": volume.slice_index, "z_mm": volume.z_mm}
        return MetaTensor(slices[:, None], meta=meta, device=volume.original.device)


class ExtractSlicesd(EachKey):
    """The dictionary form of :class:`ExtractSlices`."""

    def __init__(self, keys: KeysCollection, size: int | None = None, allow_missing_keys: bool = False) -> None:
        super().__init__(keys, ExtractSlices(size), allow_missing_keys)
