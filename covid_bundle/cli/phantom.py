from pathlib import Path
from typing import Annotated

import typer


def phantom(
    folder: Annotated[Path, typer.Argument(help="A new folder.")],
    studies: Annotated[int, typer.Option(min=1, max=100_000, help="Every second one is positive.")] = 30,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other patients.")] = 0,
    lesion_share: Annotated[
        float, typer.Option(min=0.01, max=1, help="The part of a positive's lung slices with ground glass.")
    ] = 0.35,
) -> None:
    """Write a cohort of synthetic chest CT studies as DICOM, with cohort.csv and labels.csv."""
    from covid_bundle.phantoms.export import write_phantom_cohort

    table = write_phantom_cohort(folder, studies=studies, seed=seed, lesion_share=lesion_share)
    print(f"Wrote {studies} studies and {table}")
