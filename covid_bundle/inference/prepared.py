"""A study that is ready for a model's network, and the result that the network's scores make of it."""

from dataclasses import asdict, dataclass, replace

import numpy as np
from numpy.typing import NDArray

from covid_bundle.caveats import STACK_OF_PICTURES, sentences
from covid_bundle.errors import IncompleteStudyError, ModelError, NoLungError, Status, StudyError
from covid_bundle.imaging import CtSlices, PictureSlices, Scan, Slices, picture_check, prepare
from covid_bundle.imaging.ids import StudyIds
from covid_bundle.imaging.outlining.lobes import LobeMasks, read_lobes
from covid_bundle.imaging.outlining.measurement import measure
from covid_bundle.imaging.outlining.pattern import OpacityPattern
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
    lobes: LobeMasks | None = None

    @classmethod
    def of(
        cls, scan: Scan, model: Model, modality: Modality | None = None, lobes: LobeMasks | None = None
    ) -> "PreparedStudy":
        try:
            scan = scan.at_hand()
            return cls(scan, model, prepare(scan, model.info.preprocessing, modality, model.outliner_onnx), lobes)
        except StudyError as error:
            return cls(scan, model, error.with_traceback(None))

    @property
    def images(self) -> NDArray[np.uint8]:
        return np.empty((0, 0, 0), np.uint8) if isinstance(self.outcome, StudyError) else self.outcome.images

    def refusal(self, status: Status) -> StudyError:
        """What stands behind a result of any other status than ``ok``."""
        if isinstance(self.outcome, StudyError):
            return self.outcome
        if isinstance(self.outcome, PictureSlices) and status == "unsupported":
            return picture_check.refusal(self.scan.source, self.outcome.shown, self.model.info.preprocessing.modality)
        return (IncompleteStudyError if status == "incomplete" else NoLungError).of(self.scan.source)

    def conclude(self, scores: Probabilities) -> Result:
        """``scores`` are the network's (images, classes) probabilities."""
        info, slices = self.model.info, self.outcome
        if not np.isfinite(scores).all():
            raise ModelError(f"The model {info.id} gives scores that are not numbers; its weights are damaged.")
        result = Result(
            self.scan.source, self.scan.series_uid, "ok", model=info.id, **asdict(self.scan.ids or StudyIds())
        )
        if isinstance(slices, StudyError):
            return self._refused(result, slices.status)
        if isinstance(slices, PictureSlices):
            informative = bool(info.pooling.informative(scores)[0])
            result = replace(result, slices=(SliceResult(0, None, informative, _by_class(scores[0], info)),))
        else:
            lung_mm = None if slices.study.grid.is_estimated else round(slices.lung_mm, 1)
            result = replace(result, lung_mm=lung_mm, slices=_listed_slices(slices, scores, info))
        if (uncalibrated := _uncalibrated(slices, scores, info)) is None:
            is_foreign = isinstance(slices, PictureSlices) and slices.shown == "something_else"
            return self._refused(result, "unsupported" if is_foreign else "no_lung")

        result = replace(result, series_uid=slices.study.series_uid, caveats=tuple(sentences(info.caveats)))
        if isinstance(slices, CtSlices):
            result = self._measured(result, slices)
        labelled = _with_label(result, slices, uncalibrated, info)
        if labelled.label == info.classes.uninformative:
            return self._refused(result, "no_lung")
        if result.coverage == "part" and labelled.label == info.classes.normal:
            return self._refused(result, "incomplete")
        return labelled

    def _refused(self, result: Result, status: Status) -> Result:
        return replace(result, status=status, reason=str(self.refusal(status)))

    def _measured(self, result: Result, slices: CtSlices) -> Result:
        """A lobe mask that cannot be used costs the lobes, and nothing else."""
        if slices.study.grid.is_estimated:
            return replace(result, coverage=slices.lungs.coverage, caveats=(*result.caveats, STACK_OF_PICTURES.text))
        lobes = None
        try:
            if self.lobes:
                lobes = read_lobes(self.lobes.files_of(self.scan), slices.lungs)
        except StudyError as error:
            result = replace(result, not_written={"lobes": str(error)})
        return replace(result, coverage=slices.lungs.coverage, lungs=measure(slices.lungs, lobes))


def _with_label(result: Result, slices: Slices, uncalibrated: Probabilities, info: ModelInfo) -> Result:
    decision = info.decision(slices.study.kind)
    calibrated, positive = decision.calibrate(uncalibrated), info.classes.index(info.classes.positive)
    return replace(
        result,
        label=info.classes.names[decision.choose(calibrated, positive)],
        probabilities=_by_class(calibrated, info),
        calibrated=decision.calibrated and result.coverage != "part",
        threshold=decision.threshold_for(calibrated, positive),
    )


def _uncalibrated(slices: Slices, scores: Probabilities, info: ModelInfo) -> Probabilities | None:
    """None if there is no chest to judge."""
    if isinstance(slices, PictureSlices):
        return info.picture_probabilities(scores[0], slices.shown)
    if not info.pooling.informative(scores).any():
        return None
    pattern = OpacityPattern.of(slices.lungs.outline, slices.kept) if info.study_rule else None
    return info.study_probabilities(scores, pattern)


def _listed_slices(slices: CtSlices, scores: Probabilities, info: ModelInfo) -> tuple[SliceResult, ...]:
    kept, grid, by_index = slices.kept.copy(), slices.study.grid, {}
    if slices.one_image_a_slice:
        kept[slices.kept] = info.pooling.informative(scores)
        by_index = {index: _by_class(own, info) for index, own in zip(slices.indices.tolist(), scores, strict=True)}
    heights = [None if grid.is_estimated else round(z, 3) for z in grid.z_mm.tolist()]
    return tuple(
        SliceResult(index, heights[index], informative, by_index.get(index), number)
        for index, (informative, number) in enumerate(zip(grid.spread(kept).tolist(), grid.numbers, strict=True))
    )


def _by_class(probabilities: Probabilities, info: ModelInfo) -> dict[str, float]:
    return dict(zip(info.classes.names, probabilities.tolist(), strict=True))
