import pytest

from covid_bundle.classes import Classes
from covid_bundle.errors import CohortError, SettingError


@pytest.mark.parametrize(
    ("labels", "positive", "normal"),
    [
        (["covid", "non_covid"], "covid", "non_covid"),
        (["COVID-19", "Non-COVID"], "COVID-19", "Non-COVID"),
        (["covid+", "covid-"], "covid+", "covid-"),
        (["0", "1"], "1", "0"),
        (["detected", "not detected"], "detected", "not detected"),
        (["pneumonia", "normal"], "pneumonia", "normal"),
        (["NiCT", "nCT", "pCT"], "pCT", "nCT"),
        (["covid", "bacterial", "viral"], "covid", None),
    ],
)
def test_each_classs_part_is_told_from_its_name(labels, positive, normal):
    classes = Classes.of(labels)
    assert (classes.positive, classes.names[-1], classes.normal) == (positive, positive, normal)


def test_the_user_names_a_positive_class_that_is_not_obvious():
    with pytest.raises(SettingError, match="set positive_class to one of a, b"):
        Classes.of(["a", "b"])
    assert Classes.of(["a", "b"], "A").names == ("b", "a")


def test_a_label_that_a_config_would_run_is_refused():
    with pytest.raises(CohortError, match="code"):
        Classes.of(["covid", "$import os"])
