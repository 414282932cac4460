"""Pictures of a study as a radiologist expects them: in the lung window, in true proportions, the right at the left."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from covid_bundle.imaging import CtSlices, Picture
from covid_bundle.imaging.window import PRESETS

WIDTH = 512
CORONAL_SLAB_MM = 6
FAINTEST_HEAT = 0.35  # below it nothing is laid over the image
HEAT_STOPS = (FAINTEST_HEAT, 0.55, 0.8, 1)
HEAT_COLOURS = ((255, 230, 0, 0), (255, 210, 0, 60), (255, 110, 0, 85), (235, 0, 30, 105))


@dataclass(frozen=True)
class KeySlice:
    """``index`` counts the source's slices from the feet. ``heat`` is transparent, and lies exactly over ``grey``."""

    index: int
    grey: Image.Image
    heat: Image.Image

    @property
    def overlaid(self) -> Image.Image:
        return Image.alpha_composite(self.grey.convert("RGBA"), self.heat).convert("RGB")


def place_heat(heat: NDArray[np.float32], slices: CtSlices) -> NDArray[np.float32]:
    """Undo the crop and the resizing that the network's image had: (size, size) becomes the study's (rows, columns)."""
    whole = np.zeros(slices.study.hu.shape[1:], np.float32)
    rows, columns = whole[slices.box].shape
    whole[slices.box] = np.asarray(Image.fromarray(heat).resize((columns, rows), Image.Resampling.BILINEAR))
    return whole


def axial_view(slices: CtSlices, image: int, heat: NDArray[np.float32]) -> tuple[Image.Image, Image.Image]:
    """The whole slice that one of the network's images was cut from, and its heat."""
    study = slices.study
    hu = study.hu[np.flatnonzero(slices.kept)[image]]
    return _view(_grey(hu), place_heat(heat, slices), study.spacing[1:])


def picture_view(picture: Picture, heat: NDArray[np.float32]) -> tuple[Image.Image, Image.Image]:
    return _view(Image.fromarray(picture.grey), heat, (1, 1))


def _view(grey: Image.Image, heat: NDArray[np.float32], pixel_mm: tuple[float, ...]) -> tuple[Image.Image, Image.Image]:
    depth_mm, width_mm = np.multiply((grey.height, grey.width), pixel_mm)
    size = WIDTH, int(np.clip(round(WIDTH * depth_mm / width_mm), 1, 4 * WIDTH))
    shown = np.asarray(Image.fromarray(heat).resize(size, Image.Resampling.BILINEAR))
    colours = np.stack([np.interp(shown, HEAT_STOPS, channel) for channel in zip(*HEAT_COLOURS, strict=True)], -1)
    return grey.resize(size, Image.Resampling.BICUBIC), Image.fromarray(colours.astype(np.uint8))


def coronal_view(slices: CtSlices, edges_mm: tuple[float, float]) -> Image.Image:
    """A slab through the back of the lungs, with the head at the top, between two heights."""
    study = slices.study
    row = int(np.quantile(np.nonzero(slices.lungs.footprint)[0], 0.65))
    half = round(CORONAL_SLAB_MM / 2 / study.spacing[1])
    slab = study.hu[:, max(0, row - half) : row + half + 1].mean(1)
    # Slices may be unevenly spaced, so each line of the picture is looked up by its height.
    places = np.interp(np.linspace(*edges_mm[::-1], WIDTH), study.z_mm, np.arange(len(slab)))
    below, share = places.astype(int), places[:, None] % 1
    return _grey(slab[below] * (1 - share) + slab[np.minimum(below + 1, len(slab) - 1)] * share)


def _grey(hu: NDArray[Any]) -> Image.Image:
    return Image.fromarray((PRESETS["lung"].apply(hu) * 255).astype(np.uint8))
