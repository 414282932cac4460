"""The failures that we expect. Each message is one sentence that names the file and the cause."""

from collections.abc import Iterator
from typing import ClassVar, Literal

Status = Literal["ok", "incomplete", "no_lung", "unsupported", "error"]


class CovidBundleError(Exception):
    """Something that the user can put right; the command line prints it as one line."""


class SettingError(CovidBundleError):
    """An option or a config value that cannot be used."""


class CohortError(CovidBundleError):
    """A cohort table, label sheet or data folder that cannot be used."""


class ModelError(CovidBundleError):
    """A run or bundle that cannot be loaded or written."""


class BrokenStudiesError(CovidBundleError):
    """A batch went on to its end, but some of its studies could not be read."""


class DeliveryError(CovidBundleError):
    """A destination has not stored what was sent."""


class UnreachableError(DeliveryError):
    """A destination that takes nothing at all for now."""


class StudyError(CovidBundleError):
    """A study that gets no score. Raised as it is, it means that the study is broken.

    >>> str(StudyError("export/IM7", "is cut short"))
    'export/IM7 is cut short.'

    Args:
        file: the file or folder at fault.
        cause: the rest of the sentence. It names no path, so that a page can show it.
        other_file: a second one, where the fault lies between two.
    """

    status: ClassVar[Status] = "error"

    def __init__(self, file: object, cause: str, other_file: object = None) -> None:
        super().__init__(file, cause, other_file)
        self.files = (str(file),) if other_file is None else (str(file), str(other_file))
        self.cause = cause

    def __str__(self) -> str:
        return self.about(" and ".join(self.files))

    def about(self, subject: str) -> str:
        """The message, with other words in place of the files."""
        return f"{subject} {self.cause}."


class UnsupportedStudyError(StudyError):
    """A sound study of a kind that the model does not read."""

    status = "unsupported"


class NoLungError(StudyError):
    """A CT without enough lung to judge."""

    status = "no_lung"

    @classmethod
    def of(cls, source: object) -> "NoLungError":
        return cls(source, "shows too little lung to judge")


class IncompleteStudyError(StudyError):
    """A part of a chest in which nothing is found, which says nothing of the rest."""

    status = "incomplete"

    @classmethod
    def of(cls, source: object) -> "IncompleteStudyError":
        return cls(source, "covers only a part of the lungs, and finding nothing there cannot clear the chest")


def first_line(error: BaseException) -> str:
    """Another library's complaint, cut to fit in one of our messages."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def describe_expected(error: BaseException) -> str | None:
    """One line for a failure that we expect, even inside the errors that MONAI wraps it in. None for a bug."""
    for cause in causes(error):
        if isinstance(cause, CovidBundleError):
            return " ".join(str(cause).splitlines())
        if isinstance(cause, OSError) and cause.strerror:
            return f"{cause.filename}: {cause.strerror}." if cause.filename else f"{cause.strerror}."
    return None


def is_wrong_call(error: BaseException) -> bool:
    return any(isinstance(cause, SettingError | ModelError) for cause in causes(error))


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, then the one that it was raised from, and so on."""
    while error is not None:
        yield error
        error = error.__cause__
