"""Command-line arguments in, the command that they name run.

Command modules import OpenCV and onnxruntime inside their functions, so that help and status start fast.
"""

from typing import Annotated

import typer

import fpd
from fpd.cli.commands import Commands
from fpd.cli.loading import loading
from fpd.cli.process import exiting_on, use_one_thread
from fpd.results import FpdError

app = typer.Typer(
    cls=Commands,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # its tracebacks print local variables, which may hold a print
)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"fpd {fpd.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Classify, enrol and identify fingerprints."""


def main() -> None:
    use_one_thread()
    with loading():
        command = typer.main.get_command(app)
    with exiting_on(FpdError, OSError, status=1):
        command()
