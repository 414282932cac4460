from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from covid_bundle.cli.options import AccessionsOption, StackOption, chosen_accessions
from covid_bundle.cli.terminal import print_table
from covid_bundle.cohort.dates import WINDOW_DAYS, DateOrder
from covid_bundle.errors import CohortError, SettingError
from covid_bundle.output import require_unused
from covid_bundle.transfer.address import is_url


def cohort(
    export: Annotated[str, typer.Argument(help="A folder or zip of DICOM files, or a DICOMweb address.")],
    labels: Annotated[Path, typer.Option(help="A CSV or Excel sheet of test results.")],
    output: Annotated[Path, typer.Option(help="The cohort table to write.")],
    patient_column: Annotated[str | None, typer.Option(help="The sheet's column of patient ids.")] = None,
    accession_column: Annotated[str | None, typer.Option(help="Its column of accession numbers.")] = None,
    label_column: Annotated[str | None, typer.Option(help="Its column of results.")] = None,
    date_column: Annotated[str | None, typer.Option(help="Its column of test dates.")] = None,
    map_: Annotated[
        list[str] | None, typer.Option("--map", metavar="WORD=LABEL", help="What a word among the results means.")
    ] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read a date like 03/04/2020.")] = None,
    window_days: Annotated[int, typer.Option(min=0, help="The most days between test and scan.")] = WINDOW_DAYS,
    ignore_dates: Annotated[
        bool, typer.Option("--ignore-dates", help="Apply no window, as for shifted dates.")
    ] = False,
    any_positive: Annotated[
        bool, typer.Option("--any-positive", help="Where a study's tests disagree, any positive one counts.")
    ] = False,
    stack: StackOption = False,
    accessions: AccessionsOption = None,
    seed: Annotated[int, typer.Option(help="The seed of the split.")] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output, and so its split.")] = False,
) -> None:
    """Join an export to a sheet of labels, and write a table with a split by patient."""
    from covid_bundle.cohort.exported import exported_studies
    from covid_bundle.cohort.joining import join, omissions_path
    from covid_bundle.cohort.labels import ColumnNames, read_labels
    from covid_bundle.splits import SHARES

    if labels.resolve() in (output.resolve(), omissions_path(output).resolve()):
        raise SettingError(f"{labels} is the sheet of labels, and we do not overwrite it; choose another output.")
    if not overwrite:
        require_unused(output)
    names = ColumnNames(patient_column, accession_column, label_column, date_column)
    if unpaired := [pair for pair in map_ or () if "=" not in pair]:
        raise SettingError(f"--map needs WORD=LABEL, not {unpaired[0]!r}.")
    meanings = dict(pair.rsplit("=", 1) for pair in map_ or ())
    rows = read_labels(labels, names, date_order=date_order, with_dates=not ignore_dates, meanings=meanings)
    chosen = chosen_accessions(accessions, [export])
    if is_url(export):
        from covid_bundle.cohort.downloaded import downloaded_studies
        from covid_bundle.transfer.dicomweb import DicomWebServer

        studies = downloaded_studies(DicomWebServer(export), chosen, rows, output.with_name(f"{output.stem}_studies"))
    else:
        studies = list(exported_studies(Path(export), stack))
    joined = join(studies, rows, window_days=window_days, any_positive=any_positive, seed=seed)
    joined.write(output)

    if joined.omissions:
        print_table(
            ["Left out", "Because", "Count"], ([*kind, count] for kind, count in sorted(joined.counts().items()))
        )
        print(f"Each is listed in {omissions_path(output)}.\n")
    if not joined.cases:
        raise CohortError(f"No study of {export} gets a label from {labels}.")
    counts = Counter((case.label, case.split) for case in joined.cases)
    found = sorted({label for label, _ in counts})
    print_table(["Label", *SHARES], ([label, *(counts[label, split] for split in SHARES)] for label in found))
    if joined.duplicates:
        print(f"{joined.duplicates} studies repeat another's images, and share its split; duplicate_of names it.")
    if joined.undated:
        print(f"{joined.undated} studies have no date, so any test of their patient counted.")
    print(f"Wrote {len(joined.cases)} studies to {output}.")
