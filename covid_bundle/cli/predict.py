from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from covid_bundle.cli.options import Modality, ModelOption
from covid_bundle.cli.terminal import print_error, print_table, printable
from covid_bundle.errors import StudyError
from covid_bundle.formats import RESULTS_INDEX

if TYPE_CHECKING:
    from covid_bundle.imaging import Scan
    from covid_bundle.inference import Result

DEFAULT_OUTPUT = Path("results")


def predict(
    paths: Annotated[list[Path], typer.Argument(help="DICOM folders or zips, volume files or pictures.")],
    model: ModelOption = None,
    output: Annotated[
        Path | None, typer.Option(help="A folder for the results. A run that was stopped goes on from it.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object a study, one a line.")] = False,
    report: Annotated[bool, typer.Option("--report", help="Write a page for each study, and an index.")] = False,
    heat_maps: Annotated[bool, typer.Option("--heat-maps", help="Write Grad-CAM as NIfTI.")] = False,
    dicom: Annotated[bool, typer.Option("--dicom", help="Write a DICOM report and key slices.")] = False,
    modality: Annotated[Modality | None, typer.Option(help="What the pictures show.")] = None,
) -> None:
    """Score each study."""
    from covid_bundle.imaging import find_scans
    from covid_bundle.inference import Predictor, load_model
    from covid_bundle.scoring import BatchScorer

    loaded = load_model(model)
    table, failed = _ResultTable(), False

    def scans() -> Iterator["Scan"]:
        nonlocal failed
        for path in paths:
            try:
                yield from find_scans(path, progress=True)
            except StudyError as error:
                print_error(str(error))
                failed = True

    shown: Any = modality.value if modality else None
    outputs = [name for name, asked in {"report": report, "heat_map": heat_maps, "dicom": dicom}.items() if asked]
    folder = output or (DEFAULT_OUTPUT if outputs else None)
    if folder:
        results = BatchScorer(loaded, folder, outputs, shown).results(scans())
    else:
        results = Predictor(loaded).predict_scans(scans(), modality=shown)
    for result in results:
        failed |= result.status == "error"
        if json:
            print(result.to_json(), flush=True)
        else:
            table.add(result)
    table.print(loaded.info.classes.names)
    if folder and folder.is_dir() and not json:
        print(printable(f"The results are in {folder}"))
        if report:
            print(f"Open {RESULTS_INDEX} there.")
    if failed:
        raise typer.Exit(1)


class _ResultTable:
    """Scored studies as a table, and under it a line for each of the others."""

    def __init__(self) -> None:
        self.rows: list[list[object]] = []
        self.reasons: list[str] = []
        self.caveats: dict[str, None] = {}

    def add(self, result: "Result") -> None:
        self.caveats |= dict.fromkeys(result.caveats)
        for output, reason in result.not_written.items():
            if result.label or output == "dicom":  # that a study without a score has no picture needs no word
                self.reasons.append(f"no {output.replace('_', ' ').replace('dicom', 'DICOM')}: {reason}")
        if result.probabilities is None:
            self.reasons.append(f"{result.status}: {result.reason}")
            return
        probabilities = [f"{value:.3f}" for value in result.probabilities.values()]
        calibrated = "yes" if result.calibrated else "no"
        lung_mm = result.lung_mm and round(result.lung_mm)
        self.rows.append([result.source, result.label, *probabilities, f"{result.threshold:.3f}", calibrated, lung_mm])

    def print(self, classes: tuple[str, ...]) -> None:
        lines = self.reasons
        if self.rows:
            print_table(["Study", "Label", *classes, "Threshold", "Calibrated", "Lung (mm)"], self.rows)
            lines = [*lines, *self.caveats, "For research only, not for diagnosis."]
        for line in lines:
            print(printable(line))
