"""Lesions, and things that only look like them, painted into real slices.

Painting puts every label into every source, so that the look of a source says nothing. A lesion is a map of the share
of a place's air that fluid has replaced: vessels stay visible in ground glass, and the chest wall does not change.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

Map = NDArray[np.floating]
FLUID_HU = 20
MIN_LUNG_CM2 = 20
MIN_LESION_CM2 = 1.2  # of area times the share of fluid: less than this, and a reader would call the slice clear


@dataclass
class Canvas:
    """One slice, cropped to its lungs, with square pixels of ``mm``."""

    hu: Map
    mm: float
    random: np.random.Generator

    @cached_property
    def lungs(self) -> NDArray[np.bool_]:
        """Air that is not the room's in a corner, nor an airway, with the vessels in it."""
        smooth = ndimage.gaussian_filter(self.hu, 1)
        regions, count = ndimage.label(smooth < -480)
        labels = np.arange(1, count + 1)
        areas = np.bincount(regions.ravel())[1:] * self.mm**2 / 100
        keep = (areas > 6) & (ndimage.mean(smooth, regions, labels) > -965)
        keep &= ~np.isin(labels, regions[[0, 0, -1, -1], [0, -1, 0, -1]])
        return ndimage.binary_fill_holes(ndimage.binary_closing(np.isin(regions, labels[keep]), iterations=2))

    @property
    def paintable(self) -> bool:
        return int(self.lungs.sum()) * self.mm**2 / 100 >= MIN_LUNG_CM2

    @cached_property
    def depth(self) -> Map:
        """The distance from the pleura, in mm."""
        return ndimage.distance_transform_edt(self.lungs) * self.mm

    @cached_property
    def grid(self) -> Map:
        """(2, rows, columns): each pixel's position in mm."""
        return np.indices(self.hu.shape, np.float32) * self.mm

    @cached_property
    def backness(self) -> Map:
        """From 0 at the lungs' front to 1 at their back."""
        rows = self.grid[0][self.lungs]
        return np.clip((self.grid[0] - rows.min()) / np.ptp(rows), 0, 1)

    @cached_property
    def outwardness(self) -> Map:
        """From 0 between the hila to 1 and more at the ribs."""
        down, across = (2 * (axis - axis.max() / 2) / axis.max() for axis in self.grid)
        return np.hypot(down, across)

    def uniform(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def noise(self, scale_mm: float) -> Map:
        """Smooth noise with a deviation of about 1, in blobs of that size."""
        cells = [max(2, round(size * self.mm / scale_mm)) for size in self.hu.shape]
        coarse = Image.fromarray(self.random.standard_normal(cells, np.float32))
        return np.asarray(coarse.resize(self.hu.shape[::-1], Image.Resampling.BICUBIC)) * 1.15

    def place(self, weights: Map | float = 1) -> Map:
        """A point in the lungs, in mm."""
        odds = (self.lungs * (np.asarray(weights, np.float64) + 1e-6)).ravel()
        return self.grid.reshape(2, -1)[:, self.random.choice(len(odds), p=odds / odds.sum())]

    def distance(self, centre: Map, stretch: float = 1) -> Map:
        """From a point, in mm; with ``stretch``, equal distances lie on an ellipse that points anywhere."""
        down, across = self.grid - centre[:, None, None]
        angle = self.uniform(0, np.pi)
        along, beside = down * np.cos(angle) + across * np.sin(angle), across * np.cos(angle) - down * np.sin(angle)
        return np.hypot(along / stretch, beside * stretch)

    def blob(self, centre: Map, radius: float, *, ragged: float, edge_mm: float) -> Map:
        outline = radius * (1 + ragged * (self.noise(radius * 0.9) + 0.5 * self.noise(max(4, radius / 3))))
        return step(outline - self.distance(centre, self.uniform(1, 1.35)), edge_mm)

    def one_side(self) -> NDArray[np.bool_]:
        middle = self.grid[1].max() / 2
        return (self.grid[1] < middle) == (self.place()[1] < middle)

    def fill(self, fluid: Map) -> None:
        within = ndimage.binary_dilation(self.lungs, iterations=2)
        self.hu = self.hu + np.clip(fluid, 0, 1) * within * np.maximum(FLUID_HU - self.hu, 0)

    def amount_cm2(self, fluid: Map) -> float:
        return float((np.clip(fluid, 0, 1) * (self.hu < -600))[self.lungs].sum()) * self.mm**2 / 100


def step(inside_mm: Map, edge_mm: float) -> Map:
    return 0.5 + 0.5 * np.tanh(inside_mm / edge_mm)


def covid(canvas: Canvas) -> Map:
    """Ground glass in patches, sheets or bands: mostly at the back and under the pleura, and in both lungs."""
    c = canvas
    pattern = c.random.choice(["patches", "sheets", "bands"], p=[0.58, 0.27, 0.15])
    outer = np.exp(-c.depth / 14) * c.outwardness**2 * (0.35 + c.backness)
    if pattern == "patches":
        largest = c.uniform(11, 32)
        blobs = [
            c.blob(c.place(outer), c.uniform(7, largest), ragged=c.uniform(0.08, 0.3), edge_mm=c.uniform(1, 5))
            * c.uniform(0.65, 1)
            for _ in range(c.random.choice([1, 1, 2, 2, 3, 4, 5, 7]))
        ]
        extent = np.max(blobs, 0)
    elif pattern == "sheets":
        field = c.noise(c.uniform(22, 55)) + 0.45 * c.noise(c.uniform(7, 14)) + c.uniform(0, 3.5) * outer
        level = np.quantile(field[c.lungs], c.uniform(0.25, 0.85))
        extent = step(field - level, c.uniform(0.1, 0.6))
    else:
        reach = c.uniform(12, 28) * (1 + 0.35 * c.noise(22) + 0.2 * c.noise(8))
        field = c.noise(55) + 2 * c.outwardness + c.backness
        extent = step(reach - c.depth, c.uniform(1.5, 5)) * step(field - np.quantile(field[c.lungs], 0.6), 0.25)
        extent *= step(c.depth - c.uniform(-5, 4), 1.5)  # the outermost lung is often spared
    density = c.uniform(0.17, 0.55) * (1 + c.uniform(0.05, 0.25) * c.noise(9) + c.uniform(0.03, 0.18) * c.noise(3.5))
    if c.chance(0.3):  # crazy paving
        density = density + c.uniform(0.1, 0.25) * np.exp(-((c.noise(c.uniform(6, 10)) / 0.3) ** 2))
    if c.chance(0.35):  # it has begun to consolidate
        density = density + c.uniform(0.2, 0.5) * step(c.noise(c.uniform(8, 20)) - c.uniform(0, 0.8), 0.5) * extent
    elif pattern != "sheets" and c.chance(0.25):  # it is nearly solid, with frayed edges and open bronchi
        extent = step(extent - 0.45 + 0.16 * c.noise(5), 0.25) * (extent > 0.03)
        density = c.uniform(0.65, 0.9) + 0.14 * c.noise(4.5)
    vessels = np.clip((c.hu - ndimage.uniform_filter(c.hu, 5)) / 600, 0, 0.3)  # they swell within a lesion
    return extent * (density + c.uniform(0, 1) * vessels)


def other_pneumonia(canvas: Canvas) -> Map:
    """A dense segment with open bronchi, or small nodules around the airways: mostly in one lung."""
    c = canvas
    side = c.one_side()
    centre = c.place(side * (0.3 + c.backness))
    if c.chance(0.55):
        radius = c.uniform(18, 50)
        fluid = c.blob(centre, radius, ragged=c.uniform(0.15, 0.35), edge_mm=c.uniform(1, 4)) * c.uniform(0.8, 1.05)
        bronchi = np.exp(-((c.noise(16) / 0.14) ** 2)) * step(c.noise(14) - 0.3, 0.3)
        fluid = fluid * (1 - c.uniform(0.3, 0.9) * bronchi) * (1 + c.uniform(0, 0.15) * c.noise(5))
        fluid = np.maximum(fluid, c.uniform(0, 1) * _nodules(c, centre, radius * 1.3))
        if c.chance(0.5):  # a fissure stops it
            down, across = c.grid - centre[:, None, None]
            fluid *= step(down + c.uniform(-0.7, 0.7) * across + c.uniform(0.2, 0.7) * radius, 1.2)
    else:
        fluid = _nodules(c, centre, c.uniform(22, 50))
    return fluid * side


def _nodules(canvas: Canvas, centre: Map, radius: float) -> Map:
    c = canvas
    region = c.blob(centre, radius, ragged=0.25, edge_mm=8)
    dots = step(c.noise(c.uniform(3.5, 7)) + region - c.uniform(1.3, 1.9), 0.35)
    return region * (dots * c.uniform(0.45, 0.85) + c.uniform(0, 0.1))


def tumour(canvas: Canvas) -> Map:
    """Solid, with a sharp edge."""
    radius = canvas.random.choice([3, 4, 6, 8, 11, 15, 21, 28]) * canvas.uniform(0.85, 1.15)
    return canvas.blob(canvas.place(), radius, ragged=canvas.uniform(0.03, 0.13), edge_mm=canvas.uniform(0.6, 1.4))


def effusion(canvas: Canvas) -> Map:
    """A smooth crescent of fluid at the back."""
    c = canvas
    lifted = ndimage.shift(c.lungs.astype(np.float32), (-c.uniform(6, 30) / c.mm, 0), order=1)
    side = c.one_side() | c.chance(0.35)
    return step(0.5 - ndimage.gaussian_filter(lifted, 3), 0.08) * step(c.backness - 0.72, 0.03) * side


def dependent_haze(canvas: Canvas) -> Map:
    """Lung under its own weight, or breathed out: denser towards the back, smoothly and on both sides."""
    c = canvas
    slope = c.uniform(0, 0.22) * c.backness ** c.uniform(1.5, 5) + c.uniform(0, 0.1)
    rim = c.uniform(0, 0.35) * np.exp(-c.depth / c.uniform(3, 8)) * step(c.backness - c.uniform(0.7, 0.88), 0.08)
    return (slope + rim) * (1 + 0.12 * c.noise(40))


def scar(canvas: Canvas) -> Map:
    """A thin line, as of a fissure or plate atelectasis."""
    c = canvas
    line = np.exp(-((c.distance(c.place(), c.uniform(2.5, 4.5)) / c.uniform(4, 8)) ** 2))
    return line * c.uniform(0.25, 0.8)


def dome(canvas: Canvas) -> Map:
    """The diaphragm or the heart, partly within a thick slice: an even haze beside or in place of solid tissue."""
    c = canvas
    centre = c.place(np.exp(-((c.backness - 0.4) ** 2) / 0.02) * c.depth**2)
    return step(c.uniform(15, 35) - c.distance(centre, 1.1), c.uniform(6, 14)) * c.uniform(0.7, 1.1)


def breathing_blur(canvas: Canvas) -> None:
    """Vessels and the lungs' edges in two places at once."""
    c = canvas
    moved = c.grid / c.mm + np.stack([c.noise(90), c.noise(90)]) * c.uniform(1.5, 4) / c.mm
    share = c.uniform(0.3, 0.5)
    c.hu = (1 - share) * c.hu + share * ndimage.map_coordinates(c.hu, moved, order=1, mode="nearest")


def shallow_breath(canvas: Canvas) -> Map:
    """Lung that is breathed out, as in a radiotherapy scan: grey throughout, more so at the back, a little mosaic."""
    c = canvas
    slope = c.uniform(0.03, 0.2) + c.uniform(0.05, 0.3) * c.backness ** c.uniform(1, 4)
    return slope * (1 + c.uniform(0, 0.15) * c.noise(c.uniform(15, 40)))


def lobar_consolidation(canvas: Canvas) -> Map:
    """Airless out to the pleura, from the back or in all of one lung, with a few open bronchi."""
    c = canvas
    extent = step(c.backness - c.uniform(-0.1, 0.8) + c.uniform(0.02, 0.15) * c.noise(25), c.uniform(0.02, 0.15))
    bronchi = np.exp(-((c.noise(14) / 0.15) ** 2)) * step(c.noise(12) - c.uniform(0, 1.2), 0.3) * step(c.depth - 6, 2)
    density = c.uniform(0.85, 1.1) + c.uniform(0, 0.12) * c.noise(6)
    return extent * (c.one_side() | c.chance(0.35)) * density * (1 - c.uniform(0.4, 0.9) * bronchi)


def small_foci(canvas: Canvas) -> Map:
    """Early disease: scattered spots of ground glass, little wider than the vessels among them."""
    c = canvas
    spots = [
        c.blob(c.place(), c.uniform(3, 10), ragged=c.uniform(0.15, 0.4), edge_mm=c.uniform(1, 3)) * c.uniform(0.2, 0.5)
        for _ in range(c.random.integers(2, 12))
    ]
    return np.max(spots, 0) * (1 + c.uniform(0.1, 0.3) * c.noise(4))
