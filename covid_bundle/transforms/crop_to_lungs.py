"""Cropping to the lungs."""

import numpy as np
from monai.config import KeysCollection, NdarrayOrTensor
from monai.data import MetaTensor
from monai.transforms import Transform

from covid_bundle.imaging.cropping import MARGIN_MM, lung_box
from covid_bundle.transforms.dictionary import CutByLungs
from covid_bundle.transforms.find_lungs import LUNGS_KEY, volume_and_lungs


class CropToLungs(Transform):
    """Crop every slice to one box around both lungs. The result is (1, slices, rows, columns), as a Study lies.

    Without a ``lungs`` mask, the image must be in Hounsfield units. Raises NoLungError if it shows no lung.
    """

    def __init__(self, margin_mm: float = MARGIN_MM) -> None:
        self.margin_mm = margin_mm

    def __call__(self, image: NdarrayOrTensor, lungs: NdarrayOrTensor | None = None) -> MetaTensor:
        volume, mask = volume_and_lungs(image, lungs)
        return volume.crop(
            (slice(None), *lung_box(np.any(mask, axis=0), volume.spacing[1:], self.margin_mm))
        ).to_tensor()


class CropToLungsd(CutByLungs):
    """The dictionary form of :class:`CropToLungs`."""

    def __init__(
        self,
        keys: KeysCollection,
        margin_mm: float = MARGIN_MM,
        lungs_key: str = LUNGS_KEY,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, CropToLungs(margin_mm), lungs_key, allow_missing_keys)
