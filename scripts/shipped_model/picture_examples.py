"""Grey pictures that the picture check learns to accept, and to refuse."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_images

from covid_bundle.imaging import load_study
from covid_bundle.imaging.picture import stretch_to_grey
from covid_bundle.imaging.window import PRESETS
from covid_bundle.phantoms.anatomy import make_phantom
from scripts.shipped_model.sources import read_rows
from scripts.shipped_model.studies import public_studies

TABLES = {
    "ct": ("ct_slices/by_patient.csv", "ct_sources/three_class.csv"),
    "xray": ("xray/adults_all.csv", "xray/paper_like.csv"),
}
PHOTOGRAPH_CROPS = 1200
PROJECTION_DRAWS = 5


def real(data: Path, modality: str, split: str, is_wanted: Callable[[str], bool] = bool) -> Iterator[Image.Image]:
    for table in (data / name for name in TABLES[modality]):
        rows = (row for row in read_rows(table) if row["split"] == split and is_wanted(row["label"]))
        yield from (Image.open(table.parent / row["image"]).convert("L") for row in rows)


def phantom_slices() -> Iterator[Image.Image]:
    for seed in range(6):
        for hu in make_phantom(seed, lesion_share=0.3).study.hu:
            yield Image.fromarray((PRESETS["lung"].apply(hu) * 255).astype(np.uint8))


def projections(data: Path, *, right: bool) -> Iterator[Image.Image]:
    """Of the volumes, as radiographs: chests from the front if ``right``; else from the side, and other regions."""
    for study in public_studies(data):
        axes = {"chest": [1] if right else [2], "none": [] if right else [1, 2]}.get(study.covers, [])
        for axis in axes:
            projection = Image.fromarray(stretch_to_grey(load_study(study.image).hu[::-1].mean(axis)))
            projection = projection.resize((224, 224), Image.Resampling.BICUBIC)
            yield from [projection, ImageOps.mirror(projection)] * PROJECTION_DRAWS


def photographs(random: np.random.Generator) -> Iterator[Image.Image]:
    """Parts of the two that come with scikit-learn."""
    return parts_of(
        [Image.fromarray(each).convert("L") for each in load_sample_images().images], PHOTOGRAPH_CROPS, random
    )


def parts_of(sources: list[Image.Image], count: int, random: np.random.Generator) -> Iterator[Image.Image]:
    for number in range(count):
        source, side = sources[number % len(sources)], int(random.integers(50, 400))
        left, top = (int(random.integers(length - side)) for length in source.size)
        part = source.crop((left, top, left + side, top + side)).resize((224, 224)).rotate(90 * (number // 2))
        yield ImageOps.invert(part) if random.random() < 0.5 else part


def misshown(radiographs: Iterable[Image.Image], random: np.random.Generator) -> Iterator[Image.Image]:
    """Each turned, inverted, or cut to a part."""
    for picture in radiographs:
        width, height = picture.size
        way = int(random.integers(8))
        if way < 3:
            yield picture.rotate(90 * (way + 1))
        elif way == 3:
            yield ImageOps.invert(picture)
        else:
            part_width, part_height = random.permutation([random.uniform(0.2, 0.55), min(1, random.uniform(0.4, 1.4))])
            left, top = random.uniform(0, 1 - part_width) * width, random.uniform(0, 1 - part_height) * height
            yield picture.resize(picture.size, box=(left, top, left + part_width * width, top + part_height * height))


def varied(picture: Image.Image, random: np.random.Generator) -> Image.Image:
    """As it is, or under another window, tilt, crop and border."""
    if random.random() < 0.4:
        return picture
    black, white, gamma = random.uniform(-40, 40), random.uniform(215, 275), np.exp(random.uniform(-0.4, 0.4))
    levels = np.clip((np.arange(256) - black) / (white - black), 0, 1) ** gamma
    picture = picture.point(np.rint(255 * levels).astype(int).tolist())
    picture = picture.rotate(random.uniform(-6, 6), Image.Resampling.BILINEAR)
    margins = tuple(np.rint(random.uniform(0, 0.08, 4) * min(picture.size)).astype(int).tolist())
    return ImageOps.crop(picture, margins) if random.random() < 0.5 else ImageOps.expand(picture, margins)
