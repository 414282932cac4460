"""What shows why a study got its result. Each part is made when an output first asks for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from covid_bundle.errors import StudyError
from covid_bundle.imaging import CtSlices, Scan, Slices
from covid_bundle.inference import ModelInfo, Result
from covid_bundle.inference.pooling import Probabilities
from covid_bundle.inference.prepared import PreparedStudy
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
        """None for a study without a score."""
        outcome = self.prepared.outcome
        return None if isinstance(outcome, StudyError) or self.result.status != "ok" else outcome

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
        return None if self.result.status == "ok" else self.prepared.refusal(self.scores)

    @property
    def reason(self) -> str | None:
        """Why it has no score, without a path."""
        return without_paths(self.refusal, self.scan, self.title) if self.refusal else None

    @property
    def has_heat(self) -> bool:
        return self.info.own_network is None and not self.info.preprocessing.volume_depth

    def heat(self, images: Sequence[int]) -> NDArray[np.float32]:
        """(images, size, size) from 0 to 1, for those of the network's images."""
        size = self.info.preprocessing.image_size
        if not self.has_heat:
            return np.zeros((len(images), size, size), np.float32)
        return _grad_cam(self.prepared.model.root, self.info.id)(self.prepared.images[list(images)])

    @cached_property
    def key_slices(self) -> list[KeySlice]:
        """The most suspicious first; none for a study without a score."""
        slices = self.slices
        if slices is None:
            return []
        if not isinstance(slices, CtSlices):
            return [KeySlice(0, *picture_view(slices.study, self.heat([0])[0]))]
        heights = slices.study.z_mm[slices.kept]
        if slices.one_image_a_slice:
            ranked = self.info.pooling.ranked(self.scores)
        else:
            ranked = (np.linspace(0.1, 0.9, KEY_SLICES) * len(heights)).astype(np.intp)
        chosen: list[int] = []
        for image in ranked.tolist():
            if len(chosen) < KEY_SLICES and np.all(np.abs(heights[chosen] - heights[image]) >= KEY_SLICES_APART_MM):
                chosen.append(image)
        return [
            KeySlice(int(slices.indices[image]), *axial_view(slices, image, heat))
            for image, heat in zip(chosen, self.heat(chosen), strict=True)
        ]


@lru_cache(maxsize=3)
def _grad_cam(root: Path, _id: str) -> Callable[[NDArray[np.uint8]], NDArray[np.float32]]:
    from covid_bundle.inference import load_model
    from covid_bundle.reports.grad_cam import GradCam

    return GradCam(load_model(root))
