import json as jsonlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from covid_bundle.cli.options import DATA_HELP, Split, SplitOption
from covid_bundle.cli.terminal import print_table, printable

if TYPE_CHECKING:
    from covid_bundle.evaluation.assessment import Assessment


def evaluate(
    model: Annotated[Path, typer.Argument(help="A run, an exported bundle, or the word shipped.")],
    data: Annotated[Path, typer.Argument(help=DATA_HELP)],
    split: SplitOption = Split.test,
    by: Annotated[list[str] | None, typer.Option(help="A column to group by, beside site and scanner.")] = None,
    output: Annotated[Path | None, typer.Option(help="A folder for the page, the JSON and each prediction.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure a model on labelled data, with 95 % intervals."""
    from covid_bundle.evaluation.assessment import Assessment, score_slices
    from covid_bundle.evaluation.subset import load_subset
    from covid_bundle.inference import Predictor

    predictor = Predictor(model)
    subset = load_subset(predictor.model, data, split.value)
    assessment = Assessment(predictor.model.info, subset, score_slices(predictor, subset), by or ())
    print_assessment(assessment, output, json)


def print_assessment(assessment: "Assessment", output: Path | None, json: bool) -> None:
    """Write its report too, if there is an ``output``."""
    from covid_bundle.reports.wording import METRIC_NAMES, format_estimate

    report = assessment.report
    if output:
        from covid_bundle.reports.evaluation import write_evaluation

        page = write_evaluation(assessment, output)
    if json:
        print(jsonlib.dumps(report, allow_nan=False))
        return
    levels = {
        f"By {name} (n = {found['n']})": found for name in ("image", "patient") if (found := report[f"by_{name}"])
    }
    print_table(
        [f"Split: {report['split']}", *levels],
        (
            [name, *(format_estimate(each["overall"][metric]) for each in levels.values())]
            for metric, name in METRIC_NAMES.items()
        ),
    )
    for caveat in report["caveats"]:
        print(printable(caveat))
    if output:
        print(f"The report is {page}")
