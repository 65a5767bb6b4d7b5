"""Options that several commands share. Declare one with its default: `as_json: Json = False`."""

from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Write one JSON object a line, and nothing else.")]
Dpi = Annotated[
    float,
    typer.Option("--dpi", metavar="N", help="The scanner's resolution. Tags in image files are ignored."),
]
GalleryFile = Annotated[
    Path | None,
    typer.Option(
        "--gallery",
        metavar="FILE",
        dir_okay=False,
        help="Work on this gallery directly instead of asking the running service.",
    ),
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
Reader = Annotated[
    str | None,
    typer.Option("--reader", metavar="NAME", help="The reader to use, if the service has several."),
]
