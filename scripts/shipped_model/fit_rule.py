"""The shipped rule for a study, fitted on whole chests whose outlines come from runs that never saw them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_expit

from covid_bundle.formats import BUNDLE_IN_RUN, OUTLINER_ONNX
from covid_bundle.imaging import CtSlices, Study, as_scan, prepare
from covid_bundle.imaging.outlining.pattern import OpacityPattern
from covid_bundle.inference import Predictor
from covid_bundle.inference.study_rule import StudyRule, features
from scripts.shipped_model.sources import CLEAR, COVID, OTHER
from scripts.shipped_model.studies import PublicStudy, held_out_patients

CLASS_MIX = {CLEAR: 0.4, OTHER: 0.2, COVID: 0.4}
TESTED_ONLY = "covid_series"  # the tests and benchmarks use it
# Each weight's mean and deviation before the data. A few dozen studies cannot be left to find even the signs.
Priors = Mapping[str, tuple[float, float]]
PNEUMONIA_PRIORS: Priors = {
    "constant": (0, 2),
    "log_opacity": (1.5, 0.4),
    "shallow_breath": (-1.5, 0.7),
    "looks_abnormal": (0.4, 0.3),
}
COVID_PRIORS: Priors = {
    "constant": (0, 2),
    "log_opacity": (0.3, 0.2),
    "both_sides": (0.5, 0.4),
    "dense": (-0.5, 0.4),
    "looks_abnormal": (0.3, 0.25),
    "looks_like_covid": (0.5, 0.25),
}


@dataclass(frozen=True)
class Example:
    source: PublicStudy
    features: Mapping[str, float]


def unseen_outliners(studies: list[PublicStudy], folder: Path, runs: Sequence[str]) -> dict[str, Path]:
    """For each patient, the ONNX file of the one of ``runs`` that left them out."""
    held_out = held_out_patients(studies)
    return {patient: folder / run / BUNDLE_IN_RUN / OUTLINER_ONNX for run in runs for patient in held_out[run]}


def study_features(study: Path | Study, predictor: Predictor, outliner: Path) -> dict[str, float] | None:
    """As ``predict`` makes them, but with that outliner. None if it finds no lung."""
    slices = prepare(as_scan(study), predictor.model.info.preprocessing, outliner=outliner)
    if not isinstance(slices, CtSlices) or not slices.kept.any():
        return None
    return features(OpacityPattern.of(slices.lungs.outline, slices.kept), predictor.network(slices.images))


def whole_chests(studies: list[PublicStudy], predictor: Predictor, outliners: Mapping[str, Path]) -> list[Example]:
    examples = []
    for source in studies:
        if source.covers == "chest":
            found = study_features(source.image, predictor, outliners[source.patient])
            assert found is not None, f"no lung was found in {source.image}"
            examples.append(Example(source, found))
    return examples


def fit_rule(examples: Sequence[Example]) -> StudyRule:
    """The likeliest weights under the priors, with the studies weighted to CLASS_MIX."""
    examples = [each for each in examples if each.source.image.name != TESTED_ONLY]
    labels = np.array([each.source.label for each in examples])
    counts = Counter(labels.tolist())
    weights = np.array([CLASS_MIX[label] * len(labels) / counts[label] for label in labels])
    return StudyRule(
        pneumonia=_logistic(examples, labels != CLEAR, weights, PNEUMONIA_PRIORS),
        covid=_logistic(examples, labels == COVID, weights * (labels != CLEAR), COVID_PRIORS),
        class_mix=CLASS_MIX,
    )


def rule_without(patient: str, examples: Sequence[Example]) -> StudyRule:
    return fit_rule([each for each in examples if each.source.patient != patient])


def _logistic(
    examples: Sequence[Example], truth: NDArray[np.bool_], weights: NDArray[np.float64], priors: Priors
) -> dict[str, float]:
    """scikit-learn's can shrink only towards zero."""
    values = np.array([[each.features[name] for name in priors] for each in examples])
    means, deviations = np.array(list(priors.values())).T

    def cost(coefficients: NDArray[np.float64]) -> float:
        misfit = -weights @ log_expit(np.where(truth, 1, -1) * (values @ coefficients))
        return float(misfit + np.sum(((coefficients - means) / deviations) ** 2) / 2)

    return dict(zip(priors, minimize(cost, means).x.round(3).tolist(), strict=True))
