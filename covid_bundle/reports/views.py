"""Pictures of a study as a radiologist expects them: in true proportions, with the right at the left."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from covid_bundle.imaging import CtSlices, Picture
from covid_bundle.imaging.outlining.lungs import CONSOLIDATION, GROUND_GLASS
from covid_bundle.imaging.outlining.outline import Box
from covid_bundle.imaging.window import PRESETS

WIDTH = 512
CORONAL_SLAB_MM = 6
FAINTEST_HEAT = 0.35  # below it nothing is laid over the image
HEAT_STOPS = (FAINTEST_HEAT, 0.55, 0.8, 1)
HEAT_COLOURS = ((255, 230, 0, 0), (255, 210, 0, 60), (255, 110, 0, 85), (235, 0, 30, 105))
COLOURS = {"lung": (70, 190, 255), "ground glass": (255, 215, 0), "consolidation": (255, 70, 70)}
# Consolidation is tinted, since its many small islands would be all outline.
OUTLINE_PALETTE = (
    (0, 0, 0, 0),
    (*COLOURS["lung"], 255),
    (*COLOURS["ground glass"], 255),
    (*COLOURS["consolidation"], 70),
)
NOTHING, LUNG_LINE, OPACITY_LINE, DENSE = range(len(OUTLINE_PALETTE))


def outlined_slice(slices: CtSlices, place: int) -> Image.Image:
    """One of the study's slices in the lung window, under its outlines."""
    study, (rows, columns) = slices.study, slices.lungs.outline.box
    picture = _in_proportion(_grey(study.hu[place]), study.spacing[1:]).convert("RGBA")
    down, across = np.divide((picture.height, picture.width), study.hu.shape[1:])
    size = round((columns.stop - columns.start) * across), round((rows.stop - rows.start) * down)
    corner = round(columns.start * across), round(rows.start * down)
    picture.alpha_composite(outline_layer(slices.lungs.labels[place], size).convert("RGBA"), corner)
    return picture.convert("RGB")


def picture_view(picture: Picture) -> Image.Image:
    return _in_proportion(Image.fromarray(picture.grey), (1, 1))


def under_heat(grey: Image.Image, heat: NDArray[np.float32]) -> Image.Image:
    layer = heat_layer(np.asarray(Image.fromarray(heat).resize(grey.size, Image.Resampling.BILINEAR)))
    return Image.alpha_composite(grey.convert("RGBA"), layer.convert("RGBA")).convert("RGB")


def heat_layer(heat: NDArray[np.float32]) -> Image.Image:
    """Transparent, and of the same size."""
    layer = Image.fromarray(np.rint(heat * 255).astype(np.uint8))
    palette = [np.interp(np.linspace(0, 1, 256), HEAT_STOPS, channel) for channel in zip(*HEAT_COLOURS, strict=True)]
    layer.putpalette(np.stack(palette, 1).astype(np.uint8).tobytes(), "RGBA")
    return layer


def coronal_view(slices: CtSlices, box: Box, edges_mm: tuple[float, float]) -> tuple[Image.Image, Image.Image]:
    """A slab through the back of the lungs, with the head at the top, between two heights.

    Returns the columns of ``box`` in the lung window, and the outlines, which span the outline's own columns.
    """
    study, outline = slices.study, slices.lungs.outline
    row = int(np.quantile(np.nonzero(outline.footprint)[0], 0.65))
    half = round(CORONAL_SLAB_MM / 2 / study.spacing[1])
    slab = study.hu[:, max(0, row - half) : row + half + 1, box[1]].mean(1)
    # Slices may be unevenly spaced, so each line of the picture is looked up by its height.
    places = np.interp(np.linspace(*edges_mm[::-1], WIDTH), study.z_mm, np.arange(len(slab)))
    below, share = places.astype(int), places[:, None] % 1
    grey = _grey(slab[below] * (1 - share) + slab[np.minimum(below + 1, len(slab) - 1)] * share)
    rows, _ = outline.box
    cell = (row - rows.start) * outline.labels.shape[1] // (rows.stop - rows.start)
    return grey, outline_layer(slices.lungs.labels[np.rint(places).astype(int), cell], (WIDTH * 2 // 3, WIDTH * 2 // 3))


def outline_layer(labels: NDArray[np.uint8], size: tuple[int, int]) -> Image.Image:
    """Transparent, of (width, height), with a line around the lungs and one around their opacities."""
    width, height = max(1, size[0]), max(1, size[1])

    def enlarged(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        grey = Image.fromarray(mask.view(np.uint8) * np.uint8(255))
        return np.asarray(grey.resize((width, height), Image.Resampling.BILINEAR)) > 127

    layer = np.full((height, width), NOTHING, np.uint8)
    if (dense := labels == CONSOLIDATION).any():
        layer[enlarged(dense)] = DENSE
    for line, mask in ((LUNG_LINE, labels > 0), (OPACITY_LINE, labels >= GROUND_GLASS)):
        if mask.any():
            layer[_edge(enlarged(mask))] = line
    picture = Image.fromarray(layer)
    picture.putpalette(np.array(OUTLINE_PALETTE, np.uint8).tobytes(), "RGBA")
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
