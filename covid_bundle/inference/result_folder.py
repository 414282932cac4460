"""A folder of results: one JSON file a study, and one CSV of them all."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from covid_bundle.imaging import Scan
from covid_bundle.inference.result import Result
from covid_bundle.output import write_csv, write_text

SUMMARY = "results.csv"
COLUMNS = ("source", "series_uid", "status", "label", "calibrated", "threshold", "lung_mm", "model", "reason")
DIGEST_LENGTH = 12


class ResultFolder:
    """Each result is kept as soon as it exists, and only the same study under the same model ever replaces it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def add(self, scan: Scan, result: Result) -> None:
        source = os.path.abspath(scan.source)
        digest = hashlib.sha256(ascii((source, scan.key, result.model)).encode()).hexdigest()[:DIGEST_LENGTH]
        name = re.sub(r"[^\w-]+", "_", Path(source).name)[:40]
        write_text(self.path / f"{name}-{digest}.json", result.to_json() + "\n")

    def write_summary(self) -> None:
        """Write every result in the folder as a row, whichever call made it."""
        classes = dict.fromkeys(column for row in self._rows() for column in row if column.startswith("p_"))
        if self.path.is_dir():
            write_csv(self.path / SUMMARY, [*COLUMNS[:4], *classes, *COLUMNS[4:]], self._rows())

    def _rows(self) -> Iterator[dict[str, Any]]:
        for file in sorted(self.path.glob(f"[!.]*-{'[0-9a-f]' * DIGEST_LENGTH}.json")):
            result = json.loads(file.read_bytes())
            yield result | {f"p_{name}": value for name, value in (result["probabilities"] or {}).items()}
