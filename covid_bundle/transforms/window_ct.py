"""Windowing."""

import torch
from monai.config import KeysCollection, NdarrayOrTensor
from monai.transforms import Transform
from monai.utils import convert_to_dst_type, convert_to_numpy

from covid_bundle.imaging.window import Window
from covid_bundle.transforms.dictionary import EachKey


class WindowCT(Transform):
    """Map a window of Hounsfield units to [0, 1], for an array or tensor of any shape.

    >>> WindowCT("soft_tissue")(torch.tensor([-160, 40, 240]))
    tensor([0.0000, 0.5000, 1.0000])

    Args:
        preset: ``lung`` (level -600, width 1500), ``mediastinum``, ``soft_tissue`` or ``bone``.
        level: the window's middle in HU, in place of the preset's.
        width: its width in HU, in place of the preset's.
    """

    def __init__(self, preset: str = "lung", *, level: float | None = None, width: float | None = None) -> None:
        self.window = Window.of(preset, level, width)

    def __call__(self, image: NdarrayOrTensor) -> NdarrayOrTensor:
        return convert_to_dst_type(self.window.apply(convert_to_numpy(image)), image, dtype=torch.float32)[0]


class WindowCTd(EachKey):
    """The dictionary form of :class:`WindowCT`."""

    def __init__(
        self,
        keys: KeysCollection,
        preset: str = "lung",
        *,
        level: float | None = None,
        width: float | None = None,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, WindowCT(preset, level=level, width=width), allow_missing_keys)
