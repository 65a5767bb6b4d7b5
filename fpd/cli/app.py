"""Command-line arguments in, the command that they name run.

Command modules import OpenCV and onnxruntime inside their functions, so that help and status start fast.
"""

import typer

from fpd.cli import classify
from fpd.cli.output import complain
from fpd.results import FpdError

app = typer.Typer(
    help="Classify, enrol and identify fingerprints.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # its tracebacks print local variables, which may hold a print
)


app.add_typer(classify.app)


def main() -> None:
    try:
        app()
    except FpdError as error:
        complain(str(error))
        raise SystemExit(1) from None
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        raise SystemExit(1) from None
