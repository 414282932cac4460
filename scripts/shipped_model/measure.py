"""The figures of docs/model.md that come from the shipped model itself.

python -m scripts.shipped_model.measure DATA [MODEL]
"""

import sys
from collections import defaultdict
from pathlib import Path

from sklearn.metrics import roc_auc_score

from covid_bundle.imaging import Study, load_study
from covid_bundle.imaging.outlining.outliner import stored_outliner
from covid_bundle.inference import Predictor
from scripts.shipped_model import stability
from scripts.shipped_model.sources import CLEAR, COVID
from scripts.shipped_model.studies import public_studies

MARKED_IMAGES = (*range(25, 49), *range(67, 111))  # by COVID-CT-MD's radiologist, counted from the head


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


if __name__ == "__main__":
    data, predictor = Path(sys.argv[1]), Predictor(*sys.argv[2:])
    unseen_chests(predictor, data)
    lesion_slices(predictor, data / "covid_series")
