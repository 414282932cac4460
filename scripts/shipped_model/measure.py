"""The figures of docs/model.md that come from the shipped model itself.

python -m scripts.shipped_model.measure DATA [MODEL]
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from covid_bundle.imaging import Study, as_scan, load_study
from covid_bundle.imaging.outlining.outliner import stored_outliner
from covid_bundle.inference import Predictor
from covid_bundle.inference.prepared import PreparedStudy
from covid_bundle.phantoms.anatomy import make_phantom
from covid_bundle.reports.explanation import Explanation
from covid_bundle.reports.volumes import heat_percent
from scripts.shipped_model import stability
from scripts.shipped_model.sources import CLEAR, COVID
from scripts.shipped_model.studies import public_studies

MARKED_IMAGES = (*range(25, 49), *range(67, 111))  # by COVID-CT-MD's radiologist, counted from the head
PHANTOM_SEEDS = range(1000, 1030)
PHANTOM_SHAPES = ((40, 128, 128), (32, 160, 200), (40, 256, 256), (32, 512, 512))


def unseen_chests(predictor: Predictor, data: Path) -> None:
    """The chests that the outliner never trained on: their results, and how far their opacity moves."""
    outliner, moved = stored_outliner(predictor.model.outliner_onnx), defaultdict(list)
    for source in public_studies(data):
        if source.covers == "chest" and source.label != CLEAR and not source.lesion_mask:
            study = load_study(source.image)
            assert isinstance(study, Study)
            result = predictor.predict(study)
            assert result.lungs and result.probabilities
            print(source.image.name, source.label, "is called", result.label, end=", ")
            print(f"P(covid) {result.probabilities[COVID]:.2f}, opacity {result.lungs.opacity_percent:.1f} %")
            for variant, move in stability.moves(outliner, study.hu, study.spacing).items():
                moved[variant].append(move)
    stability.print_moves(moved)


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
    unseen_chests(predictor, data)
    lesion_slices(predictor, data / "covid_series")
    for shape in PHANTOM_SHAPES:
        heat_peaks(predictor, shape)
