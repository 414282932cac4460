"""From a study to the slices that a network sees. Training and every way of predicting go through ``prepare``."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from covid_bundle.errors import SettingError, UnsupportedStudyError
from covid_bundle.imaging.cropping import MARGIN_MM, lung_box, resize
from covid_bundle.imaging.lungs import Lungs, find_lungs, informative_slices
from covid_bundle.imaging.scan import Scan
from covid_bundle.imaging.study import Study
from covid_bundle.imaging.threads import map_in_threads
from covid_bundle.imaging.window import PRESETS, Window

Modality = Literal["ct", "xray"]
MODALITY_NAMES = {"ct": "CT", "xray": "radiographs"}
IMAGE_SIZES = range(32, 1025)
DARKEST_HU = -200  # every CT has something darker; MR, masks and rescaled copies do not


@dataclass(frozen=True)
class Preprocessing:
    """A model's own settings, which are stored with it."""

    modality: Modality = "ct"
    image_size: int = 224
    window_level: float = PRESETS["lung"].level
    window_width: float = PRESETS["lung"].width
    crop_to_lungs: bool = True
    margin_mm: float = MARGIN_MM
    slice_gap_mm: float = 0

    def __post_init__(self) -> None:
        if self.modality not in get_args(Modality):
            raise SettingError(f"The modality must be ct or xray, not {self.modality!r}.")
        if self.image_size not in IMAGE_SIZES:
            raise SettingError(f"The image size must be from 32 to 1024, not {self.image_size!r}.")
        Window(self.window_level, self.window_width)


@dataclass(frozen=True)
class Slices:
    """A study, ready for a network.

    Attributes:
        study: what was read of the source, which may be one in every few of its slices.
        images: (slices, size, size), grey: the ``box`` of each of the study's slices that is ``kept``.
    """

    study: Study
    images: NDArray[np.uint8]
    kept: NDArray[np.bool_]
    box: tuple[slice, slice] = (slice(None), slice(None))
    lungs: Lungs | None = None

    @property
    def informative(self) -> NDArray[np.bool_]:
        """For each slice of the source, whether it lies within the lungs."""
        return self.spread(self.kept)

    @property
    def indices(self) -> NDArray[np.intp]:
        """Which slice of the source each image shows."""
        return self.study.grid.held[self.kept] if self.study.grid else np.flatnonzero(self.kept)

    @property
    def lung_mm(self) -> float | None:
        """The length of lung that the study covers; None for a picture or radiograph."""
        if (grid := self.study.grid) is None:
            return None
        return float(np.ptp(grid.z_mm[self.informative])) + grid.slice_mm if len(self.images) else 0.0

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a value for each slice of the study to one for each of the source."""
        return self.study.grid.spread(values) if self.study.grid else values


def prepare(scan: Scan, settings: Preprocessing, picture_modality: Modality | None = None) -> Slices:
    """Read the best series that shows lung. If none does, the best series comes back with no images.

    Raises:
        StudyError: if the study is broken, or is not what ``settings`` are for.
    """
    best = None
    for study in scan.read(settings.slice_gap_mm):
        _check_modality(scan.source, study, settings.modality, picture_modality)
        slices = _prepare_ct(study, settings) if study.kind == "ct" else _prepare_flat(study, settings)
        if len(slices.images):
            return slices
        best = best or slices
    assert best is not None
    return best


def _check_modality(source: str, study: Study, wanted: Modality, picture_modality: Modality | None) -> None:
    shown = {"ct": "ct", "radiograph": "xray", "picture": picture_modality}[study.kind]
    if shown is None:
        raise UnsupportedStudyError(
            f"{source} is a picture, which does not say what it shows; if it is of the chest, add --modality {wanted}."
        )
    if shown != wanted:
        what = "a CT" if shown == "ct" else "a radiograph"
        raise UnsupportedStudyError(f"{source} is {what}, and the model is for {MODALITY_NAMES[wanted]}.")
    if study.kind == "ct" and study.series_uid is None and study.hu.min() > DARKEST_HU:
        raise UnsupportedStudyError(f"{source} is not a CT in Hounsfield units: its lowest value is {study.hu.min()}.")
    if study.kind != "ct" and not np.ptp(study.hu):
        raise UnsupportedStudyError(f"{source} is blank.")


def _prepare_flat(study: Study, settings: Preprocessing) -> Slices:
    images = np.rint(resize(study.hu[0], settings.image_size)).astype(np.uint8)[None]
    return Slices(study, images, np.ones(1, bool))


def _prepare_ct(study: Study, settings: Preprocessing) -> Slices:
    lungs = find_lungs(study.hu, study.spacing)
    informative = informative_slices(lungs.in_slice)
    kept = np.flatnonzero(informative)
    box = slice(None), slice(None)
    if settings.crop_to_lungs and len(kept):
        box = lung_box(lungs.footprint, study.spacing[1:], settings.margin_mm)
    window = Window(settings.window_level, settings.window_width)
    images = np.empty((len(kept), settings.image_size, settings.image_size), np.uint8)

    def extract(place: int) -> None:
        images[place] = np.rint(resize(window.apply(study.hu[kept[place]][box]), settings.image_size) * 255)

    map_in_threads(extract, range(len(kept)))
    return Slices(study, images, informative, box, lungs)
