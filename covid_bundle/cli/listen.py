import logging
from pathlib import Path
from typing import Annotated

import typer

from covid_bundle.cli.options import ModelOption, SendOption
from covid_bundle.transfer.address import TITLE, checked_title, parse_destination


def listen(
    port: Annotated[int, typer.Option(min=1, max=65535)],
    output: Annotated[Path, typer.Option(help="A folder for the results, and for images until they are scored.")],
    model: ModelOption = None,
    host: Annotated[str, typer.Option(help="The address to listen on. DICOM has no login.")] = "127.0.0.1",
    title: Annotated[str, typer.Option(help="The node's AE title.")] = TITLE,
    send: SendOption = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="TITLE", help="Take studies only from callers with this AE title.")
    ] = None,
    report: Annotated[bool, typer.Option("--report", help="Also write a page for each study, and an index.")] = False,
    masks: Annotated[bool, typer.Option("--masks", help="Also write the outlines as a NIfTI label map.")] = False,
    wait: Annotated[
        float, typer.Option(min=0, help="Seconds without an image before a study with no whole chest is scored.")
    ] = 20,
    min_free_gb: Annotated[float, typer.Option(min=0, help="Refuse images while the disk has less than this.")] = 1,
) -> None:
    """Be a DICOM node: take studies by C-STORE, score each when it is complete, and send the results on."""
    from covid_bundle.integrations.node.service import NodeSettings, serve
    from covid_bundle.scoring import BatchScorer

    settings = NodeSettings(
        host=host,
        port=port,
        title=checked_title(title),
        callers=[checked_title(each) for each in allow or ()],
        destination=parse_destination(send) if send else None,
        wait_seconds=wait,
        min_free_bytes=round(min_free_gb * 1e9),
    )
    outputs = [name for name, asked in {"dicom": True, "report": report, "masks": masks}.items() if asked]
    logging.basicConfig(format="%(asctime)s %(message)s", force=True)
    logging.getLogger("covid_bundle").setLevel(logging.INFO)
    serve(BatchScorer(model, output.absolute(), outputs), settings)
