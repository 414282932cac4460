"""What a reader submits: a class, outlines, or both."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK
from numpy.typing import NDArray

from covid_bundle.classes import NORMAL_NAMES, Classes, label_key
from covid_bundle.cohort.masks import GRID_TOLERANCE_VOXELS, Mask
from covid_bundle.cohort.table import LESION_COLUMN, LUNG_COLUMN
from covid_bundle.errors import CohortError, SettingError
from covid_bundle.imaging import Study
from covid_bundle.imaging.even_grid import EvenGrid
from covid_bundle.imaging.outlining.lungs import LEFT_LUNG, MASK_LABELS, RIGHT_LUNG
from covid_bundle.imaging.volume import VOLUME_SUFFIXES, itk_voxels
from covid_bundle.integrations.label.viewer_files import from_ohif

TEXT_SUFFIXES = (".json", ".txt")
WHOLE_LUNGS = "lungs"
LESION_SEGMENTS = ("ground_glass", "consolidation")


@dataclass(frozen=True)
class Segment:
    """One that is not empty. ``on`` gives it as a mask of a study."""

    name: str
    on: Callable[[Study], Mask]


@dataclass(frozen=True)
class Submission:
    label: str | None
    outlines: list[Segment]

    @classmethod
    def read(cls, file: Path, info: Mapping[str, Any], classes: Classes) -> "Submission":
        """The class comes from the request's parameters, a JSON or text file, or a class's segment that is marked."""
        segments = list(_segments(file, info.get("label_info") or ()))
        stated = [info.get("label") or _text_of(file), *(segment.name for segment in segments)]
        found = {name for text in stated if text and (name := _class_meant(str(text), classes))}
        outlines = [segment for segment in segments if segment.name in (*MASK_LABELS, WHOLE_LUNGS)]
        if len(found) > 1 or not (found or (outlines and not stated[0])):
            raise SettingError(
                f'A label must have outlines or name one class, as in {{"label": "{classes.positive}"}}, or by a mark '
                f"in its segment: {', '.join(classes.names)}."
            )
        return cls(found.pop() if found else None, outlines)

    def masks(self, study: Study) -> dict[str, Mask]:
        """Lesions are known, if only to be absent, once our outlines have been checked; lungs once any are marked."""
        marked = {segment.name: segment.on(study) for segment in self.outlines}
        lesions = reduce(
            np.logical_or, (marked[name] for name in LESION_SEGMENTS if name in marked), np.zeros(study.hu.shape, bool)
        )
        masks = {}
        if marked.keys() - LESION_SEGMENTS:
            masks[LUNG_COLUMN] = reduce(np.logical_or, marked.values())
        if marked.keys() & MASK_LABELS:
            masks[LESION_COLUMN] = lesions
        return masks


def _text_of(file: Path) -> str | None:
    if file.suffix not in TEXT_SUFFIXES:
        return None
    content = file.read_text(encoding="utf-8-sig", errors="replace").strip()
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(content)["label"])
    return content


def _class_meant(text: str, classes: Classes) -> str | None:
    with suppress(CohortError):
        name = classes.meant_by(text)
        # "Not COVID-19" does not say that the lungs are clear.
        is_vague = NORMAL_NAMES.fullmatch(label_key(text)) and label_key(text) != label_key(name)
        return classes.positive_or_not().names[0] if is_vague and len(classes) > 2 else name
    return None


def _segments(file: Path, listed: Any) -> Iterator[Segment]:
    if file.suffix == ".bin":
        yield from _ohif_segments(file, listed)
    elif file.name.endswith(VOLUME_SUFFIXES):
        yield from _volume_segments(file, listed)


def _ohif_segments(file: Path, listed: Any) -> Iterator[Segment]:
    values = np.fromfile(file, np.uint8)
    for each in listed:
        if (mask := values == each.get("idx")).any():
            yield Segment(each.get("name"), partial(from_ohif, mask))


def _volume_segments(file: Path, listed: Any) -> Iterator[Segment]:
    try:
        image = SimpleITK.ReadImage(file)
    except RuntimeError as error:
        raise SettingError("The label is no whole NIfTI or NRRD volume.") from error
    layer_count = image.GetNumberOfComponentsPerPixel()
    images = (
        [SimpleITK.VectorIndexSelectionCast(image, index) for index in range(layer_count)]
        if layer_count > 1
        else [image]
    )
    layers = [Study.of(*itk_voxels(each)) for each in images]
    for name, layer, value in _named_values(image, listed, layers[0].hu):
        if (mask := layers[layer].hu == value).any():
            yield Segment(name, partial(_placed, mask, layers[layer].affine))


def _named_values(image: Any, listed: Any, values: NDArray[Any]) -> list[tuple[str, int, int]]:
    """Each segment's name, layer and value."""
    keys = [key.removesuffix("_Name") for key in image.GetMetaDataKeys() if re.fullmatch(r"Segment\d+_Name", key)]
    if keys:  # a .seg.nrrd
        fields = [[image.GetMetaData(f"{key}_{field}") for field in ("Name", "Layer", "LabelValue")] for key in keys]
        return [(name, int(layer), int(value)) for name, layer, value in fields]
    if listed:  # Slicer numbers what it exports from 1, while its idx also counts the segments that it skips
        return [(each.get("name"), 0, value) for value, each in enumerate(listed, 1)]
    is_our_mask = (values == RIGHT_LUNG).any() and (values == LEFT_LUNG).any()
    return [(name, 0, value) for name, value in MASK_LABELS.items()] if is_our_mask else []


def _placed(mask: Mask, affine: NDArray[np.float64], study: Study) -> Mask:
    """It lies on the grid that the viewer was given, or on a box of it."""
    even = EvenGrid.of(study.grid)
    whole = np.zeros(even.shape(*study.hu.shape[1:]), bool)
    to_even = np.linalg.solve(even.affine, affine)[:3]
    start = np.rint(to_even[:, 3]).astype(int)
    stop = start + mask.shape
    drift = np.abs(to_even[:, :3] - np.eye(3)) @ mask.shape + np.abs(to_even[:, 3] - start)
    if drift.max() > GRID_TOLERANCE_VOXELS or (start < 0).any() or (stop > whole.shape).any():
        raise SettingError("The label does not lie on the grid of that study.")
    whole[tuple(map(slice, start, stop))] = mask
    return even.take_back(whole)
