"""Between MONAI's tensors, which lie any way round, and the orientation that ``imaging`` works in."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from monai.config import NdarrayOrTensor
from monai.data import MetaTensor
from monai.utils import convert_to_numpy
from numpy.typing import NDArray

from covid_bundle.errors import SettingError
from covid_bundle.imaging.orientation import RAS_TO_LPS, Reorientation, slice_positions_mm


@dataclass(frozen=True)
class Volume:
    """A tensor's voxels and LPS affine in a Study's orientation, and each slice's place in the source."""

    voxels: NDArray[Any]
    affine: NDArray[np.float64]
    slice_index: NDArray[np.intp]
    z_mm: NDArray[np.float64]
    turn: Reorientation
    original: MetaTensor

    @classmethod
    def of(cls, image: NdarrayOrTensor) -> "Volume":
        if not isinstance(image, MetaTensor) or image.ndim != 4 or len(image) != 1:
            raise SettingError(
                f"This transform needs a MetaTensor of one channel and three axes, not {type(image).__name__} "
                f"{tuple(image.shape)}; load with LoadStudy, or LoadImage(ensure_channel_first=True)."
            )
        affine = _to_lps(image) @ convert_to_numpy(image.affine)
        turn = Reorientation.of(affine)
        voxels = turn.apply(convert_to_numpy(image)[0])
        affine = turn.apply_to_affine(affine, tuple(image.shape[1:]))
        slice_index, z_mm = np.arange(len(voxels)), slice_positions_mm(affine, len(voxels))
        # What we recorded holds unless another transform has since cut or resampled the slices.
        if len(image.meta.get("z_mm", ())) == len(voxels):
            slice_index, z_mm = convert_to_numpy(image.meta["slice_index"]), convert_to_numpy(image.meta["z_mm"])
        return cls(voxels, affine, slice_index, z_mm, turn, image)

    @property
    def spacing(self) -> tuple[float, ...]:
        return tuple(np.linalg.norm(self.affine[:3, :3], axis=0).tolist())

    def crop(self, box: tuple[slice, slice, slice]) -> "Volume":
        affine = self.affine.copy()
        affine[:, 3] = affine @ [*(span.start or 0 for span in box), 1]
        return Volume(self.voxels[box], affine, self.slice_index[box[0]], self.z_mm[box[0]], self.turn, self.original)

    def to_tensor(self) -> MetaTensor:
        """(1, slices, rows, columns)."""
        meta = self.original.meta | {"slice_index": self.slice_index, "z_mm": self.z_mm}
        meta["affine"] = torch.from_numpy(_to_lps(self.original) @ self.affine)
        return MetaTensor(self.voxels[None].copy(), meta=meta, device=self.original.device)


def _to_lps(image: MetaTensor) -> NDArray[np.float64]:
    return np.eye(4) if image.meta.get("space") == "LPS" else RAS_TO_LPS
