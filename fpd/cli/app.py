"""Command-line arguments in, the command that they name run.

Command modules import OpenCV and onnxruntime inside their functions, so that help and status start fast.
"""

import typer

app = typer.Typer(
    help="Classify, enrol and identify fingerprints.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # its tracebacks print local variables, which may hold a print
)


def main() -> None:
    app()
