"""The model that the server started with, and those fine-tuned from it."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from covid_bundle.errors import SettingError
from covid_bundle.formats import BUNDLE_IN_RUN
from covid_bundle.inference import Model, Predictor
from covid_bundle.output import write_json

ORIGINAL, DEFAULT, LATEST = "original", "default", "latest"


class Versions:
    """Each fine-tuning is a run of its own, numbered from 1, so no model is ever replaced."""

    def __init__(self, original: Model, work: Path) -> None:
        self.original = original
        self.folder = work / "models" / original.info.id

    def finished(self) -> dict[str, Path]:
        runs = (run for run in self._runs() if (run / BUNDLE_IN_RUN).is_dir())
        return {ORIGINAL: self.original.root} | {run.name: run for run in runs}

    def default(self) -> str:
        """The latest that did no worse than the one before. Releases up to 0.3.0 judged none, and served each."""
        verdicts = {name: self.folder / f"{name}.json" for name in reversed(self.finished())}
        return next(
            name for name, file in verdicts.items() if not file.exists() or json.loads(file.read_bytes())[DEFAULT]
        )

    def next_run(self) -> Path:
        """It is not the default until it is judged to be."""
        run = self.folder / str(max((int(run.name) for run in self._runs()), default=0) + 1)
        self.note(run, {DEFAULT: False})
        return run

    def note(self, run: Path, verdict: dict[str, Any]) -> None:
        write_json(run.with_suffix(".json"), verdict)

    def load(self, version: object = None) -> Predictor:
        finished = self.finished()
        name = {DEFAULT: self.default(), LATEST: list(finished)[-1]}.get(str(version or DEFAULT), str(version))
        if name not in finished:
            raise SettingError(f"There is no version {name!r}; choose from {', '.join([DEFAULT, LATEST, *finished])}.")
        return _open(finished[name])

    def _runs(self) -> list[Path]:
        return sorted((run for run in self.folder.glob("*") if run.name.isdecimal()), key=lambda run: int(run.name))


@lru_cache(maxsize=3)
def _open(path: Path) -> Predictor:
    return Predictor(path)
