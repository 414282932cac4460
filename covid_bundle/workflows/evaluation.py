"""The evaluation workflow."""

import logging
from pathlib import Path
from typing import Any

from monai.engines import SupervisedEvaluator

from covid_bundle import processes
from covid_bundle.evaluation.assessment import Assessment
from covid_bundle.evaluation.joint import joint_report
from covid_bundle.evaluation.outlines.assessment import OutlineAssessment
from covid_bundle.evaluation.subset import Subset
from covid_bundle.inference import ModelInfo
from covid_bundle.reports.wording import METRIC_NAMES, OUTLINE_METRIC_NAMES, format_estimate
from covid_bundle.training import SliceScores

logger = logging.getLogger(__name__)


def evaluate(
    *,
    info: ModelInfo,
    subset: Subset | None,
    evaluator: SupervisedEvaluator | None,
    scores: SliceScores,
    by: str | list[str],
    output_dir: str | Path | None,
    outlines: OutlineAssessment | None = None,
    against: str | list[str] | None = None,
    prevalence: float | None = None,
) -> Path | None:
    """Returns the report's page, in the process that writes it. Without labels there is no ``subset``."""
    from covid_bundle.reports.evaluation import write_evaluation  # here, since only this workflow needs Matplotlib

    if evaluator:
        evaluator.run()
    if not processes.is_first():
        return None
    assessment = Assessment(info, subset, scores.probabilities(), by, {}, against or (), prevalence) if subset else None
    report = joint_report(assessment, outlines)
    page = write_evaluation(assessment, Path(str(output_dir or f"evaluation/{info.id}-{report['split']}")), outlines)
    if assessment:
        _log(report["by_image"]["overall"], METRIC_NAMES, report["caveats"])
    if outlines:
        _log(outlines.report["overall"], OUTLINE_METRIC_NAMES, outlines.report["caveats"])
    logger.info("The report on %d cases is %s", report["n"], page)
    return page


def _log(figures: dict[str, Any], names: dict[str, str], caveats: list[str]) -> None:
    for metric, estimate in figures.items():
        logger.info("%s: %s", names[metric], format_estimate(estimate))
    for caveat in caveats:
        logger.warning(caveat)
