"""A folder of results: one JSON file a study, and one CSV of them all."""

import hashlib
import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covid_bundle import __version__, formats
from covid_bundle.errors import ModelError, SettingError, StudyError
from covid_bundle.formats import DIGEST_LENGTH, INPUT_STAMPS, RESULT_NAME, RESULTS_INDEX, RESULTS_TABLE
from covid_bundle.imaging import Scan
from covid_bundle.imaging.outlining.lobes import LobeMasks
from covid_bundle.inference.model import ModelInfo
from covid_bundle.inference.result import Result
from covid_bundle.output import DRAFT_NAME, remove, write_csv, write_text
from covid_bundle.settings import Modality
from covid_bundle.transfer.address import is_url

logger = logging.getLogger(__name__)
FIRST_COLUMNS = ("source", "series_uid", "status", "label")
AFTER_PROBABILITIES = ("calibrated", "threshold", "lung_mm", "model", "reason", "caveats", "coverage")
ID_COLUMNS = ("patient_id", "accession", "study_uid", "study_date")
INDEX_WORDS = b"results.csv has each study's path"  # in every release's index


@dataclass(frozen=True)
class Entry:
    """Where a study's result goes. ``stamp`` changes with anything that could change the result."""

    name: str
    digest: str
    stamp: str

    @classmethod
    def of(cls, scan: Scan, info: ModelInfo, modality: Modality | None, lobes: LobeMasks | None = None) -> "Entry":
        """Take it before the study is read, so that a file that changes meanwhile is read again next time."""
        source, stamp = scan.source if is_url(scan.source) else os.path.abspath(scan.source), ""
        conditions: tuple[object, ...] = (
            __version__,
            info.preprocessing,
            info.study_rule,
            info.image_decision,
            info.study_decision,
            modality,
        )
        if lobes:
            conditions += tuple(lobes.stamp(scan))
        with suppress(OSError, StudyError):
            stamp = _digest(scan.source, conditions, scan.stamp())
        return cls(scan.name, _digest(source, scan.key, info.id)[:DIGEST_LENGTH], stamp)

    @property
    def stem(self) -> str:
        return re.sub(r"[^\w-]+", "_", self.name)[:40] + f"-{self.digest}"


class ResultFolder:
    """Each result is kept as soon as it exists, and only the same study under the same model ever replaces it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._opened_at = time.time()
        self._unreadable: set[Path] = set()
        # By digest, since a study's name has not been the same in every release.
        self._found = {file.stem[-DIGEST_LENGTH:]: file for file in self._result_files()}

    def _result_files(self) -> list[Path]:
        return sorted(self.path.glob(f"[!.]*-{'[0-9a-f]' * DIGEST_LENGTH}.json"))

    def _file(self, entry: Entry) -> Path:
        return self.path / f"{entry.stem}.json"

    def has_index(self, model_id: str = "") -> bool:
        """One that we wrote, for that model or for any."""
        index = self.path / RESULTS_INDEX
        page = index.read_bytes() if index.is_file() else b""
        return INDEX_WORDS in page and model_id.encode() in page

    def refuse_foreign_files(self, with_index: bool) -> None:
        """The summaries' names are common ones."""
        table, index = self.path / RESULTS_TABLE, self.path / RESULTS_INDEX
        if table.exists() and not table.read_bytes().startswith(",".join(FIRST_COLUMNS).encode()):
            foreign = table
        elif with_index and index.exists() and not self.has_index():
            foreign = index
        else:
            return
        raise SettingError(f"{foreign} is not as we wrote it, and we do not overwrite it; choose another output.")

    def withdraw(self, entry: Entry) -> list[str]:
        """Remove a result that no longer holds, with its outputs, and return their kinds."""
        (self.path / INPUT_STAMPS).mkdir(parents=True, exist_ok=True)
        (self.path / INPUT_STAMPS / entry.digest).unlink(missing_ok=True)
        stored = self._found.pop(entry.digest, self._file(entry))
        with suppress(FileNotFoundError, ModelError):
            files = formats.RESULT.read(stored).get("files", {})
            for name in files.values():
                if entry.digest in name and name == Path(name).name:
                    remove(self.path / name)
            stored.unlink()
            return list(files)
        return []

    def remove_drafts(self) -> None:
        """Of results, left by a process that was killed before this one began."""
        for path in list(self.path.iterdir()):
            draft = DRAFT_NAME.fullmatch(path.name)
            if draft and (RESULT_NAME.fullmatch(draft[1]) or draft[1] in (RESULTS_TABLE, RESULTS_INDEX)):
                with suppress(FileNotFoundError):
                    if path.stat().st_mtime < self._opened_at:
                        remove(path)

    def earlier(self, entry: Entry) -> Result | None:
        """The stored result, if scoring again would give the same. A study that was broken gets another try."""
        with suppress(FileNotFoundError, ModelError, KeyError, TypeError):
            if entry.stamp and (self.path / INPUT_STAMPS / entry.digest).read_text() == entry.stamp:
                result = Result.from_dict(formats.RESULT.read(self._file(entry)))
                return None if result.status == "error" else result
        return None

    def add(self, entry: Entry, result: Result) -> None:
        write_text(self._file(entry), result.to_json() + "\n")
        write_text(self.path / INPUT_STAMPS / entry.digest, entry.stamp)

    def write_summary(self) -> None:
        """Write every result in the folder as a row, whichever call made it."""
        classes: dict[str, None] = {}
        measured: dict[str, None] = {}
        for row in self.rows():
            classes |= dict.fromkeys(_by_class(row))
            measured |= dict.fromkeys(_measurements(row))
        write_csv(
            self.path / RESULTS_TABLE,
            [*FIRST_COLUMNS, *classes, *AFTER_PROBABILITIES, *ID_COLUMNS, *measured],
            self.rows(),
        )

    def rows(self) -> Iterator[dict[str, Any]]:
        for file in self._result_files():
            try:
                result = formats.RESULT.read(file)
                result |= {"slices": None, "caveats": " ".join(result.get("caveats", ()))}
                yield result | _by_class(result) | _measurements(result)
            except (ModelError, KeyError, AttributeError):
                if file not in self._unreadable:
                    logger.warning("%s is no result that we can read, and is left out of the summary.", file)
                self._unreadable.add(file)


def _by_class(result: dict[str, Any]) -> dict[str, float]:
    return {f"p_{name}": value for name, value in (result["probabilities"] or {}).items()}


def _measurements(result: dict[str, Any]) -> dict[str, float]:
    """All figures of both lungs and of each side, and the opacity of each zone and lobe."""
    lungs = result.get("lungs") or {}
    cells = {name: value for name, value in lungs.items() if isinstance(value, int | float)}
    for side in ("right", "left"):
        cells |= {f"{side}_{name}": value for name, value in lungs.get(side, {}).items()}
    for kind, regions in (("zone", lungs.get("zones")), ("lobe", lungs.get("lobes"))):
        cells |= {f"{name}_{kind}_opacity_percent": own["opacity_percent"] for name, own in (regions or {}).items()}
    return cells


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
