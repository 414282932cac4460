"""What shows why a study got its result. Each part is made when an output first asks for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from covid_bundle.errors import StudyError
from covid_bundle.imaging import CtSlices, Scan, Slices
from covid_bundle.imaging.outlining.outline import OPACITY
from covid_bundle.inference import ModelInfo, Predictor, Result
from covid_bundle.inference.pooling import Probabilities
from covid_bundle.inference.prepared import PreparedStudy
from covid_bundle.inference.result import SliceResult
from covid_bundle.reports.heat import heat_map
from covid_bundle.settings import Modality

KEY_SLICES = 6
KEY_SLICES_APART_MM = 9  # neighbours show the same lesion


@dataclass(frozen=True)
class Explanation:
    """All that an output may show of one study."""

    prepared: PreparedStudy
    result: Result

    @classmethod
    def of(cls, scan: Scan, predictor: Predictor, modality: Modality | None = None) -> "Explanation":
        prepared = PreparedStudy.of(scan, predictor.model, modality)
        return cls(prepared, prepared.conclude(predictor.network(prepared.images)))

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
        if self.slices.study.grid.is_estimated:
            raise StudyError(self.scan.source, "is a stack of pictures, without the geometry that a volume needs")
        return self.slices

    @cached_property
    def scores(self) -> Probabilities:
        """The network's, for each slice that it scored by itself."""
        listed = [list(each.probabilities.values()) for each in self.result.slices if each.probabilities]
        return np.reshape(listed, (-1, len(self.info.classes)))

    @property
    def title(self) -> str:
        return self.scan.title

    @property
    def refusal(self) -> StudyError | None:
        return None if self.result.status == "ok" else self.prepared.refusal(self.result.status)

    @property
    def reason(self) -> str | None:
        """Why it has no score, without a path."""
        if (error := self.refusal) is None:
            return None
        if len(error.files) > 1:
            return error.about("Two of its files")
        if error.files[0] == self.scan.source:
            return error.about("The study")
        is_folder = error.files[0] in {file.folder for file in self.scan.files}
        return error.about("Its series" if is_folder else "One of its files")

    @property
    def has_heat(self) -> bool:
        return self.slices is not None and not self.info.preprocessing.volume_depth

    def heat(self, image: int) -> NDArray[np.float32]:
        """(size, size) from 0 to 1, for one of the network's images."""
        lung = self.slices.lung_in_image(image) if isinstance(self.slices, CtSlices) else None
        return heat_map(self.prepared.model, self.prepared.images[image], self.scores[image], lung)

    @cached_property
    def key_images(self) -> list[int]:
        """Which of the network's images to show, the most suspicious first; none without score or measurements."""
        slices = self.slices
        if not isinstance(slices, CtSlices):
            return [0] if slices else []
        heights = slices.study.z_mm[slices.kept]
        chosen: list[int] = []
        for image in self._ranked(slices):
            if len(chosen) < KEY_SLICES and np.all(np.abs(heights[chosen] - heights[image]) >= KEY_SLICES_APART_MM):
                chosen.append(image)
        return chosen

    def listed(self, image: int) -> SliceResult:
        """What the result says of one of those images."""
        return self.result.slices[self.slices.indices[image] if isinstance(self.slices, CtSlices) else 0]

    def _ranked(self, slices: CtSlices) -> Sequence[int]:
        """By the classifier's scores; but by opacity if the result rests on the outlines, or no slice has a score."""
        opacity = np.array([np.count_nonzero(each == OPACITY) for each in slices.lungs.outline.labels[slices.kept]])
        if not slices.one_image_a_slice:
            middle_first = np.argsort(np.abs(np.arange(len(opacity)) - len(opacity) / 2))
            return sorted(middle_first.tolist(), key=lambda image: -opacity[image])
        by_score = self.info.pooling.ranked(self.scores).tolist()
        return sorted(by_score, key=lambda image: -opacity[image]) if self.info.study_rule else by_score
