"""A folder of results: one JSON file a study, and one CSV of them all."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covid_bundle import __version__, formats
from covid_bundle.errors import ModelError
from covid_bundle.formats import INPUT_STAMPS, RESULTS_TABLE
from covid_bundle.imaging import Scan
from covid_bundle.imaging.outlining.lobes import LobeMasks
from covid_bundle.inference.model import ModelInfo
from covid_bundle.inference.result import Result
from covid_bundle.output import write_csv, write_text
from covid_bundle.settings import Modality

FIRST_COLUMNS = ("source", "series_uid", "status", "label")
AFTER_PROBABILITIES = ("calibrated", "threshold", "lung_mm", "model", "reason", "caveats", "coverage")
DIGEST_LENGTH = 12


@dataclass(frozen=True)
class Entry:
    """Where a study's result goes. ``stamp`` changes with anything that could change the result."""

    name: str
    digest: str
    stamp: str

    @classmethod
    def of(cls, scan: Scan, info: ModelInfo, modality: Modality | None, lobes: LobeMasks | None = None) -> "Entry":
        """Take it before the study is read, so that a file that changes meanwhile is read again next time."""
        source, stamp = os.path.abspath(scan.source), ""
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
        with suppress(OSError):
            stamp = _digest(scan.source, conditions, [file.stamp() for file in scan.files])
        return cls(Path(source).name, _digest(source, scan.key, info.id)[:DIGEST_LENGTH], stamp)

    def stem(self, name: str | None = None) -> str:
        return re.sub(r"[^\w-]+", "_", name or self.name)[:40] + f"-{self.digest}"


class ResultFolder:
    """Each result is kept as soon as it exists, and only the same study under the same model ever replaces it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def earlier(self, entry: Entry) -> Result | None:
        """The stored result, if scoring again would give the same. A study that was broken gets another try."""
        with suppress(FileNotFoundError, ModelError):
            if entry.stamp and (self.path / INPUT_STAMPS / entry.digest).read_text() == entry.stamp:
                result = Result.from_dict(formats.RESULT.read(self.path / f"{entry.stem()}.json"))
                return None if result.status == "error" else result
        return None

    def add(self, entry: Entry, result: Result) -> None:
        (self.path / INPUT_STAMPS / entry.digest).unlink(missing_ok=True)
        write_text(self.path / f"{entry.stem()}.json", result.to_json() + "\n")
        write_text(self.path / INPUT_STAMPS / entry.digest, entry.stamp)

    def write_summary(self) -> None:
        """Write every result in the folder as a row, whichever call made it."""
        classes: dict[str, None] = {}
        measured: dict[str, None] = {}
        for row in self.rows():
            classes |= dict.fromkeys(_by_class(row))
            measured |= dict.fromkeys(_measurements(row))
        write_csv(self.path / RESULTS_TABLE, [*FIRST_COLUMNS, *classes, *AFTER_PROBABILITIES, *measured], self.rows())

    def rows(self) -> Iterator[dict[str, Any]]:
        for file in sorted(self.path.glob(f"[!.]*-{'[0-9a-f]' * DIGEST_LENGTH}.json")):
            result = formats.RESULT.read(file)
            result |= {"slices": None, "caveats": " ".join(result.get("caveats", ()))}
            yield result | _by_class(result) | _measurements(result)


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
