"""Each statistic equals an outside reference."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn import metrics

from covid_bundle.evaluation.clinical import beside_model, clinical_figures
from covid_bundle.evaluation.columns import group_of
from covid_bundle.evaluation.metrics import Predictions


def predictions_of(truth, scores):
    truth, scores = np.asarray(truth, np.intp), np.asarray(scores, float)
    return Predictions(truth, (scores >= 0.5).astype(np.intp), np.c_[1 - scores, scores], np.arange(len(truth)))


@pytest.fixture(scope="module")
def too_sure():
    random = np.random.default_rng(0)
    log_odds = random.normal(-0.5, 1.5, 400)
    return predictions_of(random.random(400) < expit(log_odds), expit(3 * log_odds + 1))


def values(figures):
    return {name: figure["value"] for name, figure in figures["overall"].items()}


def test_predictive_values_are_those_of_altman_and_bland():
    """Their liver scans: Diagnostic tests 2, BMJ 1994;309:102."""
    scans = predictions_of(
        np.repeat([1, 1, 0, 0], [231, 27, 32, 54]), np.repeat([0.9, 0.1, 0.9, 0.1], [231, 27, 32, 54])
    )
    own, rare = values(clinical_figures(scans, None)), values(clinical_figures(scans, 0.25))
    assert (own["ppv"], own["lr_positive"]) == (pytest.approx(0.88, abs=0.005), pytest.approx(2.4, abs=0.05))
    assert (own["npv"], rare["ppv"], rare["npv"]) == pytest.approx((54 / 81, 0.45, 0.95), abs=0.006)


def test_likelihood_ratios_are_scikit_learns(too_sure):
    ours = values(clinical_figures(too_sure, None))
    theirs = metrics.class_likelihood_ratios(too_sure.truth, too_sure.predicted)
    assert (ours["lr_positive"], ours["lr_negative"]) == pytest.approx(theirs)


def test_calibration_slope_and_intercept_are_statsmodels(too_sure):
    ours, log_odds = clinical_figures(too_sure, None)["overall"], logit(too_sure.probabilities[:, 1])
    slope = sm.Logit(too_sure.truth, sm.add_constant(log_odds)).fit(disp=0)
    in_the_large = sm.GLM(too_sure.truth, np.ones(400), sm.families.Binomial(), offset=log_odds).fit()
    assert ours["calibration_slope"]["value"] == pytest.approx(slope.params[1], abs=1e-4)
    assert ours["calibration_intercept"]["value"] == pytest.approx(in_the_large.params[0], abs=1e-4)
    assert [ours["calibration_slope"][end] for end in ("low", "high")] == pytest.approx(slope.conf_int()[1], abs=0.02)


def test_thresholds_and_net_benefit_follow_from_scikit_learns_counts(too_sure):
    figures, scores = clinical_figures(too_sure, None), too_sure.probabilities[:, 1]
    for row in figures["thresholds"]:
        (tn, fp), (fn, tp) = metrics.confusion_matrix(too_sure.truth, scores >= row["threshold"])
        assert list(row.values())[1:] == pytest.approx([tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn)])
    for row in figures["decision_curve"][::10]:
        (_, fp), (_, tp) = metrics.confusion_matrix(too_sure.truth, scores >= row["threshold"])
        assert row["model"] == pytest.approx((tp - fp * row["threshold"] / (1 - row["threshold"])) / 400)


def test_what_separation_leaves_unbounded_is_not_shown_as_bounded():
    perfect = clinical_figures(predictions_of([0, 0, 0, 1, 1, 1], [0.1, 0.2, 0.3, 0.7, 0.8, 0.9]), None)["overall"]
    assert (perfect["lr_positive"]["value"], perfect["calibration_slope"]["value"]) == (None, None)
    one_false_alarm = clinical_figures(predictions_of([0] * 20 + [1] * 20, [0.1] * 19 + [0.9] * 21), None)["overall"]
    assert (one_false_alarm["lr_positive"]["value"], one_false_alarm["lr_positive"]["high"]) == (
        pytest.approx(20),
        None,
    )


def test_a_column_is_set_beside_the_model_on_the_cases_that_have_it(too_sure):
    grades = np.digitize(too_sure.probabilities[:, 1], [0.1, 0.3, 0.7, 0.9]).astype(float)
    grades[:50] = np.nan
    ours = beside_model(too_sure, grades)
    theirs = [metrics.roc_auc_score(too_sure.truth[50:], own[50:]) for own in (grades, too_sure.probabilities[:, 1])]
    assert (ours["n"], ours["auc"]["value"], ours["model_auc"]["value"]) == pytest.approx((350, *theirs))
    widths = {name: ours[name]["high"] - ours[name]["low"] for name in ("auc", "difference")}
    assert widths["difference"] < widths["auc"] / 2  # as only a paired interval is


def test_ages_fall_in_bands_and_each_sex_has_one_spelling():
    ages = [group_of("age", cell) for cell in ("17", "18", "059Y", "60,5", "80", "60-69", "n/a")]
    assert ages == ["under 18", "18 to 39", "40 to 59", "60 to 79", "80 and over", "60-69", "(none)"]
    assert {group_of("sex", cell) for cell in ("F", "female", "Female")} == {"female"}
