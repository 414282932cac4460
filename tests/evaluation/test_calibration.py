from pathlib import Path

import numpy as np
import pytest

from covid_bundle.classes import Classes
from covid_bundle.cohort.cache import PreparedCase
from covid_bundle.cohort.table import Case
from covid_bundle.evaluation.calibration import fit_calibration, fit_decisions, fit_threshold
from covid_bundle.evaluation.scoring import score_patients, score_rows
from covid_bundle.inference.decision import softmax
from covid_bundle.inference.pooling import Pooling

POOLING = Pooling(Classes.of(["non_covid", "covid"]), 0.5)


def rows(kind, patients):
    labels = ["non_covid", "covid"] * (len(patients) // 2)
    cases = [
        PreparedCase(Case(Path(), label, patient), Path(), kind, 1, "", "")
        for label, patient in zip(labels, patients, strict=True)
    ]
    return score_rows(cases, np.array([[0.8, 0.2], [0.3, 0.7]] * (len(patients) // 2)), POOLING)


def test_calibration_undoes_a_known_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(0, 1.5, (5000, 3))
    truth = (logits + random.gumbel(size=logits.shape)).argmax(1)
    distorted = softmax(2.5 * logits + [0, 1, -1])
    decision = fit_calibration(distorted, truth, Classes.of(["clear", "other", "covid"]))
    assert np.abs(decision.calibrate(distorted) - softmax(logits)).mean() < 0.015


def test_a_few_separated_studies_do_not_give_certainty():
    _, decision = fit_decisions(rows("ct", [None] * 6), POOLING, "ct")
    assert decision.calibrate(np.array([0.3, 0.7]))[1] == pytest.approx(4 / 5, abs=0.01)  # Laplace's rule for 3 of 3


@pytest.mark.parametrize(("target", "expected"), [(None, 0.55), (1.0, 0.15), (0.75, 0.55), (0.5, 0.7)])
def test_the_threshold_is_the_most_specific_that_reaches_the_target(target, expected):
    scores = np.array([0.1, 0.3, 0.4, 0.5, 0.2, 0.6, 0.8, 0.9])
    assert fit_threshold(scores, np.arange(8) >= 4, target) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("kind", "patients", "calibrated"),
    [("picture", list("abcdef"), True), ("picture", [None] * 6, False), ("picture", list("ababab"), False)],
)
def test_only_enough_studies_or_patients_calibrate(kind, patients, calibrated):
    for_images, for_studies = fit_decisions(rows(kind, patients), POOLING, "ct")
    assert not for_images.calibrated
    assert (for_studies is not None) == calibrated


def test_a_patient_with_one_positive_slice_is_positive():
    (patient,) = score_patients(rows("picture", ["007", "7"]), POOLING)
    assert (patient.truth, patient.probabilities.tolist()) == (1, [0.3, 0.7])
