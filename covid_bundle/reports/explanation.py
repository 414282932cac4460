"""What shows why a study got its result. Each part is made when an output first asks for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from covid_bundle.errors import StudyError
from covid_bundle.imaging import CtSlices, Scan, Slices
from covid_bundle.imaging.outlining.outline import OPACITY
from covid_bundle.inference import ModelInfo, Result
from covid_bundle.inference.pooling import Probabilities
from covid_bundle.inference.prepared import PreparedStudy
from covid_bundle.reports.heat import heat_map
from covid_bundle.reports.identity import study_title, without_paths
from covid_bundle.reports.views import KeySlice, axial_view, picture_view

KEY_SLICES = 6
KEY_SLICES_APART_MM = 9  # neighbours show the same lesion


@dataclass(frozen=True)
class Explanation:
    """All that an output may show of one study."""

    prepared: PreparedStudy
    result: Result

    @property
    def scan(self) -> Scan:
        return self.prepared.scan

    @property
    def info(self) -> ModelInfo:
        return self.prepared.model.info

    @property
    def slices(self) -> Slices | None:
        """None for a study with neither a score nor measurements."""
        outcome = self.prepared.outcome
        return None if isinstance(outcome, StudyError) or self.result.status not in ("ok", "incomplete") else outcome

    def outlined(self) -> CtSlices:
        """Raises StudyError unless it is a CT volume with lung."""
        if not isinstance(self.slices, CtSlices):
            raise self.refusal or StudyError(self.scan.source, "is no CT volume")
        return self.slices

    @cached_property
    def scores(self) -> Probabilities:
        """The network's, for each slice that it scored by itself."""
        listed = [list(each.probabilities.values()) for each in self.result.slices if each.probabilities]
        return np.reshape(listed, (-1, len(self.info.classes)))

    @cached_property
    def title(self) -> str:
        return study_title(self.scan)

    @property
    def refusal(self) -> StudyError | None:
        return None if self.result.status == "ok" else self.prepared.refusal(self.result.status)

    @property
    def reason(self) -> str | None:
        """Why it has no score, without a path."""
        return without_paths(self.refusal, self.scan, self.title) if self.refusal else None

    @property
    def has_heat(self) -> bool:
        return self.slices is not None and not self.info.preprocessing.volume_depth

    def heat(self, image: int) -> NDArray[np.float32]:
        """(size, size) from 0 to 1, for one of the network's images."""
        lung = self.slices.lung_in_image(image) if isinstance(self.slices, CtSlices) else None
        return heat_map(self.prepared.model, self.prepared.images[image], self.scores[image], lung)

    @cached_property
    def key_slices(self) -> list[KeySlice]:
        """The most suspicious first; none for a study with neither a score nor measurements."""
        slices = self.slices
        if slices is None:
            return []
        if not isinstance(slices, CtSlices):
            return [picture_view(slices.study)]
        heights = slices.study.z_mm[slices.kept]
        chosen: list[int] = []
        for image in self._ranked(slices):
            if len(chosen) < KEY_SLICES and np.all(np.abs(heights[chosen] - heights[image]) >= KEY_SLICES_APART_MM):
                chosen.append(image)
        return [axial_view(slices, image) for image in chosen]

    def _ranked(self, slices: CtSlices) -> Sequence[int]:
        """By the classifier's scores; but by opacity if the result rests on the outlines, or no slice has a score."""
        opacity = np.array([np.count_nonzero(each == OPACITY) for each in slices.lungs.outline.labels[slices.kept]])
        if not slices.one_image_a_slice:
            middle_first = np.argsort(np.abs(np.arange(len(opacity)) - len(opacity) / 2))
            return sorted(middle_first.tolist(), key=lambda image: -opacity[image])
        by_score = self.info.pooling.ranked(self.scores).tolist()
        return sorted(by_score, key=lambda image: -opacity[image]) if self.info.study_rule else by_score
