"""Options that several commands share. Declare one with its default: `as_json: Json = False`."""

from pathlib import Path
from typing import Annotated

import typer

from fpd.results import Finger


def _finger(text: str) -> Finger:
    try:
        return Finger(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is none of {', '.join(Finger)}") from None


def _separator(text: str) -> str:
    if text not in (",", ";", "\t"):
        raise typer.BadParameter("choose a comma, a semicolon or a tab")
    return text


Json = Annotated[bool, typer.Option("--json", help="Write one JSON object a line, and nothing else.")]
Dpi = Annotated[
    float,
    typer.Option(
        "--dpi",
        metavar="N",
        help="The scanner's resolution. Tags are ignored, but at 500 an image record's own counts.",
    ),
]
FalseMatchRate = Annotated[
    float | None,
    typer.Option(
        metavar="RATE",
        show_default="as configured",
        help="The share of strangers' prints that may be taken for someone's. A service has its own.",
    ),
]
Jobs = Annotated[int | None, typer.Option(min=1, show_default="one a core", help="Processes to use.")]
GalleryFile = Annotated[
    Path | None,
    typer.Option(
        "--gallery",
        metavar="FILE",
        dir_okay=False,
        help="Work on this gallery directly instead of asking the running service.",
    ),
]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", envvar="FPD_CONFIG", help="The TOML configuration.")
]
KeyFile = Annotated[
    Path | None,
    typer.Option(
        "--key-file", metavar="FILE", envvar="FPD_KEY_FILE", help="The key of an encrypted gallery."
    ),
]
RuntimeDir = Annotated[
    Path | None,
    typer.Option(
        "--runtime-dir", metavar="DIR", envvar="FPD_RUNTIME_DIR", help="Where the service has its sockets."
    ),
]
PersonId = Annotated[str, typer.Option("--person", metavar="ID", help="The person's id.")]
AnyPersonId = Annotated[str | None, typer.Option("--person", metavar="ID", help="The person's id.")]
FingerName = Annotated[
    Finger | None,
    typer.Option(
        "--finger",
        metavar="FINGER",
        parser=_finger,
        autocompletion=lambda: list(Finger),
        help="Such as right-index: left or right, and thumb, index, middle, ring or little.",
    ),
]
Replace = Annotated[bool, typer.Option("--replace", help="Replace a finger that is enrolled already.")]
Reader = Annotated[
    str | None,
    typer.Option(
        "--reader", metavar="NAME", help="The reader to use. With files, the one whose rules apply."
    ),
]
Csv = Annotated[bool, typer.Option("--csv", help="Write a table for a spreadsheet.")]
Separator = Annotated[
    str,
    typer.Option(metavar="MARK", parser=_separator, help='";" suits a spreadsheet that has a decimal comma.'),
]
