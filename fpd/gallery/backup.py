"""A gallery in, one checked file out; and back."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlite_utils import Database

from fpd.gallery.database import SIDECARS, Access, beside, connect, connect_reader, explained, sync
from fpd.gallery.gallery import STAGING_SUFFIX, Gallery
from fpd.gallery.journal import Caller
from fpd.gallery.lock import writers_lock
from fpd.results import Action, BadRequest, Census, DiskFull, GalleryDamaged, GalleryError


def back_up(gallery: Gallery, path: Path, caller: Caller) -> Census:
    """The copy is of one instant, and appears whole or not at all."""
    if path.exists():
        raise BadRequest(f"{path} exists, and a backup overwrites nothing. Choose another name.")
    with explained(path), TemporaryDirectory(dir=path.parent, prefix=".fpd-backup-") as folder:
        partial = Path(folder, path.name)
        with gallery.reading() as now:
            _copy(now.db, partial, path)
        try:
            with Gallery.open(partial, Access.READ, gallery.key) as copy:
                copy.check()
                census = copy.census()
        except GalleryDamaged:
            gallery.check()  # names the gallery, if the fault is there
            raise
        partial.rename(path)
        sync(path.parent)
    if gallery.access is not Access.READ:
        with suppress(DiskFull), gallery.writing() as change:  # a full disk is when a backup is needed
            change.journal.record(caller, Action.BACKUP)
    return census


def restore(gallery: Gallery, path: Path, caller: Caller, replace: bool) -> Census:
    """Replaces the gallery's pages with the backup's, in one transaction."""
    with gallery.write_lock, checked_copy(path, gallery.path, gallery.key) as staged:
        if (people := gallery.census().people) and not replace:
            raise BadRequest(
                f"The gallery is not empty (people enrolled: {people}). The backup is sound: "
                "add --replace to give them up for those in it."
            )
        with gallery.reading() as now, staged.writing() as change:
            change.journal.adopt(now.journal.entries())  # a restore must not hide what was done
            change.journal.record(caller, Action.RESTORE)
        with staged.writer() as source, gallery.writer() as target:
            source.conn.backup(target.conn)
    gallery.erase()
    return gallery.census()


@contextmanager
def checked_copy(backup: Path, gallery: Path, key: bytes | None) -> Iterator[Gallery]:
    """A temporary copy beside `gallery`, in the current format. The backup itself is only read."""
    staging = beside(gallery, STAGING_SUFFIX)
    with ExitStack() as stack:
        staging.unlink(missing_ok=True)
        stack.callback(staging.unlink, missing_ok=True)
        with explained(backup), closing(connect_reader(backup)) as source:
            _copy(source, staging, gallery)
        try:
            staged = stack.enter_context(Gallery.open(staging, Access.WRITE, key))
            staged.check()
        except GalleryError as error:
            raise type(error)(str(error).replace(str(staging), str(backup))) from error
        yield staged


def set_aside(path: Path) -> Path:
    """Renames a damaged gallery, and gives its new path. An empty file of its owner takes its place."""
    aside = beside(path, ".damaged")
    while aside.exists():
        aside = beside(aside, ".damaged")
    with explained(path), writers_lock(path, serving=False):
        for suffix in (*SIDECARS, ""):  # the logs first, or a new gallery could inherit one
            with suppress(FileNotFoundError):
                beside(path, suffix).rename(beside(aside, suffix))
        path.touch(0o600)
        with suppress(PermissionError):  # root restores what the service must open
            os.chown(path, aside.stat().st_uid, aside.stat().st_gid)
    return aside


def _copy(source: Database, path: Path, destination: Path) -> None:
    with explained(destination):
        path.touch(0o600, exist_ok=False)
        with closing(connect(path)) as target:
            target.execute("pragma journal_mode = off")
            source.conn.backup(target.conn)
        with closing(connect(path)) as target:
            target.execute("pragma journal_mode = delete")  # so that it can be read from a read-only disk
        sync(path)
