"""A table may hold labels, masks or both, and a model is judged by whichever it holds."""

import logging
import os
from pathlib import Path
from typing import Any

from covid_bundle import formats
from covid_bundle.cohort.table import read_cases
from covid_bundle.errors import CohortError
from covid_bundle.evaluation.assessment import Assessment
from covid_bundle.evaluation.outlines.assessment import OutlineAssessment
from covid_bundle.evaluation.subset import Subset, load_subset
from covid_bundle.inference.model import Model

logger = logging.getLogger(__name__)


def labelled_subset(
    model: Model,
    data: str | os.PathLike[str] | None,
    split: str | None,
    outlines: OutlineAssessment | None,
    cache_dir: str | Path | None = None,
) -> Subset | None:
    """As ``load_subset``. But where masks have been judged, labels that are missing or of no use give None."""
    if outlines is None:
        return load_subset(model, data, split, cache_dir)
    if not any(case.label for case in read_cases(Path(str(data)), labelled=False)):
        return None
    try:
        return load_subset(model, data, outlines.split, cache_dir)
    except CohortError as error:
        logger.warning("Only the outlines are judged, and not the labels: %s", error)
        return None


def joint_report(assessment: Assessment | None, outlines: OutlineAssessment | None) -> dict[str, Any]:
    """What evaluation.json holds."""
    if outlines is None:
        assert assessment is not None
        return assessment.report
    own = outlines.report
    alone = {"model": outlines.model_id} | {name: own[name] for name in ("split", "n", "seen_in_training", "caveats")}
    return (assessment.report if assessment else formats.EVALUATION.stamp(alone)) | {"outlines": own}
