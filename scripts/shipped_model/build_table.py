"""Write the shipped model's cohort table, and the pictures that it names.

    python -m scripts.shipped_model.build_table DATA FOLDER [--pictures N] [--leave-out SITE]... [--teacher MODEL]

Each training picture is a real slice under another crop, blur, noise and window, and often with something painted in.
Validation and test pictures are real slices, cropped and windowed as a volume's would be.
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from covid_bundle.imaging.cropping import resize
from covid_bundle.imaging.window import Window
from covid_bundle.inference import Predictor
from covid_bundle.output import require_unused, write_csv
from covid_bundle.progress import track
from scripts.shipped_model import painting
from scripts.shipped_model.painting import Canvas
from scripts.shipped_model.sources import (
    CLEAR,
    COVID,
    CROPPED_FIELD_MM,
    OTHER,
    VOLUME_FINDINGS,
    Slice,
    picture_slices,
    read_rows,
    volume_slices,
)

SIZE = 160
WINDOW = Window(-600, 1000)  # the recipe's: all that is not lung is white, as it is in the largest source
BLURRED_SITE = "ccccii"  # enlarged from 128 px
LABELLED_BY_PATIENT = "sarscov2"  # many of its COVID-19 slices show no lesion
TESTED_ONLY = "ucsd"  # figures from papers, whose other class mixes clear lungs with pneumonias
SURELY_CLEAR = 0.75
VOLUME_SPLITS = {"ricord": "val", "covid_ct_md": "test"}  # the other sites' volumes are trained on
# What a training picture is: the label of its real slice, what is painted into it, and its share of all.
KINDS = (
    (CLEAR, None, 0.42),
    (CLEAR, COVID, 0.2),
    (CLEAR, OTHER, 0.07),
    (COVID, None, 0.19),
    (OTHER, None, 0.12),
)
LESIONS = {COVID: painting.covid, OTHER: painting.other_pneumonia}
LOOK_ALIKES = (
    (painting.dependent_haze, 0.35),
    (painting.tumour, 0.12),
    (painting.effusion, 0.05),
    (painting.scar, 0.1),
    (painting.dome, 0.04),
)
COLUMNS = ("image", "label", "patient", "site", "split", "painted")


def grey(hu: NDArray[np.floating], window: Window = WINDOW) -> Image.Image:
    return Image.fromarray(np.rint(resize(window.apply(hu), SIZE) * 255).astype(np.uint8))


def uncropped(crop: NDArray[np.floating], real: Slice) -> NDArray[np.float32]:
    whole = real.hu.copy()
    whole[real.box] = np.asarray(Image.fromarray(crop.astype(np.float32)).resize(whole[real.box].shape[::-1]))
    return resize(whole, SIZE)


def vary(real: Slice, lesion: str | None, random: np.random.Generator) -> Image.Image | None:
    """None if the slice has too little lung for the lesion."""
    canvas = Canvas(resize(real.hu[real.box], SIZE), CROPPED_FIELD_MM / SIZE, random)
    blurred = real.site == BLURRED_SITE
    if canvas.paintable:
        fluid = [paint(canvas) for paint, chance in LOOK_ALIKES if canvas.chance(chance)]
        if lesion:
            fluid.append(LESIONS[lesion](canvas))
            if canvas.amount_cm2(fluid[-1]) < painting.MIN_LESION_CM2:
                return None
        for each in fluid:
            canvas.fill(ndimage.gaussian_filter(each, 1.0 if blurred else 0.4))
    elif lesion:
        return None
    if canvas.chance(0.15):
        painting.breathing_blur(canvas)
    hu = uncropped(canvas.hu, real) if canvas.chance(0.1) else canvas.hu  # as a user's picture may be
    if not blurred and canvas.chance(0.4):
        hu = resize(resize(hu, int(random.integers(70, 120))), SIZE)
    elif canvas.chance(0.4):
        hu = hu + canvas.uniform(0, 1.5) * (hu - ndimage.gaussian_filter(hu, 1.2))
    if canvas.chance(0.5):
        hu = hu + canvas.uniform(0, 45) * canvas.noise(canvas.uniform(1.9, 3.2))
    black, white = canvas.uniform(-1200, -1000), canvas.uniform(-200, 0)
    if canvas.chance(0.12):  # a user's picture, in the usual lung window
        black, white = canvas.uniform(-1400, -1100), canvas.uniform(50, 250)
    return grey(hu, Window((black + white) / 2, white - black))


def training_pictures(
    slices: Sequence[Slice], count: int, seed: int
) -> Iterator[tuple[Slice, str | None, Image.Image]]:
    """Small sources, and patients with few slices, are drawn more often than their share."""
    random = np.random.default_rng(seed)
    patients = Counter((each.patient, each.label) for each in slices)
    pools = {}
    for label in (CLEAR, OTHER, COVID):
        pool = [each for each in slices if each.label == label]
        odds = np.array([patients[each.patient, label] ** -0.3 for each in pool])
        for site in {each.site for each in pool}:
            own = np.array([each.site == site for each in pool])
            odds[own] /= np.sqrt(odds[own].sum())
        pools[label] = pool, odds / odds.sum()
    for kind in random.choice(len(KINDS), count, p=[share for *_, share in KINDS]):
        label, lesion, _ = KINDS[kind]
        pool, odds = pools[label]
        picture = None
        while picture is None:
            real = pool[random.choice(len(pool), p=odds)]
            picture = vary(real, lesion, random)
        yield real, lesion, picture


def without_doubtful(slices: Sequence[Slice], teacher: Predictor) -> Iterator[Slice]:
    """Leave out training slices that have their patient's label, but that a model which never saw them finds clear."""
    size, clear = teacher.model.info.preprocessing.image_size, teacher.model.info.classes.index(CLEAR)
    for each in slices:
        if (each.site, each.label, each.split) == (LABELLED_BY_PATIENT, COVID, "train"):
            image = np.rint(resize(WINDOW.apply(each.hu[each.box]), size) * 255).astype(np.uint8)
            if teacher.network(image[None])[0, clear] > SURELY_CLEAR:
                continue
        yield each


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pictures", type=int, default=60_000)
    parser.add_argument("--leave-out", action="append", default=[], help="a site whose training patients validate")
    parser.add_argument("--teacher", type=Path, help=f"a model trained without {LABELLED_BY_PATIENT}")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    data, folder = arguments.data.resolve(), arguments.folder
    require_unused(folder)
    (folder / "pictures").mkdir(parents=True)

    rows: list[dict[str, object]] = []
    slices = [
        *picture_slices(data / "ct_sources/three_class.csv", cropped=False),
        *picture_slices(data / "ct_slices/by_patient.csv", cropped=True),
    ]
    for row in read_rows(data / "volumes/labels.csv"):
        path = data / "volumes" / row["image"]
        if split := VOLUME_SPLITS.get(row["site"]):
            rows.append(row | {"image": path, "label": VOLUME_FINDINGS.get(row["finding"], CLEAR), "split": split})
        else:
            slices += volume_slices(path, row["patient"], row["site"])
    slices = [
        replace(each, split="val") if each.site in arguments.leave_out and each.split == "train" else each
        for each in slices
        if each.site != TESTED_ONLY or each.split == "test"
    ]
    if arguments.teacher:
        slices = list(without_doubtful(slices, Predictor(arguments.teacher)))

    def add(real: Slice, lesion: str | None, picture: Image.Image) -> None:
        name = f"pictures/{len(rows):06}.png"
        picture.save(folder / name, compress_level=1)
        own = {"image": name, "label": lesion or real.label, "painted": lesion or "no"}
        rows.append(own | {"patient": real.patient, "site": real.site, "split": real.split})

    for each in slices:
        if each.split != "train":
            add(each, None, grey(each.hu[each.box]))
    training = [each for each in slices if each.split == "train"]
    pictures = training_pictures(training, arguments.pictures, arguments.seed)
    for drawn in track(pictures, "Painting", "pictures", arguments.pictures):
        add(*drawn)
    write_csv(folder / "cohort.csv", COLUMNS, rows)


if __name__ == "__main__":
    main()
