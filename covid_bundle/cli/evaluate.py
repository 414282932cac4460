import json as jsonlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from covid_bundle.cli.options import DATA_HELP, MODEL_HELP, SplitOption
from covid_bundle.cli.terminal import print_table, printable

if TYPE_CHECKING:
    from covid_bundle.evaluation.assessment import Assessment
    from covid_bundle.evaluation.outlines.assessment import OutlineAssessment


def evaluate(
    model: Annotated[Path, typer.Argument(help=MODEL_HELP)],
    data: Annotated[Path, typer.Argument(help=DATA_HELP)],
    split: SplitOption = None,
    by: Annotated[
        list[str] | None, typer.Option(help="A column to group by, beside site, scanner, sex and age.")
    ] = None,
    against: Annotated[
        list[str] | None, typer.Option(help="A column of numbers to set beside the model, or opacity_percent.")
    ] = None,
    prevalence: Annotated[float | None, typer.Option(help="For predictive values; by default the cases' own.")] = None,
    output: Annotated[Path | None, typer.Option(help="A folder for the page, the JSON and each prediction.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure a model against labels, masks or both, with 95 % intervals."""
    from covid_bundle.evaluation.assessment import Assessment, score_slices
    from covid_bundle.evaluation.joint import labelled_subset
    from covid_bundle.evaluation.outlines.assessment import assess_outlines
    from covid_bundle.inference import Predictor

    predictor, assessment = Predictor(model), None
    outlines = assess_outlines(predictor.model, data, split and split.value, by or ())
    if subset := labelled_subset(predictor.model, data, split and split.value, outlines):
        scores = score_slices(predictor, subset)
        assessment = Assessment(predictor.model.info, subset, scores, by or (), {}, against or (), prevalence)
    print_evaluation(assessment, outlines, output, json)


def print_evaluation(
    assessment: "Assessment | None", outlines: "OutlineAssessment | None", output: Path | None, json: bool
) -> None:
    """Write its report too, if there is an ``output``."""
    from covid_bundle.evaluation.joint import joint_report

    if output:
        from covid_bundle.reports.evaluation import write_evaluation

        page = write_evaluation(assessment, output, outlines)
    if json:
        print(jsonlib.dumps(joint_report(assessment, outlines), allow_nan=False))
        return
    if assessment:
        _print_labels(assessment.report)
    if outlines:
        _print_outlines(outlines.report)
    if output:
        print(f"The report is {page}")


def _print_labels(report: dict[str, Any]) -> None:
    from covid_bundle.reports.wording import CLINICAL_NAMES, METRIC_NAMES, format_estimate, level_titles

    levels = {f"{title} (n = {report[level]['n']})": report[level] for level, title in level_titles(report).items()}
    print_table(
        [f"Split: {report['split']}", *levels],
        (
            [name, *(format_estimate(each["overall"][metric]) for each in levels.values())]
            for metric, name in METRIC_NAMES.items()
        ),
    )
    if clinical := report["clinical"]:
        figures = [(name, clinical["overall"][metric]) for metric, name in CLINICAL_NAMES.items()]
        for column, own in report["against"].items():
            figures += [(f"AUC of {column}", own["auc"]), ("The model's AUC minus that", own["difference"])]
        print()
        print_table(
            [f"At a prevalence of {clinical['prevalence']:.3f}", f"By {report['unit']}"],
            ([name, format_estimate(figure)] for name, figure in figures),
        )
    for caveat in report["caveats"]:
        print(printable(caveat))


def _print_outlines(report: dict[str, Any]) -> None:
    from covid_bundle.reports.wording import OUTLINE_METRIC_NAMES, format_estimate

    figures = {name: report["overall"][metric] for metric, name in OUTLINE_METRIC_NAMES.items()}
    print_table(
        [f"Split: {report['split']}", "Outlines", "Studies"],
        ([name, format_estimate(figure), figure["n"]] for name, figure in figures.items()),
    )
    for caveat in report["caveats"]:
        print(printable(caveat))
