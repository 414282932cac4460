"""Between MONAI's tensors, which lie any way round, and the orientation that ``imaging`` works in."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from monai.config import NdarrayOrTensor
from monai.data import MetaTensor
from monai.utils import convert_to_numpy
from numpy.typing import NDArray

from covid_bundle.imaging.orientation import Reorientation, slice_positions_mm
from covid_bundle.imaging.tensors import to_lps, voxels_and_affine


@dataclass(frozen=True)
class Volume:
    """A tensor's voxels and LPS affine in a Study's orientation, and each slice's place in the source."""

    voxels: NDArray[Any]
    affine: NDArray[np.float64]
    slice_index: NDArray[np.intp]
    z_mm: NDArray[np.float64]
    reorientation: Reorientation
    original: MetaTensor

    @classmethod
    def of(cls, image: NdarrayOrTensor) -> "Volume":
        stored, affine = voxels_and_affine(image)
        assert isinstance(image, MetaTensor)
        reorientation = Reorientation.of(affine)
        voxels, affine = reorientation.apply(stored), reorientation.apply_to_affine(affine, stored.shape)
        slice_index, z_mm = np.arange(len(voxels)), slice_positions_mm(affine, len(voxels))
        # What we recorded holds unless another transform has since cut or resampled the slices.
        if len(image.meta.get("z_mm", ())) == len(voxels):
            slice_index, z_mm = convert_to_numpy(image.meta["slice_index"]), convert_to_numpy(image.meta["z_mm"])
        return cls(voxels, affine, slice_index, z_mm, reorientation, image)

    @property
    def spacing(self) -> tuple[float, float, float]:
        z, y, x = np.linalg.norm(self.affine[:3, :3], axis=0).tolist()
        return z, y, x

    def crop(self, box: tuple[slice, slice, slice]) -> "Volume":
        affine = self.affine.copy()
        affine[:, 3] = affine @ [*(span.start or 0 for span in box), 1]
        return Volume(
            self.voxels[box], affine, self.slice_index[box[0]], self.z_mm[box[0]], self.reorientation, self.original
        )

    def to_tensor(self) -> MetaTensor:
        """(1, slices, rows, columns)."""
        meta = self.original.meta | {"slice_index": self.slice_index, "z_mm": self.z_mm}
        meta["affine"] = torch.from_numpy(to_lps(self.original) @ self.affine)
        return MetaTensor(self.voxels[None].copy(), meta=meta, device=self.original.device)
