"""What is dark like lung and is not, painted into and around a body: foam, gas, and a field of view's rim."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from scripts.shipped_model.painting import Canvas, Map, step

AIR_HU = -1000


def body_of(canvas: Canvas) -> NDArray[np.bool_]:
    solid = ndimage.minimum_filter(canvas.hu > -500, 5)
    return ndimage.binary_fill_holes(ndimage.maximum_filter(solid, 5))


def foam(canvas: Canvas, body: NDArray[np.bool_]) -> None:
    """A headrest, mattress or vacuum bag that the body lies in. It may be as dense as lung, and have a shell."""
    c = canvas
    down, across = c.grid
    front, back, right, left = down[body].min(), down[body].max(), across[body].min(), across[body].max()
    inside_mm = np.full(c.hu.shape, -np.inf)
    offsets = [0.0] if c.chance(0.6) else np.array([-1, 1]) * c.uniform(0.3, 0.6) * (left - right)
    half_depth, half_width = c.uniform(15, 80), c.uniform(0.4, 0.9) * (left - right) / len(offsets) ** 1.5
    middle, squareness = back + c.uniform(-0.4, 0.15) * (back - front) + half_depth / 2, c.uniform(2, 6)
    for offset in offsets:
        reach = np.abs((down - middle) / half_depth) ** squareness
        reach += np.abs((across - (right + left) / 2 - offset) / half_width) ** squareness
        inside_mm = np.maximum(inside_mm, (1 - reach ** (1 / squareness)) * min(half_depth, half_width))
    inside_mm += c.uniform(0, 4) * c.noise(40)
    hu = AIR_HU + step(inside_mm, 1) * c.uniform(20, 330) * (1 + c.uniform(0, 0.4) * c.noise(c.uniform(3, 20)))
    if c.chance(0.65):
        hu += c.uniform(400, 1500) * np.exp(-((inside_mm / c.uniform(1, 6)) ** 2))
    c.hu = np.where(ndimage.minimum_filter(body, 3), c.hu, np.maximum(c.hu, hu))


def gas(canvas: Canvas, body: NDArray[np.bool_]) -> None:
    """Bowel, stomach, sinuses or mastoid cells, in a slice without lung: empty, frothy, or over a level of fluid."""
    c = canvas
    within = ndimage.minimum_filter(body, 9)
    places = c.grid[:, within].T
    for centre in c.random.choice(places, c.random.integers(1, 6)) if len(places) else ():
        radius = c.uniform(6, 38)
        pocket = c.blob(centre, radius, ragged=c.uniform(0.05, 0.3), edge_mm=c.uniform(0.8, 3))
        if c.chance(0.3):
            pocket *= step(centre[0] + c.uniform(-0.3, 0.5) * radius - c.grid[0], 1)
        if c.chance(0.3):
            pocket *= step(c.noise(c.uniform(3, 7)) + c.uniform(-0.3, 0.8), 0.6)
        elif c.chance(0.4):  # haustra or septa
            pocket *= 1 - c.uniform(0.4, 1) * np.exp(-((c.noise(c.uniform(20, 35)) / 0.12) ** 2))
        c.hu = c.hu + pocket * within * (AIR_HU + c.uniform(0, 70) - c.hu)


def narrow_field(canvas: Canvas) -> NDArray[np.bool_]:
    """Pad all beyond a round field of view, which may cut the lungs. Returns where the field is."""
    c = canvas
    centre = c.grid.mean((1, 2)) + c.random.normal(0, 8, 2)
    field = c.distance(centre) < c.uniform(0.3, 0.5) * c.grid.max()
    c.hu = np.where(field, c.hu, 0 if c.chance(0.2) else -1024)
    return field


def limb(canvas: Canvas) -> Map:
    """A head, neck or limb from nothing: fat, soft tissue, and bone as a shell or a shaft."""
    c = canvas
    centre, radius = c.grid.mean((1, 2)) + c.random.normal(0, 15, 2), c.uniform(40, 100)
    depth_mm = radius * (1 + 0.05 * c.noise(50)) - c.distance(centre, c.uniform(1, 1.2))
    hu = AIR_HU + 900 * step(depth_mm, 1) + 140 * step(depth_mm - c.uniform(2, 12) + 2 * c.noise(15), 1)
    if c.chance(0.6):
        bone = np.exp(-(((depth_mm - c.uniform(7, 16)) / c.uniform(2, 5)) ** 2)) * step(c.noise(30) + 1.2, 0.2)
    else:
        bone = c.blob(centre + c.random.normal(0, 12, 2), c.uniform(10, 22), ragged=0.2, edge_mm=1)
    return hu + c.uniform(300, 1000) * bone + c.uniform(0, 25) * c.noise(3)
