from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from covid_bundle.cli.options import Modality
from covid_bundle.cli.terminal import print_error, print_table, printable
from covid_bundle.errors import StudyError

if TYPE_CHECKING:
    from covid_bundle.inference import Result


def predict(
    paths: Annotated[list[Path], typer.Argument(help="DICOM folders or zips, volume files or pictures.")],
    model: Annotated[Path | None, typer.Option(help="A run or an exported bundle.")] = None,
    output: Annotated[Path | None, typer.Option(help="A folder for a JSON file a study, and results.csv.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object a study, one a line.")] = False,
    modality: Annotated[Modality | None, typer.Option(help="What the pictures show.")] = None,
) -> None:
    """Score each study."""
    from covid_bundle.imaging import find_scans
    from covid_bundle.inference import Predictor
    from covid_bundle.inference.result_folder import ResultFolder

    predictor = Predictor(model)
    folder = ResultFolder(output) if output else None
    table, failed = _ResultTable(), False
    for path in paths:
        try:
            for scan in find_scans(path, progress=True):
                result = predictor.predict_scan(scan, modality=modality.value if modality else None)
                failed |= result.status == "error"
                if folder:
                    folder.add(scan, result)
                if json:
                    print(result.to_json(), flush=True)
                else:
                    table.add(result)
        except StudyError as error:
            print_error(str(error))
            failed = True
    if folder:
        folder.write_summary()
    table.print(predictor.model.info.classes.names, predictor.model.info.caveats)
    if failed:
        raise typer.Exit(1)


class _ResultTable:
    """Scored studies as a table, and under it a line for each of the others."""

    def __init__(self) -> None:
        self.rows: list[list[object]] = []
        self.reasons: list[str] = []

    def add(self, result: "Result") -> None:
        if result.probabilities is None:
            self.reasons.append(f"{result.status}: {result.reason}")
            return
        probabilities = [f"{value:.3f}" for value in result.probabilities.values()]
        calibrated = "yes" if result.calibrated else "no"
        lung_mm = result.lung_mm and round(result.lung_mm)
        self.rows.append([result.source, result.label, *probabilities, f"{result.threshold:.3f}", calibrated, lung_mm])

    def print(self, classes: tuple[str, ...], caveats: tuple[str, ...]) -> None:
        lines = self.reasons
        if self.rows:
            print_table(["Study", "Label", *classes, "Threshold", "Calibrated", "Lung (mm)"], self.rows)
            lines = [*lines, *caveats, "For research only, not for diagnosis."]
        for line in lines:
            print(printable(line))
