"""Whether a picture shows what it is said to: a CT slice with lung, or a frontal chest radiograph."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from covid_bundle.errors import NoLungError, StudyError, UnsupportedStudyError
from covid_bundle.imaging.cropping import resize
from covid_bundle.imaging.outlining.outliner import stored_outliner
from covid_bundle.imaging.picture import FIELD_MM, estimated_hu
from covid_bundle.imaging.study import to_hu
from covid_bundle.locations import PICTURE_CHECK
from covid_bundle.runtime import stored_network
from covid_bundle.settings import Modality

Shown = Literal["chest", "no_lung", "something_else"]

SIZE = 128
MODALITIES: tuple[Modality, ...] = ("ct", "xray")  # in the order of the network's outputs
EXPECTED = {"ct": "an axial CT slice", "xray": "an upright frontal chest radiograph"}
SLICE_MM = 5


def thumbnail(grey: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.rint(resize(grey, SIZE)).astype(np.uint8)


def looks_like(modality: Modality, pictures: Sequence[NDArray[np.uint8]]) -> NDArray[np.bool_]:
    unlikeness = stored_network(PICTURE_CHECK)(np.stack([thumbnail(grey) for grey in pictures]))
    return unlikeness[:, MODALITIES.index(modality)] <= 1


def what_is_shown(grey: NDArray[np.uint8], modality: Modality, outliner: Path | None) -> Shown:
    if not looks_like(modality, [grey])[0]:
        return "something_else"
    if modality == "xray":
        return "chest"
    pixel_mm = FIELD_MM / max(grey.shape)
    outline = stored_outliner(outliner)(to_hu(estimated_hu(grey))[None], (SLICE_MM, pixel_mm, pixel_mm))
    return "chest" if outline.in_slice.any() else "no_lung"


def refusal(source: object, shown: Shown, modality: Modality) -> StudyError:
    """Why a picture that shows no chest gets no score."""
    if shown == "something_else":
        return UnsupportedStudyError(source, f"does not look like {EXPECTED[modality]}")
    return NoLungError.of(source)
