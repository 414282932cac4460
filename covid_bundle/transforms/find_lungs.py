"""Finding the lungs."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from monai.config import KeysCollection, NdarrayOrTensor
from monai.data import MetaTensor
from monai.transforms import MapTransform, Transform
from numpy.typing import NDArray

from covid_bundle.errors import NoLungError, SettingError
from covid_bundle.imaging.outlining.outline import NOT_LUNG
from covid_bundle.imaging.outlining.outliner import stored_outliner
from covid_bundle.imaging.plausibility import DARKEST_HU
from covid_bundle.imaging.study import to_hu
from covid_bundle.inference.model import ModelLike, load_model
from covid_bundle.transforms.volume import Volume

LUNGS_KEY = "lungs"


class FindLungs(Transform):
    """A mask of the lungs, aerated or not, on the grid of a CT in Hounsfield units that lies any way round.

    >>> image = LoadStudy()("export/study17")
    >>> FindLungs()(image).shape == image.shape
    True

    Args:
        model: a run or an exported bundle, whose outlining network is used; by default the shipped model.
    """

    def __init__(self, model: ModelLike = None) -> None:
        self.outliner_onnx = load_model(model).outliner_onnx

    def __call__(self, image: NdarrayOrTensor) -> MetaTensor:
        volume = Volume.of(image)
        if volume.voxels.min() > DARKEST_HU:
            raise SettingError("Finding the lungs needs Hounsfield units; put FindLungs before WindowCT.")
        outline = stored_outliner(self.outliner_onnx)(to_hu(volume.voxels), volume.spacing)
        mask = volume.reorientation.undo(outline.on_study_grid(outline.labels != NOT_LUNG))
        return MetaTensor(mask[None].astype(np.uint8), meta=dict(volume.original.meta), device=volume.original.device)


class FindLungsd(MapTransform):
    """The dictionary form of :class:`FindLungs`.

    Args:
        keys: the first of them is the CT, (1, x, y, z) in any order of axes.
        lungs_key: where to add its mask, of uint8.
        model: whose outlining network is used; by default the shipped model's.
    """

    def __init__(
        self,
        keys: KeysCollection,
        lungs_key: str = LUNGS_KEY,
        allow_missing_keys: bool = False,
        *,
        model: ModelLike = None,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.lungs_key = lungs_key
        self.find_lungs = FindLungs(model)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        key = next(self.key_iterator(dict(data)), None)
        return dict(data) if key is None else {**data, self.lungs_key: self.find_lungs(data[key])}


def volume_and_lungs(image: NdarrayOrTensor, lungs: NdarrayOrTensor | None) -> tuple[Volume, NDArray[np.bool_]]:
    """Both in a Study's orientation. Raises NoLungError for an empty mask."""
    volume = Volume.of(image)
    mask = Volume.of(FindLungs()(image) if lungs is None else lungs).voxels > 0
    if mask.shape != volume.voxels.shape:
        raise SettingError(f"The lung mask has the shape {mask.shape}, and the image {volume.voxels.shape}.")
    if not mask.any():
        raise NoLungError.of(volume.original.meta.get("filename_or_obj", "The image"))
    return volume, mask
