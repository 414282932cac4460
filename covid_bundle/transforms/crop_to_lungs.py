"""Cropping to the lungs."""

import numpy as np
from monai.config import KeysCollection, NdarrayOrTensor
from monai.data import MetaTensor
from monai.transforms import Transform

from covid_bundle.imaging.cropping import lung_box
from covid_bundle.settings import Preprocessing
from covid_bundle.transforms.dictionary import CutByLungs
from covid_bundle.transforms.find_lungs import LUNGS_KEY, volume_and_lungs


class CropToLungs(Transform):
    """Crop every slice to one box around both lungs. The result is (1, slices, rows, columns), as a Study lies.

    Without a ``lungs`` mask, the image must be in Hounsfield units. Raises NoLungError if it shows no lung.

    >>> cropped = CropToLungs(margin_mm=5)(LoadStudy()("export/study17"))

    Args:
        margin_mm: how much to keep around the lungs, on each side.
    """

    def __init__(self, margin_mm: float = Preprocessing.margin_mm) -> None:
        self.margin_mm = margin_mm

    def __call__(self, image: NdarrayOrTensor, lungs: NdarrayOrTensor | None = None) -> MetaTensor:
        volume, mask = volume_and_lungs(image, lungs)
        rows, columns = lung_box(np.any(mask, axis=0), volume.spacing[1:], self.margin_mm)
        return volume.crop((slice(None), rows, columns)).to_tensor()


class CropToLungsd(CutByLungs):
    """The dictionary form of :class:`CropToLungs`.

    Args:
        keys: what to crop: images or masks on one grid.
        lungs_key: the lung mask, which is cropped too. Without one, the lungs are found in the first key.
    """

    def __init__(
        self,
        keys: KeysCollection,
        margin_mm: float = Preprocessing.margin_mm,
        lungs_key: str = LUNGS_KEY,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, CropToLungs(margin_mm), lungs_key, allow_missing_keys)
