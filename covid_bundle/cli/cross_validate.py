from pathlib import Path
from typing import Annotated

import typer

from covid_bundle.cli.evaluate import print_evaluation
from covid_bundle.cli.options import DATA_HELP, EpochsOption, RecipeOption, SettingsOption, chosen_settings


def cross_validate(
    data: Annotated[Path, typer.Argument(help=DATA_HELP)],
    output: Annotated[Path, typer.Option(help="A new folder for the folds' runs and the report.")],
    folds: Annotated[int, typer.Option(min=2, help="How many groups of patients to leave out in turn.")] = 5,
    leave_out: Annotated[str | None, typer.Option(help="Leave out each value of this column, such as site.")] = None,
    recipe: RecipeOption = None,
    epochs: EpochsOption = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the folds in --output.")] = False,
    settings: SettingsOption = None,
) -> None:
    """Train once for each fold, and report on every case as scored by the model that never saw it."""
    from covid_bundle import processes
    from covid_bundle.evaluation.outlines.assessment import OutlineAssessment
    from covid_bundle.workflows.cross_validation import cross_validate

    chosen = chosen_settings(settings, epochs=epochs)
    pooled = cross_validate(
        data, output, folds=folds, leave_out=leave_out, recipe=recipe, resume=resume, settings=chosen
    )
    if processes.is_first():
        if isinstance(pooled, OutlineAssessment):
            print_evaluation(None, pooled, output, json=False)
        else:
            print_evaluation(pooled, None, output, json=False)
