"""A study that has been found but not yet read."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from covid_bundle.errors import StudyError, UnsupportedStudyError
from covid_bundle.imaging.dicom.choice import Verdict, is_radiograph, judge_series
from covid_bundle.imaging.dicom.header import Frame, MisnamedFileError, StudyTags
from covid_bundle.imaging.dicom.reading import ct_fault, read_ct, read_radiograph
from covid_bundle.imaging.dicom.series import Series, has_geometry
from covid_bundle.imaging.files import File, walk
from covid_bundle.imaging.ids import StudyIds
from covid_bundle.imaging.picture import PICTURE_SUFFIXES, Picture, read_picture
from covid_bundle.imaging.stack import read_stack
from covid_bundle.imaging.study import Study
from covid_bundle.imaging.volume import DETACHED_SUFFIXES, read_volume


@dataclass(frozen=True)
class Scan(ABC):
    """``source`` is the file or folder that holds the study."""

    source: str

    @abstractmethod
    def read(self, gap_mm: float = 0) -> Iterator[Study | Picture]:
        """The study's best volume, then any that could stand in for it. Raises StudyError rather than yield none.

        Of slices that are thinner than ``gap_mm``, only one in about that distance is read.
        """

    @property
    def files(self) -> list[File]:
        return []

    @property
    def key(self) -> str:
        """Tells this study from others with the same source, and gives away none of its ids."""
        return ""

    @property
    def ids(self) -> StudyIds | None:
        """None unless it is DICOM."""
        return None

    @property
    def name(self) -> str:
        """For the files that are written for it. Without a header, its own name is all that tells it from others."""
        return self.ids.name if self.ids else os.path.basename(os.path.abspath(self.source))

    @property
    def title(self) -> str:
        """For pages."""
        return self.ids.title if self.ids else self.name

    def stamp(self) -> object:
        """Changes whenever the study may have."""
        return [file.stamp() for file in self.files]

    def at_hand(self) -> "Scan":
        """The study as files that can be read here. Raises StudyError if it cannot be fetched."""
        return self

    @property
    def series_uid(self) -> str | None:
        return None

    @property
    def scanner(self) -> str:
        return ""

    @property
    def rivals(self) -> int:
        """How many of the volumes that ``read`` gives after the first are as good by their headers."""
        return 0


@dataclass(frozen=True)
class BrokenScan(Scan):
    error: StudyError

    @property
    def name(self) -> str:
        return "unreadable"

    def read(self, gap_mm: float = 0) -> Iterator[Study | Picture]:
        raise self.error


@dataclass(frozen=True)
class UnopenedScan(BrokenScan):
    """A file that may hold a study, in a form that we do not read."""


@dataclass(frozen=True)
class LoadedScan(Scan):
    """A study that the caller already has in memory."""

    study: Study | Picture

    def read(self, gap_mm: float = 0) -> Iterator[Study | Picture]:
        yield self.study.thinned(gap_mm) if isinstance(self.study, Study) else self.study


@dataclass(frozen=True)
class FileScan(Scan):
    """A picture or a volume file."""

    file: File

    @property
    def files(self) -> list[File]:
        return list(walk(Path(self.file.folder))) if self.file.has_suffix(*DETACHED_SUFFIXES) else [self.file]

    def read(self, gap_mm: float = 0) -> Iterator[Study | Picture]:
        yield read_picture(self.file) if self.file.has_suffix(*PICTURE_SUFFIXES) else read_volume(self.file, gap_mm)


@dataclass(frozen=True)
class StackScan(Scan):
    """A folder of slice pictures."""

    pictures: tuple[File, ...]

    @property
    def files(self) -> list[File]:
        return list(self.pictures)

    def read(self, gap_mm: float = 0) -> Iterator[Study | Picture]:
        yield read_stack(self.source, self.pictures, gap_mm)


@dataclass(frozen=True)
class DicomScan(Scan):
    """``damaged`` holds the folder and the fault of each file that lies among these and cannot be read."""

    frames: tuple[Frame, ...]
    damaged: tuple[tuple[str, StudyError], ...] = ()

    @property
    def tags(self) -> StudyTags:
        return self.verdicts[0].series.frames[0].study  # reports beside it may lack some

    @property
    def ids(self) -> StudyIds:
        return StudyIds.of(self.tags)

    @property
    def key(self) -> str:
        return "s" + hashlib.sha256(repr(astuple(self.tags)).encode()).hexdigest()[:16]

    @property
    def files(self) -> list[File]:
        return list(dict.fromkeys(frame.file for frame in self.frames))

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return judge_series(self.frames)

    @property
    def chosen(self) -> Series | None:
        return self.verdicts[0].series if self.verdicts[0].usable else None

    @property
    def frontal_radiograph(self) -> Frame | None:
        """What is read of a study without CT."""
        radiographs = (frame for each in self.verdicts if is_radiograph(each.series) for frame in each.series.frames)
        return None if self.chosen else next((frame for frame in radiographs if not frame.lateral), None)

    @property
    def series_uid(self) -> str | None:
        return (self.chosen.tags.uid or None) if self.chosen else None

    @property
    def scanner(self) -> str:
        return self.verdicts[0].series.tags.scanner

    @cached_property
    def rivals(self) -> int:
        equal = (verdict.series for verdict in self.verdicts if verdict.is_rival)
        return len(list(takewhile(lambda series: not (self.fault(series) or ct_fault(series)), equal)))

    def fault(self, series: Series) -> StudyError | None:
        """What the headers show to be wrong with a series, counting stray files that may be its slices."""
        folders = {frame.file.folder for frame in series.frames}
        strays = [error for folder, error in self.damaged if folder in folders]
        faults = [
            series.fault,
            *(error for error in strays if series.has_hole or not isinstance(error, MisnamedFileError)),
        ]
        for frame in self.frames:
            if frame.series == series.tags and frame.file.folder in folders:
                faults.append(frame.fault)
                if frame.layout and series.is_axial and not has_geometry(frame) and "AXIAL" in frame.series.image_type:
                    faults.append(StudyError(frame.file, "lacks its position, orientation or pixel spacing"))
        faults += (_split_series(series, verdict.series) for verdict in self.verdicts if verdict.series is not series)
        return next(filter(None, faults), None) or (ct_fault(series) if series is self.chosen else None)

    def problem(self) -> StudyError | None:
        """Why the study cannot be read as CT, as far as its headers show."""
        relevant = [self.chosen] if self.chosen else [verdict.series for verdict in self.verdicts]
        if fault := next(filter(None, map(self.fault, relevant)), None):
            return fault
        if self.chosen:
            return None
        reasons = "; ".join(dict.fromkeys(str(verdict.passed_over) for verdict in self.verdicts))
        return UnsupportedStudyError(self.source, f"has no axial CT series: {reasons}")

    def read(self, gap_mm: float = 0) -> Iterator[Study | Picture]:
        if frontal := self.frontal_radiograph:
            yield read_radiograph(frontal)
            return
        if problem := self.problem():
            raise problem
        for series in (verdict.series for verdict in self.verdicts if verdict.usable):
            if series is not self.chosen and (fault := self.fault(series) or ct_fault(series)):
                raise fault
            yield read_ct(series, gap_mm)


def _split_series(series: Series, other: Series) -> StudyError | None:
    """Slices of a series that were sorted apart from it, and without which it would be scored in part."""
    ours, theirs = series.tags, other.tags
    same_name = (ours.uid, ours.number, ours.description) == (theirs.uid, theirs.number, theirs.description)
    lone_neighbour = len(other.frames) == 1 and (ours.uid == theirs.uid or series.has_hole)
    same_kind = ours.image_type == theirs.image_type and series.frames[0].file.folder == other.frames[0].file.folder
    if same_kind and (same_name or lone_neighbour) and series.is_continued_by(other):
        cause = "are slices of one series, but differ in pixel size, matrix, orientation, kernel or series tags"
        return StudyError(series.frames[0].file, cause, other.frames[0].file)
    return None
