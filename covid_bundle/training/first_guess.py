"""Where a study's lesions may be, before a network has learned to tell.

Trained on all slices of a few dozen studies, of which a tenth show anything, a network learns the patients and not the
lesions. But lesions shift a slice's attenuation, so the slices least like any normal study's are a useful start.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from covid_bundle.cohort.cache import PreparedCase

BINS = 16
NEIGHBOURS = 3
MAX_REFERENCES = 50  # normal studies


def unusualness(cases: Sequence[PreparedCase], is_normal: Sequence[bool]) -> list[NDArray[np.float64]]:
    """For each slice of each case, how far its histogram is from the nearest slices of other, normal cases."""
    histograms = [np.sqrt([_histogram(image) for image in each.images()]) for each in cases]
    normal = np.flatnonzero(is_normal)
    references = normal[:: len(normal) // MAX_REFERENCES + 1].tolist()
    spread = np.concatenate(histograms).std(0) + 1e-3
    scores = []
    for case, own in enumerate(histograms):
        others = np.concatenate([histograms[other] for other in references if other != case] or [own]) / spread
        nearest = KDTree(others).query(own / spread, range(1, min(NEIGHBOURS, len(others)) + 1))[1]
        surplus = own / spread - others[nearest].mean(1)
        # What all of a study's slices have in common is its patient or its scanner.
        scores.append(np.linalg.norm(surplus - np.median(surplus, 0), axis=1))
    return scores


def _histogram(image: NDArray[np.uint8]) -> NDArray[np.float64]:
    return np.bincount(image.ravel() // (256 // BINS), minlength=BINS) / image.size
