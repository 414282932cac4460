"""Reading PNG, JPEG and TIFF."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from covid_bundle.errors import StudyError, UnsupportedStudyError
from covid_bundle.imaging.files import READ_ERRORS, File, unreadable
from covid_bundle.imaging.limits import check_size
from covid_bundle.imaging.study import Study

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")


def read_picture(file: File) -> Study:
    """One upright grey slice. A picture deeper than 8 bits names no window, so its own range is taken."""
    try:
        with file.open() as stream, Image.open(stream, formats=("PNG", "JPEG", "TIFF", "BMP", "WEBP")) as picture:
            check_size(file, 1, picture.height, picture.width)
            if picture.format == "TIFF" and getattr(picture, "is_animated", False):
                raise UnsupportedStudyError(f"{file} is a stack of pictures without geometry; use DICOM or NIfTI.")
            upright = ImageOps.exif_transpose(picture)
            deep = upright.mode.startswith(("I", "F"))
            grey = stretch_to_grey(np.asarray(upright)) if deep else np.asarray(upright.convert("L"))
    except UnidentifiedImageError as error:
        raise StudyError(f"{file} is not a picture, whatever its name says.") from error
    except (*READ_ERRORS, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise unreadable(file, error) from error
    return Study.from_grey(grey, "picture")


def stretch_to_grey(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Map the lowest value to 0 and the highest to 255."""
    values = np.nan_to_num(values.astype(np.float32))
    return np.rint((values - values.min()) * (255 / (np.ptp(values) or 1))).astype(np.uint8)
