"""Flat images, and reading them from PNG, JPEG and TIFF."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter, ImageOps, UnidentifiedImageError

from covid_bundle.errors import StudyError, UnsupportedStudyError
from covid_bundle.imaging.files import READ_ERRORS, File, unreadable
from covid_bundle.imaging.limits import check_size

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
FIELD_MM = 350  # a picture of a CT slice does not say how wide it is; this is usual
AIR_HU = -1000
BODY_HU, SATURATED_HU = -20, -100  # what a picture's bright part stands for, and its white if the body is all white


@dataclass(frozen=True)
class Picture:
    """A radiograph, or a picture of something: it has neither Hounsfield units nor geometry.

    Attributes:
        grey: (rows, columns), upright, from 0 to 255.
    """

    grey: NDArray[np.uint8]
    kind: Literal["radiograph", "picture"]
    series_uid: str | None = None

    # Whatever ``load_study`` gives has these three. A picture's are those of one slice of grey levels, in pixels.
    @property
    def hu(self) -> NDArray[np.int16]:
        return self.grey[None].astype(np.int16)

    @property
    def spacing(self) -> tuple[float, float, float]:
        return 1.0, 1.0, 1.0

    @property
    def z_mm(self) -> NDArray[np.float64]:
        return np.zeros(1)


def read_picture(file: File) -> Picture:
    """One upright grey slice. A picture deeper than 8 bits names no window, so its own range is taken."""
    try:
        with file.open() as stream, Image.open(stream, formats=("PNG", "JPEG", "TIFF", "BMP", "WEBP")) as picture:
            check_size(file, 1, picture.height, picture.width)
            if picture.format == "TIFF" and getattr(picture, "is_animated", False):
                raise UnsupportedStudyError(file, "is a stack of pictures without geometry; use DICOM or NIfTI")
            upright = ImageOps.exif_transpose(picture)
            deep = upright.mode.startswith(("I", "F"))
            grey = stretch_to_grey(np.asarray(upright)) if deep else np.asarray(upright.convert("L"))
    except UnidentifiedImageError as error:
        raise StudyError(file, "is not a picture, whatever its name says") from error
    except (*READ_ERRORS, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise unreadable(file, error) from error
    return Picture(grey, "picture")


def stretch_to_grey(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Map the lowest value to 0 and the highest to 255."""
    values = np.nan_to_num(values.astype(np.float32))
    return np.rint((values - values.min()) * (255 / (np.ptp(values) or 1))).astype(np.uint8)


def estimated_hu(grey: NDArray[np.uint8], dark_hu: float = AIR_HU) -> NDArray[np.float32]:
    """Undo an unknown window by two levels that every CT slice has: air, and the body."""
    smooth = np.asarray(Image.fromarray(grey[::2, ::2]).filter(ImageFilter.MedianFilter(3)))
    middle = (int(smooth.min()) + int(smooth.max())) / 2
    dark = smooth[smooth < middle]
    if not len(dark):
        return np.full(grey.shape, dark_hu, np.float32)
    scanned = dark[dark > 8]  # black is padding, unless the window has made air black too
    air = np.percentile(scanned if len(scanned) > len(dark) / 2 else dark, 8)
    body = np.median(smooth[smooth >= middle])
    body_hu = SATURATED_HU if body > 250 else BODY_HU
    hu = dark_hu + (np.arange(256) - air) * (body_hu - dark_hu) / (body - air)
    return np.maximum(hu, -1024).astype(np.float32)[grey]
