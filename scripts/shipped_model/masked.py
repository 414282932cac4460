"""Slices with their masks, and the variations of them that the shipped outliner learns from."""

from dataclasses import dataclass, replace
from pathlib import Path

import nibabel
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from covid_bundle.imaging.outlining.framing import bounding_box
from covid_bundle.imaging.study import to_hu
from covid_bundle.phantoms.anatomy import make_phantom
from scripts.shipped_model import painting, scenery
from scripts.shipped_model.painting import Canvas

Mask = NDArray[np.bool_]
UNRELATED_MM = 50.0  # so far apart that training does not blend them
VISIBLE_FLUID = 0.13  # about 110 HU over normal lung: where a reader would draw a lesion's edge
LESIONS = (
    (painting.covid, 0.47),
    (painting.small_foci, 0.2),
    (painting.other_pneumonia, 0.15),
    (painting.lobar_consolidation, 0.18),
)
LOOK_ALIKES = (
    (painting.dependent_haze, 0.4),
    (painting.shallow_breath, 0.3),
    (painting.tumour, 0.1),
    (painting.scar, 0.1),
)
PHANTOM_MATRICES = ((24, 30), (48, 60), (64, 64), (96, 120), (100, 100), (128, 128), (128, 128), (160, 200), (256, 256))


@dataclass(frozen=True)
class Masked:
    """Arrays of (slices, rows, columns), with square pixels of ``mm``.

    Slices are ``gap_mm`` apart, or are no neighbours at all.
    """

    hu: NDArray[np.int16]
    lungs: Mask
    lesions: Mask
    mm: float
    gap_mm: float = UNRELATED_MM

    @classmethod
    def without_lung(cls, hu: NDArray[np.generic], mm: float) -> "Masked":
        return cls(to_hu(hu), np.zeros(hu.shape, bool), np.zeros(hu.shape, bool), mm)

    def pick(self, indices: NDArray[np.intp]) -> "Masked":
        return Masked(self.hu[indices], self.lungs[indices], self.lesions[indices], self.mm)

    def write(self, stem: Path) -> dict[str, str]:
        """As three NIfTI files. Returns the cells that name them in a table beside their folder."""
        affine = np.diag([-self.mm, -self.mm, self.gap_mm, 1])
        volumes: dict[str, NDArray[np.integer]] = {
            "image": self.hu,
            "lung_mask": self.lungs.view(np.uint8),
            "lesion_mask": self.lesions.view(np.uint8),
        }
        cells = {column: f"{stem.parent.name}/{stem.name}_{column}.nii" for column in volumes}
        for column, voxels in volumes.items():
            nibabel.save(nibabel.Nifti1Image(voxels.T, affine), stem.parent.parent / cells[column])
        return cells


def varied(real: Masked, count: int, random: np.random.Generator, *, lesion_chance: float = 0) -> Masked:
    """``count`` of its slices, with look-alikes painted in, and foam, gas or padding. Some also get a lesion."""
    with_lung = np.flatnonzero(real.lungs.any((1, 2)))
    copy = real.pick(random.choice(with_lung if len(with_lung) else len(real.hu), count))
    for hu, lungs, lesions in zip(copy.hu, copy.lungs, copy.lesions, strict=True):
        canvas = Canvas(hu.astype(np.float32), real.mm, random)
        if lungs.any():
            box = bounding_box(ndimage.maximum_filter(lungs, 9))
            chest = Canvas(canvas.hu[box], real.mm, random)
            chest.lungs = lungs[box]
            if chest.paintable:
                lesions[box] |= _paint_lungs(chest, lesion_chance)
                canvas.hu[box] = chest.hu
        _paint_scenery(canvas, has_lung=bool(lungs.any()))
        if canvas.chance(0.12):
            lungs &= scenery.narrow_field(canvas)
            lesions &= lungs
        hu[:] = to_hu(canvas.hu)
    return copy


def _paint_lungs(chest: Canvas, lesion_chance: float) -> Mask:
    lesion: painting.Map = np.zeros(chest.hu.shape)
    if chest.chance(lesion_chance):
        paint, _ = LESIONS[chest.random.choice(len(LESIONS), p=[share for _, share in LESIONS])]
        lesion = paint(chest)
    for fluid in [lesion, *(paint(chest) for paint, chance in LOOK_ALIKES if chest.chance(chance))]:
        chest.fill(ndimage.gaussian_filter(fluid, 0.5))
    lesions = (ndimage.gaussian_filter(lesion, 1.2) > VISIBLE_FLUID) & chest.lungs
    if chest.chance(0.15):
        painting.breathing_blur(chest)
    return lesions


def _paint_scenery(canvas: Canvas, *, has_lung: bool) -> None:
    with_foam, with_gas = canvas.chance(0.2 if has_lung else 0.6), not has_lung and canvas.chance(0.6)
    if (with_foam or with_gas) and (body := scenery.body_of(canvas)).any():
        if with_foam:
            scenery.foam(canvas, body)
        if with_gas:
            scenery.gas(canvas, body)


def limbs(count: int, random: np.random.Generator) -> Masked:
    mm = random.uniform(1, 1.8)
    canvas = Canvas(np.zeros((256, 256), np.float32), mm, random)
    return Masked.without_lung(np.stack([scenery.limb(canvas) for _ in range(count)]), mm)


def phantom(seed: int) -> Masked:
    """At some matrix. Some have airless lung, no lung at all, or a field of view that cuts their lungs."""
    random = np.random.default_rng(seed)
    rows, columns = PHANTOM_MATRICES[random.integers(len(PHANTOM_MATRICES))]
    made = make_phantom(
        seed, lesion_share=random.choice([0, 0.5, 0.8]), shape=(int(random.integers(12, 17)), rows, columns)
    )
    hu, lungs, lesions = made.study.hu, made.lungs, made.lesions
    whole = Masked(hu, lungs, lesions, made.study.spacing[2])
    down, across = np.indices((rows, columns)) / np.array([rows, columns])[:, None, None]
    kind = random.choice(["plain", "airless", "cut", "solid"], p=[0.45, 0.27, 0.13, 0.15])
    if kind == "airless":
        side = random.uniform(0.35, 0.65)
        airless = lungs & random.choice([across < side, across > side, down > random.uniform(0.45, 0.65)])
        hu[airless] = random.normal(30, random.choice([0, 0, 15]), airless.sum())
        lesions |= airless
    elif kind == "cut":
        top, bottom, left, right = (random.uniform(0.1, 0.36, 4) * [rows, rows, columns, columns]).astype(int)
        field = np.s_[:, top : rows - bottom, left : columns - right]
        return replace(whole, hu=hu[field], lungs=lungs[field], lesions=lesions[field])
    elif kind == "solid":
        hu[lungs] = 40
        for each in hu:  # slabs of foam behind the body, and a block of gas in it
            top, left = random.uniform(0.3, 0.5), random.uniform(0.18, 0.55)
            each[(down > random.uniform(0.81, 0.87)) & (each < -500) & (np.abs(across - 0.5) < 0.42)] = random.uniform(
                -950, -800
            )
            gas = (down > top) & (down < top + random.uniform(0, 0.25)) & (across > left) & (across < left + 0.22)
            each[gas] = random.uniform(-1000, -970)
        return Masked.without_lung(hu, whole.mm)
    return whole


def uneven_diaphragm(real: Masked, count: int, random: np.random.Generator) -> Masked:
    """Slices of a volume whose one half comes from lower down: liver or spleen beside a whole lung.

    Without them a network that has learned airless lung takes any solid half of a chest for that.
    """
    with_lung, columns = np.flatnonzero(real.lungs.any((1, 2))), bounding_box(real.lungs.max(0))[1]
    upper = random.choice(with_lung[: len(with_lung) // 2 + 1], count)
    lower = np.maximum(upper - np.rint(random.uniform(20, 70, count) / real.gap_mm).astype(int), 0)
    high, low = real.pick(upper), real.pick(lower)
    from_middle_mm = (np.arange(real.hu.shape[2]) - (columns.start + columns.stop) / 2) * real.mm
    lowered = painting.step(random.choice([-1.0, -1.0, 1.0], (count, 1, 1)) * from_middle_mm, 5)
    lungs, lesions = np.where(lowered > 0.5, low.lungs, high.lungs), np.where(lowered > 0.5, low.lesions, high.lesions)
    return Masked(to_hu(lowered * low.hu + (1 - lowered) * high.hu), lungs, lesions, real.mm)


def breathed_out(real: Masked, count: int, random: np.random.Generator) -> Masked:
    """Slices whose lungs are pressed together, most of all where they lie lowest: haze that is no disease."""
    copy = real.pick(random.choice(np.flatnonzero(real.lungs.any((1, 2))), count))
    for hu, lungs in zip(copy.hu, copy.lungs, strict=True):
        c = Canvas(hu.astype(np.float32), real.mm, random)
        height_mm = c.grid[0][lungs].max() - c.grid[0]
        lowness = np.exp(-np.maximum(height_mm, 0) / c.uniform(12, 70)) * (1 + c.uniform(0, 0.25) * c.noise(25))
        # The same tissue in less room, so its own texture grows too.
        tissue = np.clip(ndimage.gaussian_filter(c.hu, c.uniform(0.3, 1.5)) + 1000, 60, 330)
        gain_hu = tissue * (c.uniform(0, 0.7) + c.uniform(0.3, 1.5) * lowness) + c.uniform(0, 150) * lowness
        within = ndimage.gaussian_filter(ndimage.maximum_filter(lungs, 3).astype(np.float32), 0.7)
        c.hu = c.hu + within * np.minimum(gain_hu, 0.6 * np.maximum(-c.hu, 0))
        if c.chance(0.3):
            painting.breathing_blur(c)
        hu[:] = to_hu(c.hu)
    return copy
