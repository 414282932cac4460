"""The result for one study. docs/prediction.md describes its JSON form."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covid_bundle.errors import ModelError, NoLungError, Status, StudyError
from covid_bundle.imaging import Scan, Slices
from covid_bundle.inference.model import ModelInfo
from covid_bundle.inference.pooling import Probabilities

FORMAT_VERSION = 1


@dataclass(frozen=True)
class SliceResult:
    """``probabilities`` are the network's own, never calibrated, and None if it did not see the slice."""

    index: int
    z_mm: float | None
    informative: bool
    probabilities: dict[str, float] | None


@dataclass(frozen=True)
class Result:
    """Unless ``status`` is ``ok``, there is no label or probability, and ``reason`` says why."""

    source: str
    series_uid: str | None
    status: Status
    reason: str | None = None
    label: str | None = None
    probabilities: dict[str, float] | None = None
    calibrated: bool = False
    threshold: float | None = None
    lung_mm: float | None = None
    model: str | None = None
    slices: tuple[SliceResult, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **vars(self), "slices": [vars(each) for each in self.slices]}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)


def abstain(scan: Scan, error: StudyError, info: ModelInfo) -> Result:
    return Result(scan.source, scan.series_uid, error.status, str(error), model=info.id)


def conclude(
    scan: Scan, slices: Slices, scores: Probabilities, pooled: Probabilities | None, info: ModelInfo
) -> Result:
    """The result, from the network's ``scores`` for the slices and what the model's pooling made of them."""
    if not np.isfinite(scores).all():
        raise ModelError(f"The model {info.id} gives scores that are not numbers; its weights are damaged.")
    if pooled is None:
        result = abstain(scan, NoLungError.of(scan.source), info)
    else:
        decision = info.decision(slices.kind)
        calibrated = decision.calibrate(pooled)
        result = Result(
            source=scan.source,
            series_uid=slices.series_uid,
            status="ok",
            label=info.classes.names[decision.choose(calibrated, info.classes.index(info.classes.positive))],
            probabilities=dict(zip(info.classes.names, calibrated.tolist(), strict=True)),
            calibrated=decision.calibrated,
            threshold=decision.threshold,
            model=info.id,
        )
    lung_mm = None if slices.lung_mm is None else round(slices.lung_mm, 1)
    return replace(result, lung_mm=lung_mm, slices=_slice_results(slices, scores, info))


def _slice_results(slices: Slices, scores: Probabilities, info: ModelInfo) -> tuple[SliceResult, ...]:
    seen = np.flatnonzero(slices.informative)
    informative = slices.informative.copy()
    informative[seen] = info.pooling.informative(scores)
    by_index = dict(zip(seen.tolist(), scores.tolist(), strict=True))
    return tuple(
        SliceResult(
            index=index,
            z_mm=None if slices.z_mm is None else round(float(slices.z_mm[index]), 3),
            informative=bool(informative[index]),
            probabilities=dict(zip(info.classes.names, by_index[index], strict=True)) if index in by_index else None,
        )
        for index in range(len(informative))
    )
