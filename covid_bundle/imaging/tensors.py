"""MONAI's MetaTensor as NumPy arrays, without importing MONAI or torch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covid_bundle.errors import SettingError
from covid_bundle.imaging.orientation import RAS_TO_LPS


def voxels_and_affine(image: Any) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """The voxels of a MetaTensor of three axes, with or without a channel before them, and their affine to LPS."""
    shape = tuple(getattr(image, "shape", ()))
    if not hasattr(image, "meta") or not (len(shape) == 3 or (len(shape) == 4 and shape[0] == 1)):
        raise SettingError(
            f"This needs a MetaTensor of one channel and three axes, not {type(image).__name__} {shape}; "
            "load with LoadStudy, or LoadImage(ensure_channel_first=True)."
        )
    voxels = image.as_tensor().detach().cpu().numpy()
    return voxels.reshape(shape[-3:]), to_lps(image) @ image.affine.cpu().numpy()


def to_lps(image: Any) -> NDArray[np.float64]:
    """From the space that a MetaTensor's affine leads to, and back."""
    return np.eye(4) if image.meta.get("space") == "LPS" else RAS_TO_LPS
