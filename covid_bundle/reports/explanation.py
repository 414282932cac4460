"""What shows why a study got its result. Each part is made when a report first asks for it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from covid_bundle.inference.examination import Examination
from covid_bundle.reports.identity import study_title, without_paths
from covid_bundle.reports.views import KeySlice, axial_view

KEY_SLICES = 6
KEY_SLICES_APART_MM = 9  # neighbours show the same lesion


@dataclass(frozen=True)
class Explanation:
    examination: Examination
    heat_of: Callable[[NDArray[np.uint8]], NDArray[np.float32]]

    @cached_property
    def title(self) -> str:
        return study_title(self.examination.scan)

    @property
    def reason(self) -> str | None:
        reason = self.examination.result.reason
        return reason and without_paths(reason, self.examination.scan, self.title)

    @cached_property
    def key_slices(self) -> list[KeySlice]:
        """The most suspicious first; none for a study without a score."""
        slices, scores = self.examination.slices, self.examination.scores
        if slices is None:
            return []
        heights = slices.study.z_mm[slices.kept]
        chosen: list[int] = []
        for image in self.examination.info.pooling.ranked(scores).tolist():
            if len(chosen) < KEY_SLICES and np.all(np.abs(heights[chosen] - heights[image]) >= KEY_SLICES_APART_MM):
                chosen.append(image)
        return [
            KeySlice(int(slices.indices[image]), scores[image], *axial_view(slices, image, heat))
            for image, heat in zip(chosen, self.heat_of(slices.images[chosen]), strict=True)
        ]
