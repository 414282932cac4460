from pathlib import Path
from typing import Annotated

import typer

from covid_bundle.cli.options import DATA_HELP, EpochsOption, Modality, RecipeOption, SettingsOption, chosen_settings


def train(
    data: Annotated[Path, typer.Argument(help=DATA_HELP)],
    recipe: RecipeOption = None,
    output: Annotated[Path | None, typer.Option(help="The run's folder; by default a new one in runs/.")] = None,
    epochs: EpochsOption = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --output.")] = False,
    allow_shared_patients: Annotated[
        bool, typer.Option("--allow-shared-patients", help="Accept a split that has patients on both sides.")
    ] = False,
    modality: Annotated[Modality | None, typer.Option(help="What the images show; by default the recipe's.")] = None,
    positive_class: Annotated[str | None, typer.Option(help="The label that means COVID-19.")] = None,
    target_sensitivity: Annotated[float | None, typer.Option(help="Set the threshold to reach this, up to 1.")] = None,
    initial_model: Annotated[
        Path | None, typer.Option(help="A model to fine-tune: a run, an exported bundle, or the word shipped.")
    ] = None,
    settings: SettingsOption = None,
) -> None:
    """Train a model, and export it to bundle/ in the run's folder."""
    from covid_bundle.workflows.launch import training_workflow

    chosen = chosen_settings(
        settings,
        epochs=epochs,
        allow_shared_patients=allow_shared_patients or None,
        modality=modality and modality.value,
        positive_class=positive_class,
        target_sensitivity=target_sensitivity,
        initial_model=initial_model,
    )
    training_workflow(data, output, recipe=recipe, resume=resume, settings=chosen).run()
