"""The NiCT filter."""

import numpy as np
from monai.config import KeysCollection, NdarrayOrTensor
from monai.data import MetaTensor
from monai.transforms import Transform

from covid_bundle.imaging.cropping import informative_slices
from covid_bundle.transforms.dictionary import CutByLungs
from covid_bundle.transforms.find_lungs import LUNGS_KEY, volume_and_lungs


class DropNonInformativeSlices(Transform):
    """Drop the axial slices above and below the lungs. The result is (1, slices, rows, columns), as a Study lies.

    Without a ``lungs`` mask, the image must be in Hounsfield units. Raises NoLungError if no slice would be left.

    >>> chest = DropNonInformativeSlices()(LoadStudy()("export/study17"))
    """

    def __call__(self, image: NdarrayOrTensor, lungs: NdarrayOrTensor | None = None) -> MetaTensor:
        volume, mask = volume_and_lungs(image, lungs)
        kept = np.flatnonzero(informative_slices(np.any(mask, axis=(1, 2))))
        return volume.crop((slice(kept[0], kept[-1] + 1), slice(None), slice(None))).to_tensor()


class DropNonInformativeSlicesd(CutByLungs):
    """The dictionary form of :class:`DropNonInformativeSlices`.

    Args:
        keys: what to cut: images or masks on one grid.
        lungs_key: the lung mask, which is cut too. Without one, the lungs are found in the first key.
    """

    def __init__(self, keys: KeysCollection, lungs_key: str = LUNGS_KEY, allow_missing_keys: bool = False) -> None:
        super().__init__(keys, DropNonInformativeSlices(), lungs_key, allow_missing_keys)
