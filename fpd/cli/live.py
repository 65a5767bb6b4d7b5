"""What the person at the scanner sees while a command waits for their finger. All of it is on stderr."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import typer

from fpd.cli.output import safe
from fpd.errors import Cancelled
from fpd.protocol import Progress, Stage
from fpd.results import Enrolment, Finger, FpdError, Identification, Verification

if TYPE_CHECKING:
    from rich.console import RenderableType

    from fpd.client import Client

BLOCKS = {"..": " ", "#.": "▀", ".#": "▄", "##": "█"}  # a character is two square cells high
EMPTY_PLATEN = ("." * 18,) * 20


def identify_live(client: "Client", reader: str | None, exhaustive: bool, as_json: bool) -> Identification:
    _prompt(as_json)
    return client.identify(exhaustive=exhaustive, reader=reader)


def verify_live(client: "Client", person: str, reader: str | None, as_json: bool) -> Verification:
    _prompt(as_json)
    return client.verify(person, reader=reader)


def enrol_live(
    client: "Client", person: str, finger: Finger, reader: str | None, replace: bool, as_json: bool
) -> Enrolment:
    """Redraws one panel on a terminal, and otherwise writes a line for each step."""
    from rich.console import Console
    from rich.live import Live

    progress = None
    try:
        with Live(
            console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
        ) as live:
            steps = client.enrol_live(person, finger=finger, replace=replace, reader=reader, guided=True)
            for progress in steps:
                if sys.stderr.isatty():
                    live.update(_panel(progress, person, finger), refresh=True)
                elif progress.stage != Stage.DONE:
                    words = (f"[{progress.taken}/{progress.needed}]", progress.advice, instruction(progress))
                    typer.echo(safe(" ".join(filter(None, words))), err=True)
    except KeyboardInterrupt:
        with suppress(FpdError):  # the lease ends by itself anyway
            result = client.cancel_enrolment(progress.lease) if progress else None
            if result is not None:  # it was too late to cancel
                return result
        raise Cancelled("Cancelled. Nothing was stored.") from None
    assert progress and progress.result is not None
    return progress.result


def instruction(progress: Progress) -> str:
    match progress.stage:
        case Stage.STARTING:
            return "Waiting for the scanner."
        case Stage.PLACE if progress.taken:
            return progress.hint or "Place the same finger again."
        case Stage.PLACE:
            return "Place the finger on the scanner."
        case Stage.LIFT:
            return "Lift the finger."
    return "Checking for duplicates."


def picture(outline: tuple[str, ...]) -> str:
    rows = [*outline, "." * len(outline[0])]
    pairs = zip(rows[::2], rows[1::2], strict=False)
    return "\n".join("".join(BLOCKS[a + b] for a, b in zip(*pair, strict=False)) for pair in pairs)


def _panel(progress: Progress, person: str, finger: Finger) -> "RenderableType":
    from rich.panel import Panel
    from rich.table import Table
    from rich.text import Text

    colour = "yellow" if progress.advice else "green"
    words = Text.assemble(
        (f"{safe(person)}\n", "bold"),
        f"{finger.replace('-', ' ')}, at reader {progress.reader}\n\n",
        ("● " * progress.taken, "green"),
        "○ " * (progress.needed - progress.taken),
        f" {progress.taken} of {progress.needed}\n\n",
        (f"{safe(progress.advice)}\n" if progress.advice else "", "yellow"),
        (safe(instruction(progress)), "bold"),
        ("\n\nCtrl-C cancels.", "dim"),
    )
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_row(
        Panel(Text(picture(progress.outline or EMPTY_PLATEN), colour), expand=False, padding=0), words
    )
    return grid


def _prompt(as_json: bool) -> None:
    if not as_json:
        typer.echo("Place a finger on the scanner.", err=True)
