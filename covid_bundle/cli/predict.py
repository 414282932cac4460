from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from covid_bundle.cli.options import AccessionsOption, Modality, ModelOption, SendOption, StackOption, chosen_accessions
from covid_bundle.cli.terminal import print_error, print_table, printable
from covid_bundle.errors import DeliveryError, SettingError, StudyError, UnreachableError
from covid_bundle.formats import RESULTS_INDEX
from covid_bundle.transfer.address import Node, is_url, parse_destination

if TYPE_CHECKING:
    from covid_bundle.imaging import Scan
    from covid_bundle.inference import ModelInfo, Result

DEFAULT_OUTPUT = Path("results")


def predict(
    paths: Annotated[
        list[str], typer.Argument(help="DICOM folders or zips, volumes, pictures, or DICOMweb addresses.")
    ],
    model: ModelOption = None,
    output: Annotated[
        Path | None, typer.Option(help="A folder for the results. A run that was stopped goes on from it.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object a study, one a line.")] = False,
    report: Annotated[bool, typer.Option("--report", help="Write a page for each study, and an index.")] = False,
    heat_maps: Annotated[
        bool, typer.Option("--heat-maps", help="Write what the classifier relied on, as NIfTI.")
    ] = False,
    masks: Annotated[bool, typer.Option("--masks", help="Write the lungs and opacities as a NIfTI label map.")] = False,
    lobes: Annotated[
        Path | None, typer.Option(help="A lobe mask from lungmask or TotalSegmentator, or a folder with one a study.")
    ] = None,
    dicom: Annotated[bool, typer.Option("--dicom", help="Write a DICOM report, segmentation and key slices.")] = False,
    modality: Annotated[Modality | None, typer.Option(help="What the pictures show.")] = None,
    stack: StackOption = False,
    accessions: AccessionsOption = None,
    send: SendOption = None,
) -> None:
    """Score each study, and outline and measure its lungs."""
    from covid_bundle.inference import Predictor, load_model
    from covid_bundle.scoring import BatchScorer

    if stack and modality is Modality.xray:
        raise SettingError("--stack is for the slices of a CT, not for radiographs.")
    sender, chosen = _Sender(parse_destination(send)) if send else None, chosen_accessions(accessions, paths)
    loaded = load_model(model)
    table, failed = _ResultTable(loaded.info), False

    def scans() -> Iterator["Scan"]:
        nonlocal failed
        for path in paths:
            try:
                yield from _scans_at(path, loaded.info, chosen, stack)
            except StudyError as error:
                print_error(str(error))
                failed = True

    shown: Any = modality.value if modality else None
    asked_for = {"report": report, "heat_map": heat_maps, "masks": masks, "dicom": dicom or send}
    outputs = [name for name, asked in asked_for.items() if asked]
    folder = output or (DEFAULT_OUTPUT if outputs else None)
    if folder:
        results = BatchScorer(loaded, folder, outputs, shown, lobes).results(scans())
    else:
        results = Predictor(loaded).predict_scans(scans(), modality=shown, lobes=lobes)
    for result in results:
        failed |= result.status == "error"
        if sender and folder:
            sender.send(result, folder)
        if json:
            print(result.to_json(), flush=True)
        else:
            table.add(result)
    table.print()
    if folder and folder.is_dir() and not json:
        print(printable(f"The results are in {folder}"))
        if report:
            print(f"Open {RESULTS_INDEX} there.")
    if sender and not json:
        print(printable(f"Sent {sender.sent} results to {sender.destination}."))
    if failed or (sender and sender.failed):
        raise typer.Exit(1)


def _scans_at(path: str, info: "ModelInfo", accessions: list[str], stack: bool) -> Iterator["Scan"]:
    from covid_bundle.imaging import find_scans
    from covid_bundle.progress import track

    if not is_url(path):
        return find_scans(path, progress=True, stack=stack)
    from covid_bundle.transfer.dicomweb import DicomWebServer

    return iter(track(DicomWebServer(path, info.preprocessing.modality).scans(accessions), "Studies", "studies"))


class _Sender:
    """Once the destination cannot be reached it is left alone. The same command sends all again, and scores nothing."""

    def __init__(self, destination: Node | str) -> None:
        self.destination = destination
        self.sent = 0
        self.failed = self.is_down = False

    def send(self, result: "Result", folder: Path) -> None:
        from covid_bundle.transfer.sending import send_folder

        if self.is_down or "dicom" not in result.files:
            return
        try:
            send_folder(folder / result.files["dicom"], self.destination)
            self.sent += 1
        except DeliveryError as error:
            print_error(f"{error} The result of {result.source} is kept; run this command again to send it.")
            self.failed, self.is_down = True, isinstance(error, UnreachableError)


class _ResultTable:
    """Scored or measured studies as a table, and under it a line for whatever is missing."""

    def __init__(self, info: "ModelInfo") -> None:
        self.classes = info.classes.names
        self.has_threshold = info.decision("ct").threshold is not None
        self.rows: list[dict[str, object]] = []
        self.reasons: list[str] = []
        self.caveats: dict[str, None] = {}

    def add(self, result: "Result") -> None:
        self.caveats |= dict.fromkeys(result.caveats)
        if result.reason:
            self.reasons.append(f"{result.status}: {result.reason}")
        for output, reason in result.not_written.items():
            if reason != result.reason:
                self.reasons.append(f"no {'DICOM' if output == 'dicom' else output.replace('_', ' ')}: {reason}")
        if result.label or result.lungs:
            self.rows.append(self._row(result))

    def print(self) -> None:
        lines = self.reasons
        if self.rows:
            threshold = ["Threshold"] if self.has_threshold else []
            titles = ["Study", "Label", *self.classes, *threshold, "Calibrated", "Covers", "Lung (ml)", "Opacity (%)"]
            print_table(titles, ([row.get(title) for title in titles] for row in self.rows))
            lines = [*lines, *self.caveats, "For research only, not for diagnosis."]
        for line in lines:
            print(printable(line))

    def _row(self, result: "Result") -> dict[str, object]:
        row: dict[str, object] = {name: f"{value:.3f}" for name, value in (result.probabilities or {}).items()}
        row |= {"Study": result.source, "Label": result.label or f"({result.status})", "Covers": result.coverage}
        if result.label:
            row |= {"Threshold": f"{result.threshold:.3f}", "Calibrated": "yes" if result.calibrated else "no"}
        if result.lungs:
            row |= {"Lung (ml)": round(result.lungs.volume_ml), "Opacity (%)": f"{result.lungs.opacity_percent:.1f}"}
        return row
