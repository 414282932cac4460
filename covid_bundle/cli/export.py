from pathlib import Path
from typing import Annotated

import typer


def export(
    run: Annotated[Path, typer.Argument(help="A finished run.")],
    output: Annotated[Path, typer.Option(help="A new folder for the bundle.")],
    evaluation: Annotated[Path | None, typer.Option(help="A folder from evaluate, for the model card.")] = None,
) -> None:
    """Write a run's model as a MONAI bundle, and verify that its formats agree."""
    from covid_bundle.inference import load_model

    model = load_model(run)
    from covid_bundle.export import export_model  # after the quick check above, since torch is slow to load

    export_model(model, output, evaluation)
    print(f"Wrote and verified {output}")
