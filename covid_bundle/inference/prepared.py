"""A study that is ready for a model's network, and the result that the network's scores make of it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from covid_bundle.caveats import sentences
from covid_bundle.errors import ModelError, NoLungError, StudyError
from covid_bundle.imaging import CtSlices, PictureSlices, Scan, Slices, prepare
from covid_bundle.inference.model import Model, ModelInfo
from covid_bundle.inference.pooling import Probabilities
from covid_bundle.inference.result import Result, SliceResult
from covid_bundle.settings import Modality


@dataclass(frozen=True)
class PreparedStudy:
    """``outcome`` is the study's slices, or why it has none."""

    scan: Scan
    model: Model
    outcome: Slices | StudyError

    @classmethod
    def of(cls, scan: Scan, model: Model, modality: Modality | None = None) -> "PreparedStudy":
        try:
            return cls(scan, model, prepare(scan, model.info.preprocessing, modality))
        except StudyError as error:
            return cls(scan, model, error)

    @property
    def images(self) -> NDArray[np.uint8]:
        return np.empty((0, 0, 0), np.uint8) if isinstance(self.outcome, StudyError) else self.outcome.images

    def refusal(self, scores: Probabilities) -> StudyError | None:
        """Why it gets no score, if it gets none."""
        if isinstance(self.outcome, StudyError):
            return self.outcome
        return None if self.model.info.pooling.informative(scores).any() else NoLungError.of(self.scan.source)

    def conclude(self, scores: Probabilities) -> Result:
        """``scores`` are the network's (images, classes) probabilities."""
        info = self.model.info
        if not np.isfinite(scores).all():
            raise ModelError(f"The model {info.id} gives scores that are not numbers; its weights are damaged.")
        result = Result(self.scan.source, self.scan.series_uid, "ok", model=info.id)
        if isinstance(self.outcome, CtSlices):
            listed = _listed_slices(self.outcome, scores, info)
            result = replace(result, lung_mm=round(self.outcome.lung_mm, 1), slices=listed)
        elif isinstance(self.outcome, PictureSlices):
            informative = bool(info.pooling.informative(scores)[0])
            result = replace(result, slices=(SliceResult(0, None, informative, _by_class(scores[0], info)),))
        if refusal := self.refusal(scores):
            return replace(result, status=refusal.status, reason=str(refusal))
        assert not isinstance(self.outcome, StudyError)
        return _with_label(result, self.outcome, scores, info)


def _with_label(result: Result, slices: Slices, scores: Probabilities, info: ModelInfo) -> Result:
    decision, pooled = info.decision(slices.study.kind), info.pooling(scores)
    assert pooled is not None
    calibrated = decision.calibrate(pooled)
    return replace(
        result,
        series_uid=slices.study.series_uid,
        label=info.classes.names[decision.choose(calibrated, info.classes.index(info.classes.positive))],
        probabilities=_by_class(calibrated, info),
        calibrated=decision.calibrated,
        threshold=decision.threshold,
        caveats=tuple(sentences(info.caveats)),
    )


def _listed_slices(slices: CtSlices, scores: Probabilities, info: ModelInfo) -> tuple[SliceResult, ...]:
    kept, grid, by_index = slices.kept.copy(), slices.study.grid, {}
    if slices.one_image_a_slice:
        kept[slices.kept] = info.pooling.informative(scores)
        by_index = {index: _by_class(own, info) for index, own in zip(slices.indices.tolist(), scores, strict=True)}
    return tuple(
        SliceResult(index, round(float(grid.z_mm[index]), 3), informative, by_index.get(index))
        for index, informative in enumerate(grid.spread(kept).tolist())
    )


def _by_class(probabilities: Probabilities, info: ModelInfo) -> dict[str, float]:
    return dict(zip(info.classes.names, probabilities.tolist(), strict=True))
