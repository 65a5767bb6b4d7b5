"""A command's options in, whoever will answer it out: the running service, or a gallery file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import typer

from fpd.results import BadRequest

if TYPE_CHECKING:
    from fpd.cli.direct import Direct
    from fpd.client import Client

MAX_FILE_BYTES = 32 << 20  # above what any reader of ours accepts, so that it is the one to say why


@contextmanager
def open_desk(
    gallery: Path | None,
    key_file: Path | None,
    runtime_dir: Path | None,
    access: Literal["READ", "WRITE", "CREATE"],
    false_match_rate: float | None = None,
) -> Iterator["Client | Direct"]:
    if gallery is None:
        with open_client(None, runtime_dir, false_match_rate) as client:
            yield client
    else:
        with open_direct(gallery, key_file, access, false_match_rate) as direct:
            yield direct


@contextmanager
def open_direct(
    gallery: Path,
    key_file: Path | None,
    access: Literal["READ", "WRITE", "CREATE"],
    false_match_rate: float | None = None,
) -> Iterator["Direct"]:
    from fpd.cli.direct import Direct
    from fpd.gallery.database import Access
    from fpd.gallery.vault import read_key
    from fpd.match.threshold import DEFAULT_FALSE_MATCH_RATE
    from fpd.registry.registry import Registry

    rate = DEFAULT_FALSE_MATCH_RATE if false_match_rate is None else false_match_rate
    with Registry.open(gallery, Access[access], read_key(key_file), rate) as registry:
        yield Direct(registry)


@contextmanager
def open_client(
    gallery: Path | None, runtime_dir: Path | None, false_match_rate: float | None = None
) -> Iterator["Client"]:
    """A command that was given no files needs this one."""
    from fpd.client import Client

    if gallery is not None:
        raise typer.BadParameter("Name an image file, or leave out --gallery to use the service's scanner.")
    if false_match_rate is not None:
        raise typer.BadParameter("--false-match-rate needs --gallery; a service has its own setting.")
    with Client(runtime_dir) as client:
        yield client


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadRequest(f"{path}: {(error.strerror or str(error)).lower()}") from error
