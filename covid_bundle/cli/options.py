"""Arguments that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from covid_bundle.errors import SettingError
from covid_bundle.transfer.address import is_url


class Modality(StrEnum):
    ct = "ct"
    xray = "xray"


class Split(StrEnum):
    train = "train"
    val = "val"
    test = "test"
    all = "all"


SplitOption = Annotated[
    Split | None,
    typer.Option(
        help="The rows to use: by default test, or all if no model has seen any. Choose between models on val."
    ),
]
MODEL_HELP = "A run, an exported bundle, or the word shipped."
StackOption = Annotated[bool, typer.Option("--stack", help="Take each folder of pictures as the slices of one CT.")]
AccessionsOption = Annotated[
    list[str] | None,
    typer.Option("--accessions", help="Take only these from a DICOMweb server: a file, or numbers with commas."),
]
SendOption = Annotated[
    str | None, typer.Option(metavar="DESTINATION", help="Deliver the DICOM to TITLE@HOST:PORT or a DICOMweb address.")
]
ModelOption = Annotated[Path | None, typer.Option(help="A run or an exported bundle; by default the shipped model.")]
EXPORT_HELP = "A folder or zip of DICOM files, at any depth."
DATA_HELP = "A cohort table, a Decathlon-style JSON list, or a folder with one subfolder a class."
RecipeOption = Annotated[str | None, typer.Option(help="The name of a recipe, or a YAML file.")]
EpochsOption = Annotated[int | None, typer.Option(min=1, help="By default the recipe's.")]
SettingsOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Any other setting of train.json.")
]


def chosen_accessions(given: list[str] | None, sources: list[str]) -> list[str]:
    if not given:
        return []
    if not all(map(is_url, sources)):
        raise SettingError("--accessions chooses among the studies of a DICOMweb address, and of nothing else.")
    from covid_bundle.cohort.accessions import read_accessions

    return read_accessions(given)


def chosen_settings(settings: list[str] | None, **options: Any) -> dict[str, Any]:
    """Those of ``--set``, and over them the options that were used."""
    used = {name: value for name, value in options.items() if value is not None}
    return dict(map(_parse_setting, settings or ())) | used


def _parse_setting(text: str) -> tuple[str, Any]:
    import yaml

    name, equals, value = text.partition("=")
    try:
        if equals:
            return name, yaml.safe_load(value)
    except yaml.YAMLError:
        pass
    raise SettingError(f"--set takes NAME=VALUE, with a value as in YAML, not {text!r}.")
