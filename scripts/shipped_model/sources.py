"""The public data as slices of one kind: in Hounsfield units, with the box that a volume would be cropped to."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from covid_bundle.imaging import load_study
from covid_bundle.imaging.cropping import lung_box
from covid_bundle.imaging.picture import AIR_HU, estimated_hu
from covid_bundle.imaging.thresholds import find_aerated_lung

CLEAR, OTHER, COVID = "clear", "other_pneumonia", "covid"
FINDINGS = {
    "covid": COVID,
    "pneumonia": OTHER,
    "normal": CLEAR,
    "noncovid": CLEAR,
    "non_covid": CLEAR,
    "covid_patient_clear_slice": CLEAR,
}
VOLUME_FINDINGS = {"COVID-19 pneumonia": COVID, "community-acquired pneumonia": OTHER}
WHOLE_FIELD_MM, CROPPED_FIELD_MM = 370, 300  # pictures do not say; these are usual
LUNG_HU = -930  # what the dark part stands for in a crop, which has little air
Box = tuple[slice, slice]


@dataclass(frozen=True)
class Slice:
    hu: NDArray[np.float32]
    box: Box
    label: str
    patient: str
    site: str
    split: str


def read_rows(table: Path) -> list[dict[str, str]]:
    with table.open(newline="") as file:
        return list(csv.DictReader(file))


def picture_slices(table: Path, *, cropped: bool) -> Iterator[Slice]:
    """The slices of a table of pictures. Those that are not ``cropped`` already get their patient's lung box."""
    patients = defaultdict(list)
    for row in read_rows(table):
        if row.get("finding", row["label"]) in FINDINGS:
            patients[row["patient"]].append(row)
    for patient, rows in patients.items():
        greys = (np.asarray(Image.open(table.parent / row["image"]).convert("L")) for row in rows)
        images = [estimated_hu(grey, LUNG_HU if cropped else AIR_HU) for grey in greys]
        box = (slice(None), slice(None)) if cropped else _patient_box(images)
        for row, hu in zip(rows, images, strict=True):
            yield Slice(hu, box, FINDINGS[row.get("finding", row["label"])], patient, row["site"], row["split"])


def volume_slices(path: Path, patient: str, site: str) -> Iterator[Slice]:
    """The slices with lung of a volume without pneumonia, for training."""
    study = load_study(path)
    lungs = find_aerated_lung(study.hu, study.spacing)
    box = lung_box(lungs.footprint, study.spacing[1:])
    for hu in study.hu[lungs.in_slice]:
        yield Slice(hu.astype(np.float32), box, CLEAR, patient, site, "train")


def _patient_box(images: list[NDArray[np.float32]]) -> Box:
    """Around the lungs, but no smaller than is usual within the body: a few slices seldom show their full extent."""
    stack = np.stack(images)
    mm = WHOLE_FIELD_MM / stack.shape[2]
    regions, _ = ndimage.label(ndimage.binary_opening((stack > -300).mean(0) > 0.3, iterations=3))
    rows, columns = ndimage.find_objects(regions)[np.bincount(regions.ravel())[1:].argmax()]
    footprint = find_aerated_lung(stack, (10, mm, mm)).footprint
    depth, width = rows.stop - rows.start, columns.stop - columns.start
    footprint[
        rows.start + round(0.2 * depth) : rows.stop - round(0.16 * depth),
        columns.start + round(0.19 * width) : columns.stop - round(0.19 * width),
    ] = True
    return lung_box(footprint, (mm, mm))
