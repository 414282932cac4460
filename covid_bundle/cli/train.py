from pathlib import Path
from typing import Annotated, Any

import typer

from covid_bundle.cli.options import DATA_HELP, Modality
from covid_bundle.errors import SettingError


def train(
    data: Annotated[Path, typer.Argument(help=DATA_HELP)],
    recipe: Annotated[str | None, typer.Option(help="The name of a recipe, or a YAML file.")] = None,
    output: Annotated[Path | None, typer.Option(help="The run's folder; by default a new one in runs/.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="By default the recipe's.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --output.")] = False,
    allow_shared_patients: Annotated[
        bool, typer.Option("--allow-shared-patients", help="Accept a split that has patients on both sides.")
    ] = False,
    modality: Annotated[Modality | None, typer.Option(help="What the images show; by default the recipe's.")] = None,
    positive_class: Annotated[str | None, typer.Option(help="The label that means COVID-19.")] = None,
    target_sensitivity: Annotated[float | None, typer.Option(help="Set the threshold to reach this, up to 1.")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Any other setting of train.json.")
    ] = None,
) -> None:
    """Train a model, and export it to bundle/ in the run's folder."""
    from covid_bundle.workflows.launch import launch_training

    options = {
        "epochs": epochs,
        "allow_shared_patients": allow_shared_patients or None,
        "modality": modality and modality.value,
        "positive_class": positive_class,
        "target_sensitivity": target_sensitivity,
    }
    given = dict(map(_parse_setting, settings or ())) | {
        name: value for name, value in options.items() if value is not None
    }
    launch_training(data, output, recipe=recipe, resume=resume, settings=given)


def _parse_setting(text: str) -> tuple[str, Any]:
    import yaml

    name, equals, value = text.partition("=")
    try:
        if equals:
            return name, yaml.safe_load(value)
    except yaml.YAMLError:
        pass
    raise SettingError(f"--set takes NAME=VALUE, with a value as in YAML, not {text!r}.")
