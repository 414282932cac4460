"""DICOM goes in, and DICOM and JSON come out.

The SDK's own operators are not used: they wrap negative Hounsfield units round, and swap unequal pixel spacings.
"""

import logging
import os
from pathlib import Path
from typing import Any

from monai.deploy.conditions import CountCondition
from monai.deploy.core import Application, Fragment, Operator, RuntimeEnv, parse_args

from covid_bundle.errors import CovidBundleError
from covid_bundle.formats import METADATA
from covid_bundle.imaging import find_scans
from covid_bundle.scoring import BatchScorer

logging.getLogger("pydicom").disabled = True  # it may quote a header


class ScoreStudies(Operator):
    """Holoscan would bury an exception in pages of its own, so one that we expect is kept in ``failure``."""

    def __init__(
        self, fragment: Fragment, *conditions: Any, studies: Path, scorer: BatchScorer, **options: Any
    ) -> None:
        self.studies = studies
        self.scorer = scorer
        self.failure: Exception | None = None
        super().__init__(fragment, *conditions, **options)

    def compute(self, op_input: Any, op_output: Any, context: Any) -> None:
        broken = 0
        try:
            for result in self.scorer.results(find_scans(self.studies)):
                print(f"{result.status}: {result.label or result.reason}", flush=True)
                broken += result.status == "error"
            for caveat in self.scorer.model.info.caveats:
                print(caveat, flush=True)
            self.scorer.fail_if_broken(broken)
        except (CovidBundleError, OSError) as error:
            self.failure = error


class CovidApplication(Application):
    """Takes ``-i``, ``-o`` and ``-m`` or, in an application package, the same from Holoscan's variables."""

    def compose(self) -> None:
        arguments, usual = parse_args(self.argv), RuntimeEnv()
        model = _bundle(arguments.model or os.environ.get("HOLOSCAN_MODEL_PATH"))
        scorer = BatchScorer(model, Path(arguments.output or usual.output), ["dicom"])
        studies = Path(arguments.input or usual.input)
        self.operator = ScoreStudies(self, CountCondition(self, 1), studies=studies, scorer=scorer, name="score")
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
