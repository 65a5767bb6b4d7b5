"""`fpd run`, `fpd matcher` and `fpd classifier`: the service in the foreground."""

import os
from pathlib import Path
from typing import Annotated

import typer

from fpd.cli.options import ConfigFile, KeyFile, RuntimeDir
from fpd.cli.process import EX_CONFIG, exiting_on
from fpd.errors import ConfigError

Scanner = Annotated[
    str | None,
    typer.Option(metavar="SPEC", help="folder:DIR, synthetic, uart:/dev/…, libfprint or v4l2:/dev/…"),
]
Gallery = Annotated[Path | None, typer.Option(metavar="FILE", help="The gallery to serve; made if missing.")]
ReaderName = Annotated[str | None, typer.Option("--reader", metavar="NAME", help="What to call this reader.")]
Dpi = Annotated[float | None, typer.Option(metavar="N", help="The scanner's resolution; 500 by default.")]
OnRequest = Annotated[bool | None, typer.Option("--on-request", help="Scan only when a client asks.")]
AlwaysOn = Annotated[
    bool | None, typer.Option("--always-on", help="The libfprint reader is rated to wait without rest.")
]


def run(
    scanner: Scanner = None,
    gallery: Gallery = None,
    runtime_dir: RuntimeDir = None,
    config: ConfigFile = None,
    reader: ReaderName = None,
    dpi: Dpi = None,
    on_request: OnRequest = None,
    always_on: AlwaysOn = None,
    key_file: KeyFile = None,
) -> None:
    """Run the classifier and the matcher until Ctrl-C."""
    from fpd.cli.serve import prepare
    from fpd.config import load_config
    from fpd.service.supervisor import StartFailed, run_both

    flags = {"scanner": scanner, "gallery": gallery, "runtime_dir": runtime_dir, "reader": reader, "dpi": dpi}
    flags |= {"on_request": on_request, "always_on": always_on, "key_file": key_file}
    with exiting_on(ConfigError, status=EX_CONFIG):
        prepare("fpd", load_config(config, **flags))
        try:
            run_both(flags | {"config": config})
        except StartFailed as error:
            raise typer.Exit(error.status) from None


def matcher(
    gallery: Gallery = None,
    runtime_dir: RuntimeDir = None,
    config: ConfigFile = None,
    key_file: KeyFile = None,
) -> None:
    """Run the matcher alone: it holds the gallery, and answers readers and clients."""
    _become("matcher", config, gallery=gallery, runtime_dir=runtime_dir, key_file=key_file)


def classifier(
    scanner: Scanner = None,
    runtime_dir: RuntimeDir = None,
    config: ConfigFile = None,
    reader: ReaderName = None,
    dpi: Dpi = None,
    on_request: OnRequest = None,
    always_on: AlwaysOn = None,
) -> None:
    """Run one reader's classifier alone: it watches the scanner, and reports to the matcher."""
    flags = {"scanner": scanner, "runtime_dir": runtime_dir, "reader": reader, "dpi": dpi}
    _become("classifier", config, **flags, on_request=on_request, always_on=always_on)


def _become(name: str, file: Path | None, **flags: object) -> None:
    from fpd.config import load_config
    from fpd.service.supervisor import daemon_command, daemon_environment

    with exiting_on(ConfigError, status=EX_CONFIG):
        load_config(file, **flags)  # here an error can still name the option
    command = daemon_command(name)
    os.execve(command[0], command, daemon_environment(flags | {"config": file}))
