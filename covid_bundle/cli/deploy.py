from pathlib import Path
from typing import Annotated

import typer

from covid_bundle.cli.options import EXPORT_HELP, ModelOption


def deploy(
    studies: Annotated[Path, typer.Argument(help=EXPORT_HELP, exists=True)],
    output: Annotated[Path, typer.Option(help="A folder for each study's JSON and DICOM.")],
    model: ModelOption = None,
) -> None:
    """Run the MONAI Deploy app."""
    from covid_bundle.inference import load_model
    from covid_bundle.integrations.deploy.launch import run_app

    run_app([f"--input={studies}", f"--output={output}", f"--model={load_model(model).root}"])
