"""Write the shipped outliner's cohort table, and the volumes and masks that it names.

    python -m scripts.shipped_model.outliner_table DATA FOLDER --teacher MODEL

The teacher outlines the lungs that have no published mask, and the lesions of the group ``taught``. Each row's
``group`` says what it is, and its ``sampling_weight`` makes that group be drawn in proportion to SHARES.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from covid_bundle.imaging import load_study
from covid_bundle.imaging.outlining.outline import NOT_LUNG, OPACITY
from covid_bundle.imaging.outlining.outliner import Outliner
from covid_bundle.imaging.picture import estimated_hu
from covid_bundle.imaging.study import to_hu
from covid_bundle.inference import load_model
from covid_bundle.output import require_unused, write_csv
from scripts.shipped_model import masked
from scripts.shipped_model.masked import Masked
from scripts.shipped_model.sources import CLEAR, COVID, WHOLE_FIELD_MM, read_rows
from scripts.shipped_model.studies import NO_LUNG, PublicStudy, public_studies

SHARES = {
    "covid_volume": 0.29,
    "covid_slice": 0.16,
    "covid_varied": 0.05,
    "clear_volume": 0.11,
    "clear_varied": 0.07,
    "clear_picture": 0.07,
    "painted_picture": 0.06,
    "taught": 0.08,
    "uneven_diaphragm": 0.03,
    "breathed_out": 0.05,
    "no_lung": 0.06,
    "phantom": 0.05,
}
PHANTOM_SEEDS = range(900_000_000, 900_000_160)  # far from those of the tests and of `covid-bundle phantom`
MIN_TAUGHT_PERCENT = 1.0  # a slice of pneumonia in which the teacher finds less is likely its mistake
COLUMNS = ("image", "lung_mask", "lesion_mask", "patient", "site", "group", "sampling_weight")


@dataclass(frozen=True)
class Row:
    slices: Masked
    group: str
    patient: str
    site: str


def outlined(hu: NDArray[np.int16], spacing_mm: tuple[float, float, float], teacher: Outliner) -> Masked:
    outline = teacher(hu, spacing_mm)
    labels = outline.on_study_grid(outline.labels)
    return Masked(hu, labels != NOT_LUNG, labels == OPACITY, spacing_mm[2])


def study_rows(source: PublicStudy, teacher: Outliner, random: np.random.Generator) -> Iterator[Row]:
    """None for a study with opacities that nobody outlined, which is so left for testing."""
    if source.label not in (CLEAR, NO_LUNG) and not source.lesion_mask:
        return
    study = load_study(source.image)
    real = Masked.without_lung(study.hu, study.spacing[2])
    if source.label == NO_LUNG:
        groups = [("no_lung", real), ("no_lung", masked.varied(real, 40, random))]
    else:
        lungs = (
            load_study(source.lung_mask).hu > 0
            if source.lung_mask
            else outlined(study.hu, study.spacing, teacher).lungs
        )
        lesions = load_study(source.lesion_mask).hu > 0 if source.lesion_mask else real.lesions
        real = replace(real, lungs=lungs | lesions, lesions=lesions, gap_mm=study.spacing[0])
        if source.label == COVID:
            kind, count = ("covid_volume", 40) if len(real.hu) > 1 else ("covid_slice", 3)
            groups = [(kind, real), ("covid_varied", masked.varied(real, count, random))]
        else:
            groups = [("clear_volume", real), ("clear_varied", masked.varied(real, 90, random, lesion_chance=0.4))]
            groups.append(("breathed_out", masked.breathed_out(real, 50, random)))
            if len(beyond := np.flatnonzero(~ndimage.binary_dilation(lungs.any((1, 2))))):
                groups.append(("no_lung", masked.varied(real.pick(beyond), 20, random)))
        if source.covers == "chest":
            groups.append(("uneven_diaphragm", masked.uneven_diaphragm(real, 16, random)))
    for group, slices in groups:
        yield Row(slices, group, source.patient, source.site)


def picture_rows(table: Path, teacher: Outliner, random: np.random.Generator) -> Iterator[Row]:
    patients = defaultdict(list)
    for row in read_rows(table):
        if row["site"] != "radiopaedia":  # they are there as volumes
            grey = np.asarray(Image.open(table.parent / row["image"]).convert("L"))
            patients[row["patient"], row["site"], row["finding"]].append(grey)
    for (patient, site, finding), greys in patients.items():
        hu = to_hu(np.stack([estimated_hu(grey) for grey in greys]))
        mm = WHOLE_FIELD_MM / hu.shape[2]
        each = [outlined(one[None], (5, mm, mm), teacher) for one in hu]
        real = Masked(hu, np.concatenate([s.lungs for s in each]), np.concatenate([s.lesions for s in each]), mm)
        lung_pixels = real.lungs.sum((1, 2))
        if finding == "no_lung":  # which was itself a model's label, so two must agree
            if len(agreed := np.flatnonzero(lung_pixels == 0)):
                yield Row(masked.varied(real.pick(agreed), 2 * len(agreed), random), "no_lung", patient, site)
        elif finding in ("covid", "pneumonia"):
            if len(found := np.flatnonzero(100 * real.lesions.sum((1, 2)) > MIN_TAUGHT_PERCENT * lung_pixels)):
                yield Row(real.pick(found), "taught", patient, site)
        elif lung_pixels.any():
            real = replace(real, lesions=np.zeros_like(real.lesions))
            count = len(hu) if len(hu) > 5 else 5 * len(hu)
            yield Row(real.pick(np.flatnonzero(lung_pixels)), "clear_picture", patient, site)
            yield Row(masked.varied(real, count // 2, random), "clear_picture", patient, site)
            yield Row(masked.varied(real, count, random, lesion_chance=1), "painted_picture", patient, site)
            yield Row(masked.breathed_out(real, 3, random), "breathed_out", patient, site)


def all_rows(data: Path, teacher: Outliner, random: np.random.Generator) -> Iterator[Row]:
    for source in public_studies(data):
        yield from study_rows(source, teacher, random)
    yield from picture_rows(data / "ct_sources/three_class.csv", teacher, random)
    for seed in PHANTOM_SEEDS:
        yield Row(masked.phantom(seed), "phantom", f"phantom_{seed}", "synthetic")
    for number in range(20):
        yield Row(masked.varied(masked.limbs(15, random), 20, random), "no_lung", f"limb_{number}", "synthetic")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--teacher", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    stored = load_model(arguments.teacher).outliner
    assert stored is not None, "the teacher must be a CT model"
    require_unused(arguments.folder)
    (arguments.folder / "volumes").mkdir(parents=True)

    rows: list[dict[str, str]] = []
    sizes = []
    totals: dict[str, float] = defaultdict(float)
    for row in all_rows(arguments.data, Outliner(stored.onnx), np.random.default_rng(arguments.seed)):
        cells = row.slices.write(arguments.folder / "volumes" / f"{len(rows):04}")
        rows.append(cells | {"patient": row.patient, "site": row.site, "group": row.group})
        sizes.append(len(row.slices.hu) ** 0.5)  # as training does where a table has no weights
        totals[row.group] += sizes[-1]
    for cells, size in zip(rows, sizes, strict=True):
        cells["sampling_weight"] = f"{1000 * SHARES[cells['group']] * size / totals[cells['group']]:.4f}"
    write_csv(arguments.folder / "cohort.csv", COLUMNS, rows)


if __name__ == "__main__":
    main()
