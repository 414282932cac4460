"""A synthetic chest CT whose geometry is known: body, table, lungs, vessels, airway, bowel gas and ground glass."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from covid_bundle.imaging.study import Study

Mask = NDArray[np.bool_]

FIELD_OF_VIEW_MM = (320.0, 360.0, 360.0)
LUNG_HALF_AXES_MM = (115.0, 78.0, 56.0)
VESSEL_SHARE = 0.035


@dataclass(frozen=True)
class Phantom:
    study: Study
    lungs: Mask
    lesions: Mask


def make_phantom(seed: int, *, lesion_share: float = 0.0, shape: tuple[int, int, int] = (40, 128, 128)) -> Phantom:
    """``lesion_share`` is the part of the lungs' slices that has ground glass; ``shape`` samples one fixed field."""
    random = np.random.default_rng(seed)
    spacing = np.divide(FIELD_OF_VIEW_MM, shape)
    body_scale, shift = random.uniform(0.88, 1.05), random.uniform(-8, 8, 3)
    axes = [(np.arange(size) - (size - 1) / 2) * mm for size, mm in zip(shape, spacing, strict=True)]
    z, y, x = np.ix_(*(((axis - by) / body_scale).astype(np.float32) for axis, by in zip(axes, shift, strict=True)))

    def radius(centre: tuple[float, float, float], half_axes: tuple[float, float, float]) -> NDArray[np.float32]:
        """Below 1 inside an ellipsoid, or inside a tube if its first half axis is infinite."""
        return sum(((axis - at) / half) ** 2 for axis, at, half in zip((z, y, x), centre, half_axes, strict=True))  # type: ignore[return-value]

    hu = np.full(shape, -1000, np.float32)
    hu[np.broadcast_to((np.abs(y - 135) < 2) & (np.abs(x) < 165), shape)] = 200  # the table
    trunk = radius((0, 0, 0), (np.inf, 112, 158))
    hu[trunk < 1] = -90
    hu[trunk < 0.85] = 40
    lung_radius = np.minimum(radius((0, 4, -74), LUNG_HALF_AXES_MM), radius((0, 4, 74), LUNG_HALF_AXES_MM))
    heart = radius((-35, -32, 18), (55, 42, 48)) < 1
    lungs = (lung_radius < 1) & ~heart
    hu[lungs] = random.uniform(-890, -810)
    lesions = _lesions(random, lungs, lung_radius, spacing, lesion_share)
    hu += ndimage.gaussian_filter(lesions * np.float32(random.uniform(280, 400)), (0, *(2.5 / spacing[1:]))) * lungs
    vessels = ndimage.gaussian_filter(random.standard_normal(shape, np.float32), np.divide((8, 1.5, 1.5), spacing))
    hu[lungs & (vessels > np.quantile(vessels[::2], 1 - VESSEL_SHARE))] = -200
    hu[radius((0, 72, 0), (np.inf, 17, 17)) < 1] = 450  # the spine
    hu[(radius((0, -8, 0), (np.inf, 9, 9)) < 1) & (z > 30)] = -1000  # the trachea
    hu[radius((-140, -45, 55), (16, 20, 28)) < 1] = -1000  # gas in the stomach
    hu += random.standard_normal(shape, np.float32) * random.uniform(8, 22)

    affine = np.eye(4)
    affine[:3, :3] = np.diag(spacing)[::-1]
    affine[:3, 3] = [axis[0] for axis in axes[::-1]]
    return Phantom(Study.of(hu, affine), lungs, lesions)


def _lesions(
    random: np.random.Generator,
    lungs: Mask,
    lung_radius: NDArray[np.float32],
    spacing: NDArray[np.float64],
    share: float,
) -> Mask:
    """A few round patches near the pleura, as COVID-19 makes them, through one run of slices."""
    lesions = np.zeros_like(lungs)
    if not share:
        return lesions
    with_lung = np.flatnonzero(lungs.any((1, 2)))
    count = max(1, round(share * len(with_lung)))
    spare = len(with_lung) - count
    first = with_lung[random.integers(spare // 4, spare - spare // 4 + 1)]
    middle = first + count // 2
    periphery = np.argwhere(lungs[middle] & (lung_radius[middle] > 0.4) & (lung_radius[middle] < 0.8))
    if not len(periphery):
        periphery = np.argwhere(lungs[middle])
    rows, columns = np.ogrid[: lungs.shape[1], : lungs.shape[2]]
    for row, column in random.choice(periphery, random.integers(2, 5)):
        distance_mm = np.hypot((rows - row) * spacing[1], (columns - column) * spacing[2])
        lesions[first : first + count] |= distance_mm < random.uniform(14, 26)
    return lesions & lungs
