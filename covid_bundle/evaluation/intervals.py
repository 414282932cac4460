"""95 % intervals from a bootstrap over patients, since one patient's images are not independent."""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from covid_bundle.evaluation.metrics import Predictions, Values, measure

RESAMPLES = 2000
TAIL = 0.025
UNBOUNDED = 1e300  # stands in for infinity, among which no quantile can be interpolated
WEIGHTS_AT_ONCE = 2_000_000  # bounds the memory


class Estimate(TypedDict):
    """Each is None where it is undefined, as sensitivity is without a positive case. A ratio may lack only ``high``."""

    value: float | None
    low: float | None
    high: float | None


def resample(predictions: Predictions, resamples: int = RESAMPLES, seed: int = 0) -> dict[str, Values]:
    """Every metric for each resample. The same patients and seed give the same resamples, which pairs two models."""
    chunks = [measure(predictions, weights) for weights in patient_weights(predictions.patients, resamples, seed)]
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def patient_weights(patients: NDArray[np.intp], resamples: int, seed: int) -> Iterator[Values]:
    """Blocks of (resamples, cases): how often each case's patient is drawn."""
    distinct, patient_of_case = np.unique(patients, return_inverse=True)
    count, random = len(distinct), np.random.default_rng(seed)
    step = max(1, WEIGHTS_AT_ONCE // len(patients))
    for start in range(0, resamples, step):
        draws = random.multinomial(count, np.full(count, 1 / count), min(step, resamples - start))
        yield draws[:, patient_of_case].astype(np.float64)


def estimate(value: float, resampled: Values, trials: int | None = None) -> Estimate:
    """The percentile interval of a metric.

    Where every patient is right, or every one wrong, or there is only one, all resamples agree and the interval would
    be a point. For a proportion of so many independent ``trials``, it is then Clopper and Pearson's, and
    otherwise there is none.
    """
    resampled = resampled[~np.isnan(resampled)]
    if not np.isfinite(value) or not len(resampled):
        return {"value": None, "low": None, "high": None}
    low, high = np.quantile(np.minimum(resampled, UNBOUNDED), [TAIL, 1 - TAIL]).tolist()
    if high > resampled[np.isfinite(resampled)].max(initial=-np.inf):
        return {"value": float(value), "low": low if low < UNBOUNDED else None, "high": None}
    if trials and np.isclose(low, high):
        hits, misses = value * trials, (1 - value) * trials
        low = float(betaincinv(hits, misses + 1, TAIL)) if hits else 0.0
        high = float(betaincinv(hits + 1, misses, 1 - TAIL)) if misses else 1.0
    elif np.isclose(low, high):
        return {"value": float(value), "low": None, "high": None}
    return {"value": float(value), "low": low, "high": high}
