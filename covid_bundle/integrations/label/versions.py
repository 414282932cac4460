"""The model that the server started with, and those fine-tuned from it."""

from functools import lru_cache
from pathlib import Path

from covid_bundle.errors import SettingError
from covid_bundle.formats import BUNDLE_IN_RUN
from covid_bundle.inference import Predictor, load_model

ORIGINAL, LATEST = "original", "latest"


class Versions:
    """Each fine-tuning is a run of its own, numbered from 1, so no model is ever replaced."""

    def __init__(self, original: Path, work: Path) -> None:
        self.original = load_model(original)
        self.folder = work / "models" / self.original.info.id

    def finished(self) -> dict[str, Path]:
        runs = (run for run in self._runs() if (run / BUNDLE_IN_RUN).is_dir())
        return {ORIGINAL: self.original.root} | {run.name: run for run in runs}

    def next_run(self) -> Path:
        return self.folder / str(max((int(run.name) for run in self._runs()), default=0) + 1)

    def load(self, version: object = None) -> Predictor:
        finished = self.finished()
        name = list(finished)[-1] if version in (None, LATEST) else str(version)
        if name not in finished:
            raise SettingError(f"There is no version {name!r}; choose from {', '.join([LATEST, *finished])}.")
        return _open(finished[name])

    def _runs(self) -> list[Path]:
        return sorted((run for run in self.folder.glob("*") if run.name.isdecimal()), key=lambda run: int(run.name))


@lru_cache(maxsize=3)
def _open(path: Path) -> Predictor:
    return Predictor(path)
