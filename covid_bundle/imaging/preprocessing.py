"""From a study to the slices that a network sees. Training and every way of predicting go through ``prepare``."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from covid_bundle.errors import UnsupportedStudyError
from covid_bundle.imaging.cropping import informative_slices, lung_box, resample_depth, resize
from covid_bundle.imaging.outlining.lungs import Lungs
from covid_bundle.imaging.outlining.outline import NOT_LUNG, Outline
from covid_bundle.imaging.outlining.outliner import stored_outliner
from covid_bundle.imaging.picture import Picture
from covid_bundle.imaging.picture_check import Shown, what_is_shown
from covid_bundle.imaging.plausibility import check_orientation, check_units
from covid_bundle.imaging.scan import Scan
from covid_bundle.imaging.study import Study
from covid_bundle.imaging.window import Window
from covid_bundle.settings import Modality, Preprocessing
from covid_bundle.threads import map_in_threads

if TYPE_CHECKING:
    from covid_bundle.imaging.thresholds import AeratedLung

Kind = Literal["ct", "radiograph", "picture"]
MODALITY_NAMES = {"ct": "CT", "xray": "radiographs"}
MORE_LUNG = 1.15  # two kernels of one breath differ by less, and a breath in from a breath out by more


@dataclass(frozen=True)
class CtSlices:
    """A CT, ready for a network.

    Attributes:
        study: what was read of the source, which may be one in every few of its slices.
        images: (slices, size, size), grey: the ``box`` of each of the study's slices that is ``kept``. For a 3D
            network they are stretched to one (1, depth, size, size).
    """

    study: Study
    images: NDArray[np.uint8]
    kept: NDArray[np.bool_]
    box: tuple[slice, slice]
    lungs: Lungs

    @property
    def one_image_a_slice(self) -> bool:
        return self.images.ndim == 3

    @property
    def is_whole(self) -> bool:
        return bool(self.kept.any()) and self.lungs.coverage == "whole"

    @property
    def informative(self) -> NDArray[np.bool_]:
        """For each slice of the source, whether it lies within the lungs."""
        return self.study.grid.spread(self.kept)

    @property
    def indices(self) -> NDArray[np.intp]:
        """Where in the source each kept slice is."""
        return self.study.grid.sampled[self.kept]

    @property
    def lung_mm(self) -> float:
        """The length of lung that the study covers."""
        grid = self.study.grid
        return float(np.ptp(grid.z_mm[self.informative])) + grid.slice_mm if self.kept.any() else 0.0

    def lung_in_image(self, image: int) -> NDArray[np.bool_]:
        """(size, size): where one of the images shows lung."""
        outline = self.lungs.outline
        (lung,) = outline.on_study_grid(outline.labels[np.flatnonzero(self.kept)[[image]]] != NOT_LUNG)
        return resize(lung[self.box], self.images.shape[-1]) > 0.5


@dataclass(frozen=True)
class PictureSlices:
    """A picture or radiograph, ready for a network: ``images`` is (1, size, size), grey."""

    study: Picture
    images: NDArray[np.uint8]
    shown: Shown


Slices = CtSlices | PictureSlices


def prepare(
    scan: Scan, settings: Preprocessing, picture_modality: Modality | None = None, outliner: Path | None = None
) -> Slices:
    """Read the best series that covers the lungs, or else most of them. If none has lung, one comes without images.

    Args:
        picture_modality: what a picture shows.
        outliner: the ONNX file of the network that finds the lungs; by default the shipped model's.

    Raises:
        StudyError: if the study is broken, or is not what ``settings`` are for.
    """
    best, refusal = None, None
    for number, study in enumerate(scan.read(settings.slice_gap_mm)):
        _check_modality(scan.source, study, settings.modality, picture_modality)
        if isinstance(study, Picture):
            return _prepare_picture(scan.source, study, settings, outliner)
        try:
            slices = _prepare_ct(scan.source, study, settings, outliner)
        except UnsupportedStudyError as error:  # a map of something else may lie beside the CT
            refusal = refusal or error
            continue
        if best is None or _shows_more_lung(slices, best):
            best = slices
        if best.is_whole and number >= scan.rivals:
            break
    if refusal and not (best and best.kept.any()):
        raise refusal
    assert best is not None
    return best


def _shows_more_lung(one: CtSlices, other: CtSlices) -> bool:
    if one.is_whole != other.is_whole:
        return one.is_whole
    return one.lungs.volume_ml > MORE_LUNG * other.lungs.volume_ml


def _check_modality(source: str, study: Study | Picture, wanted: Modality, picture_modality: Modality | None) -> None:
    shown = {"ct": "ct", "radiograph": "xray", "picture": picture_modality}[study.kind]
    if shown is None:
        raise UnsupportedStudyError(
            source, f"is a picture, which does not say what it shows; if it is of the chest, add --modality {wanted}"
        )
    if shown != wanted:
        what = "a CT" if shown == "ct" else "a radiograph"
        raise UnsupportedStudyError(source, f"is {what}, and the model is for {MODALITY_NAMES[wanted]}")


def _prepare_picture(source: str, picture: Picture, settings: Preprocessing, outliner: Path | None) -> PictureSlices:
    if settings.volume_depth:
        raise UnsupportedStudyError(source, "is a picture, and the model's network is for volumes")
    if not np.ptp(picture.grey):
        raise UnsupportedStudyError(source, "is blank")
    image = np.rint(resize(picture.grey, settings.image_size)).astype(np.uint8)
    return PictureSlices(picture, image[None], what_is_shown(picture.grey, settings.modality, outliner))


def _prepare_ct(source: str, study: Study, settings: Preprocessing, outliner: Path | None) -> CtSlices:
    check_units(source, study)
    lungs = Lungs(study, stored_outliner(outliner)(study.hu, study.spacing))
    check_orientation(source, lungs)
    cut_by = _cut_by(lungs, settings)
    informative = informative_slices(cut_by.in_slice)
    kept = np.flatnonzero(informative)
    box = slice(None), slice(None)
    if settings.crop_to_lungs and len(kept):
        box = lung_box(cut_by.footprint, study.spacing[1:], settings.margin_mm)
    window = Window(settings.window_level, settings.window_width)
    images = np.empty((len(kept), settings.image_size, settings.image_size), np.uint8)

    def extract(place: int) -> None:
        images[place] = np.rint(resize(window.apply(study.hu[kept[place]][box]), settings.image_size) * 255)

    map_in_threads(extract, range(len(kept)))
    if settings.volume_depth and len(kept):
        return CtSlices(study, resample_depth(images, settings.volume_depth)[None], informative, box, lungs)
    return CtSlices(study, images, informative, box, lungs)


def _cut_by(lungs: Lungs, settings: Preprocessing) -> "Outline | AeratedLung":
    """The outline alone says whether there is lung. But a model must get its slices cut as they were in training."""
    if settings.cut_by == "thresholds" and lungs.outline.in_slice.any():
        from covid_bundle.imaging.thresholds import find_aerated_lung  # it needs SciPy, which is slow to import

        aerated = find_aerated_lung(lungs.study.hu, lungs.study.spacing)
        if aerated.in_slice.any():
            return aerated
    return lungs.outline
