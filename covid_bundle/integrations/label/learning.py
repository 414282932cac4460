"""Learning from a user: which study to ask about next, and fine-tuning on the answers."""

import json
import logging
import subprocess
import sys
from pathlib import Path
from typing import Any

from monailabel.interfaces.tasks.scoring import ScoringMethod
from monailabel.interfaces.tasks.strategy import Strategy
from monailabel.interfaces.tasks.train import TrainTask

from covid_bundle.cohort.table import Case
from covid_bundle.errors import CohortError, StudyError
from covid_bundle.imaging.scan import DicomScan
from covid_bundle.inference import load_model
from covid_bundle.integrations.label.datastore import Studies
from covid_bundle.integrations.label.versions import Versions
from covid_bundle.output import write_csv, write_json

logger = logging.getLogger(__name__)
LEAST_CERTAIN = "least_certain"
SCORED_A_REQUEST = 30
TRAINING_OPTIONS = {"epochs": 8, "learning_rate": 0.0002}


class Certainty(ScoringMethod):
    """How far each unlabelled study's probability lies from the latest model's threshold; None if it has no score."""

    def __init__(self, versions: Versions) -> None:
        super().__init__("Score every unlabelled study, so that the least certain of them all can be offered.")
        self.versions = versions

    def __call__(self, request: dict[str, Any], datastore: Studies) -> dict[str, float | None]:
        predictor = self.versions.load()
        info, allowed, margins = predictor.model.info, request.get("limit", float("inf")), {}
        for image_id in datastore.get_unlabeled_images():
            file = datastore.work / "margins" / info.id / f"{image_id}.json"
            if not file.exists() and (allowed := allowed - 1) >= 0:
                try:
                    result = predictor.predict(datastore.scan(image_id))
                except StudyError:  # it may be back later
                    continue
                positive = (result.probabilities or {}).get(info.classes.positive)
                write_json(file, None if positive is None else abs(positive - (result.threshold or 0)))
            if file.exists():
                margins[image_id] = json.loads(file.read_bytes())
        return margins


class LeastCertain(Strategy):
    """A study that has been offered and passed over waits until the others have had their turn."""

    def __init__(self, certainty: Certainty) -> None:
        super().__init__("The unlabelled study whose probability is nearest the threshold.")
        self.certainty = certainty

    def __call__(self, request: dict[str, Any], datastore: Studies) -> dict[str, Any] | None:
        def priority(image_id: str) -> tuple[int, float]:
            offered = datastore.get_image_info(image_id).get("strategy", {}).get(LEAST_CERTAIN, {})
            return offered.get("ts", 0), margins[image_id]

        found = self.certainty({"limit": SCORED_A_REQUEST}, datastore)
        margins = {image_id: margin for image_id, margin in found.items() if margin is not None}
        chosen = min(margins, key=priority, default=None)
        return {"id": chosen, "margin": margins[chosen]} if chosen else None


class FineTune(TrainTask):
    """It always starts from the original model, which has seen none of the studies that will validate it."""

    def __init__(self, versions: Versions) -> None:
        super().__init__("Fine-tune the original model on all saved labels, into a new version.")
        self.versions = versions

    def config(self) -> dict[str, Any]:
        return TRAINING_OPTIONS

    def __call__(self, request: dict[str, Any], datastore: Studies) -> dict[str, Any]:
        run = self.versions.next_run()
        table = run.with_suffix(".csv")
        self._write_table(table, datastore)
        options = [f"--set={name}={json.dumps(request.get(name, usual))}" for name, usual in TRAINING_OPTIONS.items()]
        command = ["train", table, "--output", run, "--initial-model", self.versions.original.root, *options]
        line = ""
        with subprocess.Popen(
            [sys.executable, "-m", "covid_bundle", *map(str, command)], stderr=subprocess.PIPE, text=True
        ) as training:
            for line in training.stderr or ():
                logger.info(line.rstrip())
        if training.returncode:
            raise CohortError(line.strip().removeprefix("Error: "))
        info = load_model(run).info
        return {"version": run.name, "model": info.id, "run": str(run), "best": info.training.best}

    def _write_table(self, table: Path, datastore: Studies) -> None:
        labels = dict(datastore.labelled())
        positive, vague = datastore.classes.positive, datastore.classes.positive_or_not().names[0]
        if vague in labels.values():  # then all that is known of every study is whether it is positive
            labels = {image_id: label if label == positive else vague for image_id, label in labels.items()}
        rows = []
        for image_id, label in labels.items():
            try:
                scan = datastore.scan(image_id)
            except StudyError as error:
                logger.warning("Left out: %s", error)
                continue
            patient = scan.tags.patient_id if isinstance(scan, DicomScan) else None
            rows.append(Case(Path(scan.source), label, patient, "train", scan.key).to_row(table.parent))
        if not rows:
            raise CohortError("No study has a label yet; training needs two or more of each of two classes.")
        write_csv(table, list(rows[0]), rows)
