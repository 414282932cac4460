from pathlib import Path
from typing import Annotated

import typer

from covid_bundle.cli.options import SplitOption
from covid_bundle.cli.terminal import print_table, printable

SHOWN = ("accuracy", "sensitivity", "specificity", "f1", "auc")


def compare(
    runs: Annotated[list[Path], typer.Argument(help="Runs, exported bundles, or the word shipped.")],
    data: Annotated[Path | None, typer.Option(help="The cases to use; by default the first run's.")] = None,
    split: SplitOption = None,
    output: Annotated[Path | None, typer.Option(help="A folder for the page, the JSON and the table.")] = None,
) -> None:
    """Compare models on the same cases, with a paired interval for each difference."""
    from covid_bundle.evaluation.comparison import compare_models
    from covid_bundle.reports.comparison import caveats, write_comparison
    from covid_bundle.reports.wording import METRIC_NAMES, format_estimate

    comparison = compare_models(runs, data, split and split.value)
    models, titles = comparison["models"], [METRIC_NAMES[metric] for metric in SHOWN]
    print_table(
        [f"Split: {comparison['split']} (n = {comparison['n']})", *titles, "Parameters", "Change", "ms a slice"],
        (
            [
                model["name"],
                *(format_estimate(model["overall"][metric]) for metric in SHOWN),
                f"{model['parameters']:,}",
                f"{model['parameter_change_rate']:+.1%}",
                f"{model['ms_per_slice']:.1f}",
            ]
            for model in models
        ),
    )
    if differences := [each for each in comparison["differences"] if each["against"] == models[0]["name"]]:
        print()
        rows = ([each["model"], *(format_estimate(each[metric]) for metric in SHOWN)] for each in differences)
        print_table([f"Minus {models[0]['name']}", *titles], rows)
    for caveat in caveats(models):
        print(printable(caveat))
    if output:
        print(f"The report is {write_comparison(comparison, output)}")
