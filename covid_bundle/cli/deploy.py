from pathlib import Path
from typing import Annotated

import typer

from covid_bundle.cli.options import EXPORT_HELP, ModelOption
from covid_bundle.errors import SettingError


def deploy(
    studies: Annotated[Path, typer.Argument(help=EXPORT_HELP, exists=True)],
    output: Annotated[Path, typer.Option(help="A folder for each study's JSON and DICOM.")],
    model: ModelOption = None,
) -> None:
    """Run the MONAI Deploy app."""
    from covid_bundle.inference import load_model
    from covid_bundle.integrations.deploy.launch import SDK_PYTHON, run_app

    if not SDK_PYTHON.exists():
        raise SettingError("The MONAI Deploy App SDK is not installed; run python scripts/install.py deploy.")
    run_app([f"--input={studies}", f"--output={output}", f"--model={load_model(model).root}"], SDK_PYTHON)
