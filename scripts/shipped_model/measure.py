"""The figures of docs/model.md that ``evaluate`` does not give.

python -m scripts.shipped_model.measure DATA [MODEL]
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from covid_bundle.imaging import as_scan
from covid_bundle.inference import Predictor, Result
from covid_bundle.inference.prepared import PreparedStudy
from covid_bundle.phantoms.anatomy import make_phantom
from covid_bundle.reports.explanation import Explanation
from covid_bundle.reports.volumes import heat_percent
from scripts.shipped_model.build_table import VOLUME_SPLITS
from scripts.shipped_model.sources import COVID, read_rows

MARKED_IMAGES = (*range(25, 49), *range(67, 111))  # by COVID-CT-MD's radiologist, counted from the head
PHANTOM_SEEDS = range(1000, 1030)
PHANTOM_SHAPES = ((40, 128, 128), (32, 160, 200), (40, 256, 256), (32, 512, 512))


def predict(predictor: Predictor, path: Path, gap_mm: float) -> Result:
    own, info = predictor.model, predictor.model.info
    predictor.model = replace(own, info=replace(info, preprocessing=replace(info.preprocessing, slice_gap_mm=gap_mm)))
    try:
        return predictor.predict(path)
    finally:
        predictor.model = own


def whole_studies(predictor: Predictor, table: Path) -> None:
    print(
        "| Study | Use | Finding | Result | P(covid) | Slices scored | Every slice | One in 10 mm |\n"
        + "|---" * 8
        + "|"
    )
    for row in read_rows(table):
        gaps = (predictor.model.info.preprocessing.slice_gap_mm, 0, 10)
        results = [predict(predictor, table.parent / row["image"], gap) for gap in gaps]
        usual, *others = (f"{(result.probabilities or {})[COVID]:.3f}" for result in results)
        scored = sum(each.probabilities is not None for each in results[0].slices)
        cells = (row["site"], VOLUME_SPLITS.get(row["site"], "train"), row["finding"], results[0].label, usual, scored)
        print("| " + " | ".join(map(str, (*cells, *others))) + " |")


def lesion_slices(predictor: Predictor, study: Path) -> None:
    slices = predictor.predict(study).slices
    scores = {len(slices) - each.index: each.probabilities[COVID] for each in slices if each.probabilities}
    auc = roc_auc_score([image in MARKED_IMAGES for image in scores], list(scores.values()))
    print(f"Lesion slices: AUC {auc:.3f} over the {len(scores)} that are scored")


def heat_peaks(predictor: Predictor, shape: tuple[int, int, int]) -> None:
    hits = []
    for seed in PHANTOM_SEEDS:
        phantom = make_phantom(seed, lesion_share=0.35, shape=shape)
        prepared = PreparedStudy.of(as_scan(phantom.study), predictor.model)
        volume = heat_percent(Explanation(prepared, prepared.conclude(predictor.network(prepared.images))))
        pairs = zip(volume, phantom.lesions, strict=True)
        hits += [lesions.flat[heat.argmax()] for heat, lesions in pairs if lesions.any()]
    print(f"Heat peaks in a lesion: {sum(hits)} of {len(hits)} slices of {shape} phantoms ({np.mean(hits):.1%})")


if __name__ == "__main__":
    data, predictor = Path(sys.argv[1]), Predictor(*sys.argv[2:])
    whole_studies(predictor, data / "volumes/labels.csv")
    lesion_slices(predictor, data / "covid_series")
    for shape in PHANTOM_SHAPES:
        heat_peaks(predictor, shape)
