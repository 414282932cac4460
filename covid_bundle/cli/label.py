from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from covid_bundle.cli.options import ModelOption
from covid_bundle.cli.terminal import print_table

if TYPE_CHECKING:
    from covid_bundle.integrations.label.catalogue import Catalogue


def label(
    studies: Annotated[str, typer.Argument(help="A folder of studies, or the address of a DICOMweb server.")],
    model: ModelOption = None,
    work: Annotated[Path, typer.Option(help="The folder for labels and fine-tuned models.")] = Path("labelling"),
    host: Annotated[str, typer.Option(help="There is no login: whoever reaches it sees all.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    export: Annotated[
        Path | None, typer.Option(help="Start no server, but write the labels and masks to this folder as tables.")
    ] = None,
) -> None:
    """Start a MONAI Label server."""
    from covid_bundle.errors import SettingError
    from covid_bundle.inference import load_model
    from covid_bundle.integrations.label.catalogue import Catalogue
    from covid_bundle.integrations.label.server import serve

    if work.resolve().is_relative_to(Path(studies).resolve()):
        raise SettingError(f"{work} lies within the studies, which are never written to; choose another --work.")
    if export:
        _export(Catalogue(studies, work, load_model(model)), export)
    else:
        serve(studies, load_model(model), work, host, port)


def _export(catalogue: "Catalogue", folder: Path) -> None:
    from covid_bundle.integrations.label.tables import export_labels

    if pairs := export_labels(catalogue, folder):
        print_table(
            list(pairs[0]),
            ([f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row.values()] for row in pairs),
        )
    print(f"Wrote the tables in {folder}")
