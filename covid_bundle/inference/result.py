"""The result for one study. docs/prediction.md describes its JSON form."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from covid_bundle import formats
from covid_bundle.errors import Status
from covid_bundle.imaging.outlining.coverage import Coverage
from covid_bundle.imaging.outlining.measurement import Measurements


@dataclass(frozen=True)
class SliceResult:
    """``probabilities`` are the network's own, never calibrated, and None if it did not see the slice.

    ``index`` counts from the feet, from 0, and ``number`` is what a viewer calls the slice.
    """

    index: int
    z_mm: float | None
    informative: bool
    probabilities: dict[str, float] | None
    number: int | None = None


@dataclass(frozen=True)
class Result:
    """Unless ``status`` is ``ok``, there is no label or probability, and ``reason`` says why.

    ``coverage`` and ``lungs`` are there for any CT volume with lung, also where the status is ``incomplete``.

    ``files`` names what was written beside the result, by kind, and ``not_written`` says why anything else that was
    asked for was not.
    """

    source: str
    series_uid: str | None
    status: Status
    patient_id: str | None = field(default=None, kw_only=True)
    accession: str | None = field(default=None, kw_only=True)
    study_uid: str | None = field(default=None, kw_only=True)
    study_date: str | None = field(default=None, kw_only=True)
    reason: str | None = None
    label: str | None = None
    probabilities: dict[str, float] | None = None
    calibrated: bool = False
    threshold: float | None = None
    lung_mm: float | None = None
    coverage: Coverage | None = None
    lungs: Measurements | None = None
    model: str | None = None
    caveats: tuple[str, ...] = ()
    files: dict[str, str] = field(default_factory=dict)
    not_written: dict[str, str] = field(default_factory=dict)
    slices: tuple[SliceResult, ...] = ()

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Result":
        slices = tuple(SliceResult(**each) for each in stored["slices"])
        typed: dict[str, Any] = {"caveats": tuple(stored.get("caveats", ())), "slices": slices}
        if stored.get("lungs"):
            typed["lungs"] = Measurements.from_dict(stored["lungs"])
        return cls(**stored | typed)

    def to_dict(self) -> dict[str, Any]:
        nested = {"lungs": self.lungs and asdict(self.lungs), "slices": list(map(vars, self.slices))}
        return formats.RESULT.stamp(vars(self) | nested | {"caveats": list(self.caveats)})

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)
