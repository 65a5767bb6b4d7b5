"""`fpd backup`, `restore`, `encrypt`, `decrypt` and `refile`: the care of the gallery's file."""

import secrets
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from fpd.cli.desk import open_desk, open_direct
from fpd.cli.options import GalleryFile, Json, KeyFile, RuntimeDir
from fpd.cli.output import counted, emit, progress_bar, say, warn
from fpd.results import BadRequest, Census, DiskFull, GalleryBusy, GalleryDamaged, WrongKey

IdleGallery = Annotated[
    Path,
    typer.Option("--gallery", metavar="FILE", dir_okay=False, help="A gallery that no service is using."),
]

app = typer.Typer()


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", dir_okay=False, help="The new backup.")],
    as_json: Json = False,
    gallery: GalleryFile = None,
    key_file: KeyFile = None,
    runtime_dir: RuntimeDir = None,
) -> None:
    """Copy the gallery to one checked file, also while the service runs."""
    with progress_bar("Backing up"), ExitStack() as stack:
        try:
            desk = stack.enter_context(open_desk(gallery, key_file, runtime_dir, "WRITE"))
        except (GalleryBusy, DiskFull):  # writing is only for the audit log
            desk = stack.enter_context(open_desk(gallery, key_file, runtime_dir, "READ"))
        census = desk.backup(file)
    _report("backed_up", f"Backed up {_contents(census)} to {file}.", file, census, as_json)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", dir_okay=False, exists=True, help="A backup.")],
    replace: Annotated[bool, typer.Option("--replace", help="Give up the people enrolled now.")] = False,
    as_json: Json = False,
    gallery: GalleryFile = None,
    key_file: KeyFile = None,
    runtime_dir: RuntimeDir = None,
) -> None:
    """Check a backup, then put it in the gallery's place. For a suspended person, see `fpd reinstate`."""
    from fpd.gallery.backup import checked_copy, set_aside
    from fpd.gallery.vault import read_key

    with progress_bar("Restoring"):
        if gallery is not None and _is_damaged(gallery, key_file):
            if not replace:
                raise BadRequest(f"{gallery} is damaged or is no gallery. Add --replace to set it aside.")
            with checked_copy(file, gallery, read_key(key_file)):
                warn(f"{gallery} is damaged, and is kept as {set_aside(gallery)}. Delete that when you can.")
        with open_desk(gallery, key_file, runtime_dir, "CREATE") as desk:
            census = desk.restore(file, replace=replace)
    _report("restored", f"Restored {_contents(census)} from {file}.", file, census, as_json)


@app.command()
def encrypt(
    gallery: IdleGallery,
    key_file: Annotated[Path, typer.Option(metavar="FILE", help="The key. It is made if it is missing.")],
    old_key_file: Annotated[Path | None, typer.Option(metavar="FILE", help="To change keys.")] = None,
) -> None:
    """Encrypt a gallery's names and templates, change its key, or start an encrypted one."""
    from fpd.gallery.database import Access, sync
    from fpd.gallery.gallery import Gallery
    from fpd.gallery.journal import Caller
    from fpd.gallery.vault import read_key

    new = not gallery.exists()
    old_key = read_key(old_key_file) if old_key_file else None
    try:
        opened = Gallery.open(gallery, Access.CREATE, old_key)
    except WrongKey as error:
        if old_key is None:
            raise WrongKey(
                f"{gallery} is encrypted already. To change its key, add --old-key-file."
            ) from error
        raise
    with progress_bar("Encrypting"), opened:
        if not key_file.exists():
            key_file.touch(0o600, exist_ok=False)
            key_file.write_text(secrets.token_hex(32) + "\n")
            sync(key_file)
            sync(key_file.parent)
            say(f"Made the key {key_file}. Keep a copy elsewhere: without it, everyone must enrol again.")
        opened.change_key(read_key(key_file), Caller.this_user())
        census = opened.census()
    say(
        f"Made an empty encrypted gallery, {gallery}."
        if new
        else f"Encrypted {_contents(census)} in {gallery}."
    )


@app.command()
def decrypt(gallery: IdleGallery, key_file: KeyFile = None) -> None:
    """Store a gallery's names and templates without encryption again."""
    with progress_bar("Decrypting"), open_direct(gallery, key_file, "WRITE") as direct:
        if not direct.registry.census().encrypted:
            raise BadRequest(f"{gallery} is not encrypted.")
        direct.registry.gallery.change_key(None, direct.caller)
        census = direct.registry.census()
    say(f"Decrypted {_contents(census)} in {gallery}.")


@app.command()
def refile(gallery: IdleGallery, key_file: KeyFile = None) -> None:
    """Bring a gallery up to this release's classifier and matcher. The service does so by itself."""
    with open_direct(gallery, key_file, "WRITE") as direct:
        with progress_bar("Checking the matcher's descriptors"):
            direct.registry.catalogue.load()
        say(f"Refiled {counted(direct.refile(), 'template')}. {gallery} is up to date.")


def _is_damaged(gallery: Path, key_file: Path | None) -> bool:
    if gallery.exists() and gallery.stat().st_size:
        try:
            with open_direct(gallery, key_file, "WRITE") as direct:
                direct.registry.gallery.check()
        except GalleryDamaged:
            return True
    return False


def _contents(census: Census) -> str:
    return f"{counted(census.people, 'person', 'people')} with {counted(census.templates, 'template')}"


def _report(status: str, sentence: str, file: Path, census: Census, as_json: bool) -> None:
    if as_json:
        emit(census, file=file, status=status)
    else:
        say(sentence)
