"""The ``covid-bundle`` command. Each subcommand imports the library only when it runs, so that none waits for torch."""

import functools
import logging
import sys
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import typer

from covid_bundle import __version__, processes
from covid_bundle.cli import (
    calibrate,
    cohort,
    compare,
    cross_validate,
    deploy,
    evaluate,
    export,
    inventory,
    label,
    listen,
    phantom,
    predict,
    train,
)
from covid_bundle.cli.terminal import print_error
from covid_bundle.errors import describe_expected, is_wrong_call

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Train, evaluate and run COVID-19 classifiers on chest CT. For research only, not for diagnosis."""


def _with_one_line_errors(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(*args: Any, **kwargs: Any) -> None:
        try:
            command(*args, **kwargs)
        except BrokenPipeError:
            raise
        except Exception as error:
            if not (message := describe_expected(error)):
                raise
            print_error(message)
            processes.failed.set()
            raise typer.Exit(2 if is_wrong_call(error) else 1) from error

    return run


for _command in (
    predict.predict,
    inventory.inventory,
    cohort.cohort,
    calibrate.calibrate,
    train.train,
    evaluate.evaluate,
    cross_validate.cross_validate,
    compare.compare,
    export.export,
    label.label,
    listen.listen,
    deploy.deploy,
    phantom.phantom,
):
    app.command()(_with_one_line_errors(_command))


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logging.basicConfig(format="%(message)s")
    # The readers remark on every flaw that they cope with, and may quote a header's content as they do.
    for reader in ("pydicom", "nibabel.global"):
        logging.getLogger(reader).disabled = True
    for client in ("pynetdicom", "dicomweb_client"):  # we say in one line what these say in several
        logging.getLogger(client).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="pydicom|openpyxl|PIL")
    app()
