from pathlib import Path
from typing import Annotated

import typer

from covid_bundle.cli.options import ModelOption


def label(
    studies: Annotated[str, typer.Argument(help="A folder of studies, or the address of a DICOMweb server.")],
    model: ModelOption = None,
    work: Annotated[Path, typer.Option(help="The folder for labels and fine-tuned models.")] = Path("labelling"),
    host: Annotated[str, typer.Option(help="There is no login: whoever reaches it sees all.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
) -> None:
    """Start a MONAI Label server."""
    from covid_bundle.errors import SettingError
    from covid_bundle.inference import load_model
    from covid_bundle.integrations.label.server import serve

    if work.resolve().is_relative_to(Path(studies).resolve()):
        raise SettingError(f"{work} lies within the studies, which are never written to; choose another --work.")
    serve(studies, load_model(model), work, host, port)
