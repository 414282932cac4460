import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from covid_bundle.classes import Classes
from covid_bundle.evaluation.comparison import paired_differences
from covid_bundle.evaluation.metrics import Predictions, measure
from covid_bundle.evaluation.summary import summarize

CLASSES = Classes.of(["non_covid", "covid"])


def binary(truth, scores, patients=None):
    scores = np.asarray(scores, float)
    patients = np.arange(len(scores)) if patients is None else patients
    return Predictions(np.asarray(truth), (scores >= 0.5).astype(int), np.c_[1 - scores, scores], patients)


def test_a_case_worked_out_by_hand():
    # 3 true positives, 1 false negative, 2 false positives and 4 true negatives.
    summary = summarize(
        binary([1] * 4 + [0] * 6, [0.95, 0.85, 0.65, 0.35, 0.65, 0.55, 0.25, 0.15, 0.15, 0.05]), CLASSES
    )
    assert summary["confusion"] == [[4, 2], [1, 3]]
    assert {name: figure["value"] for name, figure in summary["overall"].items()} == pytest.approx(
        {
            "accuracy": 7 / 10,
            "sensitivity": 3 / 4,
            "specificity": 4 / 6,
            "precision": 3 / 5,
            "recall": 3 / 4,
            "f1": 6 / 9,
            "auc": (6 + 6 + 5.5 + 4) / 24,
            "kappa": (0.7 - 0.5) / (1 - 0.5),
            "brier": (2 * 0.0025 + 3 * 0.0225 + 0.1225 + 2 * 0.4225 + 0.3025 + 0.0625) / 10,
            "calibration_error": (2 * 0.05 + 3 * 0.15 + 0.25 + abs(3 * 0.65 - 1) + 0.55) / 10,
        }
    )


@given(seed=st.integers(0, 9999), classes=st.integers(3, 5))
def test_weighted_metrics_equal_scikit_learns_on_repeated_cases(seed, classes):
    random = np.random.default_rng(seed)
    truth = np.r_[np.arange(classes), random.integers(classes, size=40)]
    votes = random.integers(1, 4, (len(truth), classes))  # many ties
    probabilities, counts = votes / votes.sum(1, keepdims=True), random.integers(1, 4, len(truth))
    measured = measure(Predictions(truth, votes.argmax(1), probabilities, truth), counts[None].astype(float))
    truth, probabilities = truth.repeat(counts), probabilities.repeat(counts, 0)
    given = probabilities.argmax(1)
    precision, recall, f1, _ = reference.precision_recall_fscore_support(truth, given, average="macro", zero_division=0)
    expected = {
        "macro/precision": precision,
        "macro/recall": recall,
        "macro/f1": f1,
        "macro/auc": reference.roc_auc_score(truth, probabilities, multi_class="ovr"),
        "kappa": reference.cohen_kappa_score(truth, given),
    }
    assert {name: measured[name][0] for name in expected} == pytest.approx(expected)


def test_intervals_cover_the_truth_although_a_patients_images_are_alike():
    random, covered = np.random.default_rng(0), []
    true = {"accuracy": 0.7602, "auc": 0.8413}  # Φ(1/√2) and Φ(1), for unit normals √2 apart
    for _ in range(300):
        truth, patients = np.arange(80).repeat(5) % 2, np.arange(80).repeat(5)
        score = (truth - 0.5) * 2**0.5 + random.normal(0, 0.9, 80)[patients] + random.normal(0, 0.19**0.5, 400)
        overall = summarize(binary(truth, 1 / (1 + np.exp(-score)), patients), CLASSES, resamples=200)["overall"]
        covered.append([overall[name]["low"] <= value <= overall[name]["high"] for name, value in true.items()])
    np.testing.assert_allclose(np.mean(covered, 0), 0.95, atol=0.04)


def test_a_perfect_score_on_few_patients_is_not_shown_as_certain():
    summary = summarize(binary([1] * 5 + [0] * 9, [0.9] * 5 + [0.1] * 9), CLASSES)
    for figure in (summary["overall"]["sensitivity"], summary["overall"]["auc"], summary["macro"]["auc"]):
        assert figure == pytest.approx({"value": 1, "low": 0.4782, "high": 1}, abs=1e-4)  # Clopper-Pearson, 5 of 5


def test_one_patients_many_images_are_not_shown_as_certain():
    half_found = binary([1] * 20, [0.9] * 10 + [0.1] * 10, np.zeros(20, int))
    sensitivity = summarize(half_found, CLASSES)["overall"]["sensitivity"]
    assert sensitivity == pytest.approx({"value": 0.5, "low": 0, "high": 1}, abs=1e-3)


def test_what_is_undefined_is_none():
    overall = summarize(binary([0, 0, 0], [0.1, 0.2, 0.7]), CLASSES)["overall"]
    assert overall["auc"]["value"] is overall["sensitivity"]["value"] is None
    assert overall["specificity"]["value"] == pytest.approx(2 / 3)


def test_pairing_finds_a_small_steady_gain_that_separate_intervals_miss():
    truth = np.arange(200) % 2
    worse, better = (binary(truth, np.where(np.arange(200) < wrong, 1 - truth, truth)) for wrong in (60, 50))
    (difference,) = paired_differences({"worse": worse, "better": better}, CLASSES)
    assert difference["accuracy"]["value"] == pytest.approx(0.05)
    assert difference["accuracy"]["low"] > 0
    assert summarize(better, CLASSES)["overall"]["accuracy"]["low"] < 0.7
