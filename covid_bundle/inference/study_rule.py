"""The shipped model's result for a study: from how much opacity there is, where it lies, and what it looks like."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from covid_bundle.imaging.outlining.pattern import OpacityPattern
from covid_bundle.inference.pooling import Probabilities

CLASSES = ("clear", "other_pneumonia", "covid")
TRACE_PERCENT = 0.1  # a chest without pneumonia often has this much, so less makes no difference
SURE = 0.02  # the classifier is not believed beyond this from 0 or 1
LEAST_ABNORMAL = -1.5  # log odds; so that the classifier cannot clear a chest in which much was outlined
LEAST_SHOWN = 0.05  # one slice counts as this much of the lungs, however thin it is
SHALLOW_BREATH_HU = (-780, -630)  # aerated lung from where haze is to be expected, to where it is the rule


def features(pattern: OpacityPattern, slices: Probabilities) -> dict[str, float]:
    """What a rule weighs, by name. ``slices`` is the classifier's (slices, 3), in the order of CLASSES."""
    shares = np.asarray(pattern.slice_shares)
    clear, other, covid = np.average(slices, 0, shares if shares.any() else None) + SURE
    # A little haze is a large share of the lungs' bases, or of one slice, and says less than that share of a chest.
    opacity_percent = pattern.opacity_percent * max(pattern.shown_share, LEAST_SHOWN) ** 0.5
    return {
        "constant": 1.0,
        "log_opacity": float(np.log(opacity_percent + TRACE_PERCENT)),
        "shallow_breath": float(np.interp(pattern.aerated_hu, SHALLOW_BREATH_HU, (0, 1))),
        "both_sides": 2 * pattern.lesser_side_share,
        "dense": pattern.dense_share,
        "looks_abnormal": max(LEAST_ABNORMAL, float(np.log((other + covid) / clear))),
        "looks_like_covid": float(np.log(covid / other)),
    }


@dataclass(frozen=True)
class StudyRule:
    """Two logistic models, each a weight for some of the ``features``.

    Attributes:
        pneumonia: the log odds that the study shows pneumonia.
        covid: the log odds that this is COVID-19, if it does.
        class_mix: the share of each class among the studies for which the probabilities hold.
    """

    pneumonia: Mapping[str, float]
    covid: Mapping[str, float]
    class_mix: Mapping[str, float]

    def __call__(self, pattern: OpacityPattern, slices: Probabilities) -> Probabilities:
        """The study's probability of each of CLASSES."""
        return self.probabilities(features(pattern, slices))

    def probabilities(self, values: Mapping[str, float]) -> Probabilities:
        pneumonia, covid = (
            1 / (1 + np.exp(-sum(weight * values[name] for name, weight in weights.items())))
            for weights in (self.pneumonia, self.covid)
        )
        return np.array([1 - pneumonia, pneumonia * (1 - covid), pneumonia * covid])
