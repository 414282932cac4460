"""Arguments that several commands share."""

from enum import StrEnum
from typing import Annotated

import typer


class Modality(StrEnum):
    ct = "ct"
    xray = "xray"


class Split(StrEnum):
    train = "train"
    val = "val"
    test = "test"
    all = "all"


SplitOption = Annotated[
    Split, typer.Option(help="The rows to use. Choose between models on val; keep test for the end.")
]
EXPORT_HELP = "A folder or zip of DICOM files, at any depth."
DATA_HELP = "A cohort table, or a folder with one subfolder a class."
