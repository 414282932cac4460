"""Files on disk and files in a zip or tar, alike. A path may lead into one: ``export.zip/study17``."""

import lzma
import os
import posixpath
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO

from covid_bundle.errors import StudyError, first_line
from covid_bundle.formats import INPUT_STAMPS, RESULT_NAME
from covid_bundle.imaging.limits import MAX_UNZIPPED_BYTES, MAX_UNZIPPED_FILE_BYTES

# zipfile raises RuntimeError for an encrypted member or an unknown compression.
READ_ERRORS = (OSError, EOFError, zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error, RuntimeError)
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


@dataclass(frozen=True, slots=True)
class File:
    """A file at ``location``, or the ``member`` of the zip there. ``fault`` says why it cannot be opened."""

    location: str
    member: str = ""
    fault: StudyError | None = None

    def __str__(self) -> str:
        return f"{self.location}/{self.member}" if self.member else self.location

    @property
    def folder(self) -> str:
        return os.path.dirname(str(self)) or "."

    @property
    def hidden(self) -> bool:
        return is_hidden(os.path.basename(str(self)))

    def beside(self, name: str) -> "File":
        """For a member of an archive, the one of that name in the same folder."""
        return File(self.location, posixpath.join(posixpath.dirname(self.member), name))

    def has_suffix(self, *suffixes: str) -> bool:
        return str(self).lower().endswith(suffixes)

    def open(self) -> IO[bytes]:
        return _archive(self.location).open(self.member) if self.member else open(self.location, "rb")

    def stamp(self) -> tuple[str, str, int, int, int]:
        """Changes whenever the content may have. No copying tool can set a ctime back."""
        status = os.stat(self.location)
        return os.path.realpath(self.location), self.member, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def exists(path: Path) -> bool:
    return path.exists() or next(_members(path), None) is not None


def walk(path: Path) -> Iterator[File]:
    """Every file at or under ``path``, in the order of their names, entering zips but no hidden folder."""
    if path.is_dir():
        yield from _walk_folder(str(path), set())
    elif path.is_file():
        yield from _open_out(str(path))
    else:
        yield from _members(path)


def _walk_folder(folder: str, ancestors: set[str]) -> Iterator[File]:
    real = os.path.realpath(folder)
    if real in ancestors:  # a link that leads in a circle
        return
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        yield File(folder, fault=StudyError(folder, f"cannot be listed: {error.strerror}"))
        return
    if INPUT_STAMPS in names:  # a folder of our results, whose masks and key slices are no studies
        names = [name for name in names if not RESULT_NAME.fullmatch(name)]
    for name in names:
        path = os.path.join(folder, name)
        if os.path.isfile(path):
            yield from _open_out(path)
        elif os.path.isdir(path) and not is_hidden(name):
            yield from _walk_folder(path, ancestors | {real})


def _open_out(path: str) -> Iterator[File]:
    file = File(path)
    yield from _walk_zip(path) if file.has_suffix(*ARCHIVE_SUFFIXES) and not file.hidden else [file]


def _members(path: Path) -> Iterator[File]:
    for archive in path.parents:
        if archive.name.lower().endswith(ARCHIVE_SUFFIXES) and archive.is_file():
            yield from _walk_zip(str(archive), path.relative_to(archive).as_posix())


def _walk_zip(path: str, inside: str = "") -> Iterator[File]:
    try:
        archive = _archive(path)
    except READ_ERRORS as error:
        yield File(path, fault=StudyError(path, f"cannot be read as a zip or tar: {cause_of(error, File(path))}"))
        return
    if archive.unzipped_bytes > MAX_UNZIPPED_BYTES:
        yield File(path, fault=StudyError(path, f"unzips to more than the limit of {MAX_UNZIPPED_BYTES:,} bytes"))
        return
    for name in archive.names_under(inside):
        if name.endswith("/") or any(is_hidden(folder) for folder in Path(name).parts[:-1]):
            continue
        fault = None
        if archive.getinfo(name).file_size > MAX_UNZIPPED_FILE_BYTES:
            fault = StudyError(File(path, name), f"unzips to more than the limit of {MAX_UNZIPPED_FILE_BYTES:,} bytes")
        elif name.lower().endswith(ARCHIVE_SUFFIXES):
            fault = StudyError(File(path, name), "is an archive inside an archive; unpack the outer one")
        yield File(path, name, fault)


class _Archive(zipfile.ZipFile):
    """A zip in which one study is found without passing all the others."""

    def __init__(self, path: str) -> None:
        super().__init__(path if path.lower().endswith(".zip") else _as_zip(path))
        self._names = sorted(self.namelist())
        self.unzipped_bytes = sum(entry.file_size for entry in self.infolist())

    def names_under(self, inside: str) -> list[str]:
        if not inside:
            return self._names
        if inside in self.NameToInfo:
            return [inside]
        return self._names[
            bisect_left(self._names, f"{inside}/") : bisect_left(self._names, f"{inside}0")
        ]  # 0 follows /


def _as_zip(tar_path: str) -> IO[bytes]:
    """A tar can only be read in order. Its copy has no name on disk, and so goes when the process does."""
    copy, total = tempfile.TemporaryFile(), 0  # noqa: SIM115
    with tarfile.open(tar_path) as tar, zipfile.ZipFile(copy, "w") as archive:
        for member in tar:
            total += member.size
            if member.size > MAX_UNZIPPED_FILE_BYTES or total > MAX_UNZIPPED_BYTES:
                raise tarfile.TarError("it unpacks to more than our limits")
            if (member.isfile() or member.islnk()) and (source := tar.extractfile(member)):
                with archive.open(os.path.normpath(member.name).lstrip("/"), "w", force_zip64=True) as target:
                    shutil.copyfileobj(source, target)
        while tar.fileobj.read(2**20):  # the checksum comes at the end
            pass
    return copy


def _archive(path: str) -> _Archive:
    return _open_archive(File(path).stamp())


@lru_cache(maxsize=8)
def _open_archive(stamp: tuple[str, str, int, int, int]) -> _Archive:
    return _Archive(stamp[0])


def unreadable(file: File, error: BaseException) -> StudyError:
    return StudyError(file, f"cannot be read: {cause_of(error, file)}")


def cause_of(error: BaseException, file: File) -> str:
    """Another library's complaint about a file, without the names by which that library may know it."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    cause = first_line(error)
    for name in filter(None, (os.path.abspath(file.location), file.location, file.member, Path(file.member).name)):
        cause = cause.replace(name, "the file")
    return cause
