"""DICOM goes in, and DICOM and JSON come out.

The SDK's own operators are not used: they wrap negative Hounsfield units round, and swap unequal pixel spacings.
"""

import logging
import os
from pathlib import Path
from typing import Any

from monai.deploy.conditions import CountCondition
from monai.deploy.core import Application, Fragment, Operator, RuntimeEnv, parse_args

from covid_bundle.errors import CovidBundleError, StudyError
from covid_bundle.imaging import find_scans
from covid_bundle.inference import Predictor
from covid_bundle.inference.model import METADATA
from covid_bundle.reports.delivery import Delivery

logging.getLogger("pydicom").disabled = True  # it may quote a header


class ScoreStudies(Operator):
    """Holoscan would bury an exception in pages of its own, so one that we expect is kept in ``failure``."""

    def __init__(self, fragment: Fragment, *conditions: Any, studies: Path, delivery: Delivery, **options: Any) -> None:
        self.studies = studies
        self.delivery = delivery
        self.failure: Exception | None = None
        super().__init__(fragment, *conditions, **options)

    def compute(self, op_input: Any, op_output: Any, context: Any) -> None:
        broken = 0
        try:
            for result in self.delivery.results(find_scans(self.studies)):
                print(f"{result.status}: {result.label or result.reason}", flush=True)
                broken += result.status == "error"
            if broken:
                raise StudyError(f"{broken} of the studies could not be read; all results have been written.")
        except (CovidBundleError, OSError) as error:
            self.failure = error


class CovidApplication(Application):
    """Takes ``-i``, ``-o`` and ``-m`` or, in an application package, the same from Holoscan's variables."""

    def compose(self) -> None:
        given, usual = parse_args(self.argv), RuntimeEnv()
        predictor = Predictor(_bundle(given.model or os.environ.get("HOLOSCAN_MODEL_PATH")))
        delivery = Delivery(predictor, Path(given.output or usual.output), ["dicom"])
        studies = Path(given.input or usual.input)
        self.operator = ScoreStudies(self, CountCondition(self, 1), studies=studies, delivery=delivery, name="score")
        self.add_operator(self.operator)

    def run(self) -> None:
        super().run()
        if self.operator.failure:
            raise self.operator.failure


def _bundle(model: str | Path | None) -> Path | None:
    """A package holds the bundle in a folder of models, and the SDK's users are used to naming its model.ts."""
    if model is None:
        return None
    path = Path(model)
    inner = [metadata.parents[1] for metadata in path.glob(f"*/{METADATA}")]
    return path.resolve().parents[1] if path.is_file() else inner[0] if len(inner) == 1 else path
