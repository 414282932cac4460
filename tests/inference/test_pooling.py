import numpy as np
import pytest

from covid_bundle.classes import Classes
from covid_bundle.inference.decision import Decision
from covid_bundle.inference.pooling import Pooling

HUST = Pooling(Classes.of(["NiCT", "nCT", "pCT"]), 0.5)


def test_a_study_is_the_mean_of_its_most_abnormal_slices():
    covid = np.array([0.1] * 18 + [0.9, 0.7])
    np.testing.assert_allclose(Pooling(Classes.of(["covid", "non_covid"]), 0.1)(np.c_[1 - covid, covid]), [0.2, 0.8])


def test_another_finding_counts_as_abnormal_too():
    pooling = Pooling(Classes.of(["clear", "other_pneumonia", "covid"]), 0.5)
    np.testing.assert_allclose(pooling(np.array([[0.8, 0, 0.2], [0, 0.9, 0.1]])), [0, 0.9, 0.1])


def test_slices_called_nict_are_left_out():
    np.testing.assert_allclose(HUST(np.array([[0.6, 0, 0.4], [0.2, 0.6, 0.2]])), [0, 0.75, 0.25])
    assert HUST(np.array([[0.6, 0, 0.4]])) is None


@pytest.mark.parametrize(
    ("probabilities", "label"), [([0.6, 0.1, 0.3], 2), ([0.3, 0.41, 0.29], 1), ([0.7, 0.1, 0.2], 0)]
)
def test_the_positive_class_wins_from_its_threshold_and_otherwise_the_likeliest_other(probabilities, label):
    assert Decision(threshold=0.3).choose(np.array(probabilities), positive=2) == label
