"""Pictures of a study as a radiologist expects them: in the lung window, in true proportions, the right at the left."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from covid_bundle.imaging import CtSlices, Picture, Slices
from covid_bundle.imaging.outlining.lungs import CONSOLIDATION, GROUND_GLASS
from covid_bundle.imaging.window import PRESETS

WIDTH = 512
CORONAL_SLAB_MM = 6
FAINTEST_HEAT = 0.35  # below it nothing is laid over the image
HEAT_STOPS = (FAINTEST_HEAT, 0.55, 0.8, 1)
HEAT_COLOURS = ((255, 230, 0, 0), (255, 210, 0, 60), (255, 110, 0, 85), (235, 0, 30, 105))
COLOURS = {"lung": (70, 190, 255), "ground glass": (255, 215, 0), "consolidation": (255, 70, 70)}
CONSOLIDATION_OPACITY = 70  # of 255: it is tinted, since its many small islands would be all outline


@dataclass(frozen=True)
class KeySlice:
    """One slice to show.

    Attributes:
        index: which of the source's slices it is, counted from the feet.
        image: which of the network's images it is.
        outlines: transparent, to lie exactly over ``grey``. None for a picture.
    """

    index: int
    image: int
    grey: Image.Image
    outlines: Image.Image | None

    def under(self, layer: Image.Image) -> Image.Image:
        return Image.alpha_composite(self.grey.convert("RGBA"), layer.convert("RGBA")).convert("RGB")


def axial_view(slices: CtSlices, image: int) -> KeySlice:
    """The whole slice that one of the network's images was cut from."""
    study, place = slices.study, np.flatnonzero(slices.kept)[image]
    grey = _in_proportion(_grey(study.hu[place]), study.spacing[1:])
    labels, (rows, columns) = slices.lungs.labels[place], slices.lungs.outline.box
    down, across = np.divide((grey.height, grey.width), study.hu.shape[1:])
    corners = np.rint([columns.start * across, rows.start * down, columns.stop * across, rows.stop * down]).astype(int)
    return KeySlice(int(slices.indices[image]), image, grey, _outlines(labels, grey.size, corners.tolist()))


def picture_view(picture: Picture) -> KeySlice:
    return KeySlice(0, 0, _in_proportion(Image.fromarray(picture.grey), (1, 1)), None)


def heat_layer(heat: NDArray[np.float32], slices: Slices, size: tuple[int, int]) -> Image.Image:
    """The heat of one of the network's images, transparent, to lie over its key slice of that size."""
    whole = place_heat(heat, slices) if isinstance(slices, CtSlices) else heat
    layer = Image.fromarray(np.rint(whole * 255).astype(np.uint8)).resize(size, Image.Resampling.BILINEAR)
    palette = [np.interp(np.linspace(0, 1, 256), HEAT_STOPS, channel) for channel in zip(*HEAT_COLOURS, strict=True)]
    layer.putpalette(np.stack(palette, 1).astype(np.uint8).tobytes(), "RGBA")
    return layer


def place_heat(heat: NDArray[np.float32], slices: CtSlices) -> NDArray[np.float32]:
    """Undo the crop and the resizing that the network's image had: (size, size) becomes the study's (rows, columns)."""
    whole = np.zeros(slices.study.hu.shape[1:], np.float32)
    rows, columns = whole[slices.box].shape
    whole[slices.box] = np.asarray(Image.fromarray(heat).resize((columns, rows), Image.Resampling.BILINEAR))
    return whole


def coronal_view(slices: CtSlices, edges_mm: tuple[float, float]) -> tuple[Image.Image, Image.Image]:
    """A slab through the back of the lungs, with the head at the top, between two heights; and its outlines."""
    study, outline = slices.study, slices.lungs.outline
    row = int(np.quantile(np.nonzero(outline.footprint)[0], 0.65))
    half = round(CORONAL_SLAB_MM / 2 / study.spacing[1])
    slab = study.hu[:, max(0, row - half) : row + half + 1].mean(1)
    # Slices may be unevenly spaced, so each line of the picture is looked up by its height.
    places = np.interp(np.linspace(*edges_mm[::-1], WIDTH), study.z_mm, np.arange(len(slab)))
    below, share = places.astype(int), places[:, None] % 1
    grey = _grey(slab[below] * (1 - share) + slab[np.minimum(below + 1, len(slab) - 1)] * share)
    rows, columns = outline.box
    cell = (row - rows.start) * outline.labels.shape[1] // (rows.stop - rows.start)
    labels = slices.lungs.labels[np.rint(places).astype(int), cell]
    left, right = (round(column * WIDTH / grey.width) for column in (columns.start, columns.stop))
    return grey, _outlines(labels, (WIDTH, WIDTH), [left, 0, right, WIDTH])


def _outlines(labels: NDArray[np.uint8], size: tuple[int, int], corners: list[int]) -> Image.Image:
    """A line around the lungs and one around their opacities, for ``labels`` that span ``corners`` of a picture."""
    left, top, right, bottom = corners

    def enlarged(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        smooth = Image.fromarray(mask.view(np.uint8) * np.uint8(255)).resize(
            (right - left, bottom - top), Image.Resampling.BILINEAR
        )
        return np.asarray(smooth) > 127

    lung_line, opacity_line, dense = 1, 2, 3
    layer = np.zeros(size[::-1], np.uint8)
    if right > left and bottom > top:
        within = layer[top:bottom, left:right]
        within[enlarged(labels == CONSOLIDATION)] = dense
        within[_edge(enlarged(labels > 0))] = lung_line
        within[_edge(enlarged(labels >= GROUND_GLASS))] = opacity_line
    picture = Image.fromarray(layer)
    palette = (
        0,
        0,
        0,
        0,
        *COLOURS["lung"],
        255,
        *COLOURS["ground glass"],
        255,
        *COLOURS["consolidation"],
        CONSOLIDATION_OPACITY,
    )
    picture.putpalette(bytes(palette), "RGBA")
    return picture


def _edge(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    padded = np.pad(mask, 1)
    return mask & ~(padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:])


def _in_proportion(grey: Image.Image, pixel_mm: tuple[float, ...]) -> Image.Image:
    depth_mm, width_mm = np.multiply((grey.height, grey.width), pixel_mm)
    height = int(np.clip(round(WIDTH * depth_mm / width_mm), 1, 4 * WIDTH))
    return grey.resize((WIDTH, height), Image.Resampling.BICUBIC)


def _grey(hu: NDArray[Any]) -> Image.Image:
    return Image.fromarray((PRESETS["lung"].apply(hu) * 255).astype(np.uint8))
