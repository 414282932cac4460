"""Fine-tuning on the readers' answers."""

import json
import logging
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monailabel.interfaces.tasks.train import TrainTask

from covid_bundle.errors import CohortError
from covid_bundle.formats import TABLE_IN_FOLDER
from covid_bundle.integrations.label import held_out
from covid_bundle.integrations.label.datastore import Studies
from covid_bundle.integrations.label.tables import MASKS_TABLE, agreed_cases, write_tables
from covid_bundle.integrations.label.versions import DEFAULT, Versions
from covid_bundle.output import remove

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Part:
    """One of a model's two networks, and how it is fine-tuned."""

    description: str
    table: str
    without_table: str
    options: dict[str, float]
    figures: Sequence[str]


OUTLINER = Part(
    "Fine-tune the outlining network on all saved outlines, into a new version.",
    MASKS_TABLE,
    "No study has outlines yet; training needs those of two or more patients.",
    {"epochs": 10, "learning_rate": 0.001},
    held_out.OUTLINE_FIGURES,
)
CLASSIFIER = Part(
    "Fine-tune the classifier on all saved labels, into a new version.",
    TABLE_IN_FOLDER,
    "No study has a label yet; training needs two or more of each of two classes.",
    {"epochs": 8, "learning_rate": 0.0002},
    held_out.LABEL_FIGURES,
)


class FineTune(TrainTask):
    """The network starts from the original, which has seen no study that validates it. The other is the default's."""

    def __init__(self, versions: Versions, part: Part) -> None:
        super().__init__(part.description)
        self.versions = versions
        self.part = part

    def config(self) -> dict[str, Any]:
        return self.part.options

    def __call__(self, request: dict[str, Any], datastore: Studies) -> dict[str, Any]:
        serving, run = self.versions.load(), self.versions.next_run()
        remove(data := run.with_name(f"{run.name}_data"))
        models = self.versions.folder.parent
        earlier = [*models.glob("*/[0-9]*.csv"), *models.glob("*/*_data/*.csv")]
        cases = held_out.with_splits(agreed_cases(datastore.catalogue, datastore.readings, data), earlier)
        write_tables(cases, data)
        if not (data / self.part.table).exists():
            raise CohortError(self.part.without_table)
        options = {name: request.get(name, usual) for name, usual in self.part.options.items()}
        _train(data / self.part.table, run, *self._starting_point(serving.model.root, options))

        tuned = self.versions.load(run.name)
        before, after = (held_out.held_out_figures(each, cases, data) for each in (serving, tuned))
        reason = held_out.why_not_default(before, after, self.part.figures)
        verdict = {DEFAULT: reason is None, "reason": reason, "held_out": {"before": before, "after": after}}
        self.versions.note(run, verdict)
        logger.info("Version %s is %s", run.name, f"not the default. {reason}" if reason else "now the default.")
        info = tuned.model.info
        trained = info.outliner if self.part is OUTLINER and info.outliner else info
        return {"version": run.name, "model": info.id, "run": str(run), "best": trained.training.best, **verdict}

    def _starting_point(self, serving: Path, options: dict[str, Any]) -> list[str]:
        original = self.versions.original.root
        initial, outliner = (serving, original) if self.part is OUTLINER else (original, serving)
        settings = options | {"initial_model": str(initial), "outliner": str(outliner)}
        recipe = ["--recipe=outlining"] if self.part is OUTLINER else []
        return [*recipe, *(f"--set={name}={json.dumps(value)}" for name, value in settings.items())]


def _train(table: Path, run: Path, *options: str) -> None:
    command, line = [sys.executable, "-m", "covid_bundle", "train", str(table), "--output", str(run), *options], ""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as training:
        for line in training.stderr or ():
            logger.info(line.rstrip())
    if training.returncode:
        raise CohortError(line.strip().removeprefix("Error: "))
