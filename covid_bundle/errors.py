"""The failures that we expect. Each message is one sentence that names the file and the cause."""

from collections.abc import Iterator
from typing import ClassVar, Literal

Status = Literal["ok", "no_lung", "unsupported", "error"]


class CovidBundleError(Exception):
    """Something that the user can put right; the command line prints it as one line."""


class SettingError(CovidBundleError):
    """An option or a config value that cannot be used."""


class CohortError(CovidBundleError):
    """A cohort table, label sheet or data folder that cannot be used."""


class ModelError(CovidBundleError):
    """A run or bundle that cannot be loaded or written."""


class StudyError(CovidBundleError):
    """A study that gets no score. Raised as it is, it means that the study is broken."""

    status: ClassVar[Status] = "error"


class UnsupportedStudyError(StudyError):
    """A sound study of a kind that the model does not read."""

    status = "unsupported"


class NoLungError(StudyError):
    """A CT without enough lung to judge."""

    status = "no_lung"

    @classmethod
    def of(cls, source: str) -> "NoLungError":
        return cls(f"{source} shows too little lung to judge.")


def first_line(error: BaseException) -> str:
    """Another library's complaint, cut to fit in one of our messages."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def describe_expected(error: BaseException) -> str | None:
    """One line for a failure that we expect, even inside the errors that MONAI wraps it in. None for a bug."""
    from pydantic import ValidationError

    for cause in _causes(error):
        if isinstance(cause, CovidBundleError):
            return " ".join(str(cause).splitlines())
        if isinstance(cause, ValidationError):
            fault = cause.errors()[0]
            return f"The setting {fault['loc'][0]} cannot be {fault['input']!r}: {fault['msg'].lower()}."
        if isinstance(cause, OSError) and cause.strerror:
            return f"{cause.filename}: {cause.strerror}." if cause.filename else f"{cause.strerror}."
    return None


def is_wrong_call(error: BaseException) -> bool:
    from pydantic import ValidationError

    return any(isinstance(cause, SettingError | ModelError | ValidationError) for cause in _causes(error))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
