"""`fpd promote`: a replica takes the primary's place."""

from typing import Annotated

import typer

from fpd.cli.opening import open_client
from fpd.cli.options import ConfigFile, Json, RuntimeDir
from fpd.cli.output import emit, say


def promote(
    force: Annotated[
        bool,
        typer.Option("--force", help="Also if the primary is running, or this gallery may lack changes."),
    ] = False,
    as_json: Json = False,
    runtime_dir: RuntimeDir = None,
    config: ConfigFile = None,
) -> None:
    """Make this replica the site's primary. The old one can then change nothing."""
    with open_client(None, runtime_dir, config) as client:
        site = client.promote(force=force)
        if as_json:
            emit(client.status())
        elif site is None:
            say("This board has left its site, and takes changes again.")
        else:
            say(f"{site.board} is the primary. Enrol and make changes here.")
            say("Repeat any suspension or deletion that the old primary could not send.", "yellow")
