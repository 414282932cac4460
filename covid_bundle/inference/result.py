"""The result for one study. docs/prediction.md describes its JSON form."""

import json
from dataclasses import dataclass, field, replace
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
    """Unless ``status`` is ``ok``, there is no label or probability, and ``reason`` says why.

    ``files`` names what was written beside the result, by kind, and ``not_written`` says why anything else that was
    asked for was not.
    """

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
    files: dict[str, str] = field(default_factory=dict)
    not_written: dict[str, str] = field(default_factory=dict)
    slices: tuple[SliceResult, ...] = ()

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Result":
        own = {name: value for name, value in stored.items() if name not in ("format_version", "slices")}
        return cls(**own, slices=tuple(SliceResult(**each) for each in stored["slices"]))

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
        decision = info.decision(slices.study.kind)
        calibrated = decision.calibrate(pooled)
        result = Result(
            source=scan.source,
            series_uid=slices.study.series_uid,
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
    kept = slices.kept.copy()
    kept[slices.kept] = info.pooling.informative(scores)
    by_index = dict(zip(slices.indices.tolist(), scores.tolist(), strict=True))
    grid = slices.study.grid
    return tuple(
        SliceResult(
            index=index,
            z_mm=round(float(grid.z_mm[index]), 3) if grid else None,
            informative=informative,
            probabilities=dict(zip(info.classes.names, by_index[index], strict=True)) if index in by_index else None,
        )
        for index, informative in enumerate(slices.spread(kept).tolist())
    )
