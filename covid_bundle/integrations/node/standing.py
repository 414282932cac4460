"""What the node remembers of a study once its images are gone: enough to weigh a series that comes late."""

from dataclasses import asdict, dataclass
from pathlib import Path

from covid_bundle import formats
from covid_bundle.imaging import CtSlices
from covid_bundle.imaging.dicom.choice import merit
from covid_bundle.imaging.dicom.series import Series
from covid_bundle.inference.prepared import PreparedStudy
from covid_bundle.inference.result import Result
from covid_bundle.output import flush, write_json

Reference = dict[str, str]  # the UIDs of a report, by keyword
NO_SCORE, PART, WHOLE = range(3)


@dataclass(frozen=True)
class Standing:
    """Of a study's current result.

    Attributes:
        worth: the greater wins: first how much of the lungs it covers, and then the series' header.
        reports: all that have been made for the study, the current one last.
    """

    worth: list[float]
    series_uid: str | None
    reports: list[Reference]

    @classmethod
    def of(cls, prepared: PreparedStudy, result: Result) -> "Standing":
        slices = prepared.outcome
        if result.status not in ("ok", "incomplete"):
            return cls([NO_SCORE, result.status != "error"], None, [])
        if not isinstance(slices, CtSlices):
            return cls([WHOLE], result.series_uid, [])
        if result.coverage == "part":
            return cls([PART, slices.lungs.volume_ml], result.series_uid, [])
        return cls([WHOLE, *merit(Series(slices.study.grid.frames))], result.series_uid, [])

    @classmethod
    def read(cls, file: Path) -> "Standing | None":
        return cls(**formats.STANDING.read(file)) if file.exists() else None

    def write(self, file: Path) -> None:
        write_json(file, formats.STANDING.stamp(asdict(self)))
        flush(file)

    @property
    def is_whole(self) -> bool:
        return self.worth[0] == WHOLE

    def supersedes(self, earlier: "Standing") -> bool:
        """Of two that are as good the later counts, unless neither has a score: a PACS may route our report back."""
        return self.worth > earlier.worth or (self.worth == earlier.worth and self.worth[0] != NO_SCORE)
