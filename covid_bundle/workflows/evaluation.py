"""The evaluation workflow."""

import logging
from pathlib import Path

from monai.engines import SupervisedEvaluator

from covid_bundle import processes
from covid_bundle.evaluation.assessment import Assessment
from covid_bundle.evaluation.subset import Subset
from covid_bundle.inference import ModelInfo
from covid_bundle.reports.wording import METRIC_NAMES, format_estimate
from covid_bundle.training import SliceScores

logger = logging.getLogger(__name__)


def evaluate(
    *,
    info: ModelInfo,
    subset: Subset,
    evaluator: SupervisedEvaluator,
    scores: SliceScores,
    by: str | list[str],
    output_dir: str | Path | None,
) -> Path | None:
    """Returns the report's page, in the process that writes it."""
    from covid_bundle.reports.evaluation import write_evaluation  # here, since only this workflow needs Matplotlib

    evaluator.run()
    if not processes.is_first():
        return None
    assessment = Assessment(info, subset, scores.probabilities(), [by] if isinstance(by, str) else by)
    page = write_evaluation(assessment, Path(str(output_dir or f"evaluation/{info.id}-{subset.split}")))
    for metric, estimate in assessment.report["by_image"]["overall"].items():
        logger.info("%s: %s", METRIC_NAMES[metric], format_estimate(estimate))
    for caveat in assessment.report["caveats"]:
        logger.warning(caveat)
    logger.info("The report on %d cases is %s", assessment.report["n"], page)
    return page
