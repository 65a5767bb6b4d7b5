"""A gallery in, one checked file out; and back."""

from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from fpd.gallery.database import SIDECARS, Access, beside, connect, explained, sync
from fpd.gallery.gallery import STAGING_SUFFIX, Gallery
from fpd.gallery.journal import Caller
from fpd.gallery.lock import writers_lock
from fpd.results import Action, BadRequest, Census, DiskFull, GalleryDamaged


def back_up(gallery: Gallery, path: Path, caller: Caller) -> Census:
    """The copy is of one instant, and appears whole or not at all."""
    if path.exists():
        raise BadRequest(f"{path} exists, and a backup overwrites nothing. Choose another name.")
    with explained(path), TemporaryDirectory(dir=path.parent, prefix=".fpd-backup-") as folder:
        partial = Path(folder, path.name)
        _copy(gallery, partial)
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
    """Checks and upgrades a copy of the backup, then replaces the gallery's pages in one transaction."""
    with gallery.write_lock:
        people = gallery.census().people
        staging = beside(gallery.path, STAGING_SUFFIX)
        check_backup(path, gallery.key)
        if people and not replace:
            raise BadRequest(
                f"The gallery is not empty (people enrolled: {people}). The backup is sound: "
                "add --replace to give them up for those in it."
            )
        try:
            with Gallery.open(path, Access.READ, gallery.key) as backup, explained(gallery.path):
                _copy(backup, staging)
            with Gallery.open(staging, Access.WRITE, gallery.key) as staged:
                with gallery.reading() as now, staged.writing() as change:
                    change.journal.adopt(now.journal.entries())  # a restore must not hide what was done
                    change.journal.record(caller, Action.RESTORE)
                with staged.writer() as source, gallery.writer() as target:
                    source.conn.backup(target.conn)
        finally:
            staging.unlink(missing_ok=True)
    gallery.erase()
    return gallery.census()


def set_aside(path: Path) -> Path:
    """Renames a damaged gallery, and gives its new path."""
    aside = beside(path, ".damaged")
    while aside.exists():
        aside = beside(aside, ".damaged")
    with explained(path), writers_lock(path, serving=False):
        for suffix in (*SIDECARS, ""):  # the logs first, or a new gallery could inherit one
            with suppress(FileNotFoundError):
                beside(path, suffix).rename(beside(aside, suffix))
    return aside


def check_backup(path: Path, key: bytes | None) -> None:
    with Gallery.open(path, Access.READ, key) as backup:
        backup.check()


def _copy(gallery: Gallery, path: Path) -> None:
    path.touch(0o600, exist_ok=False)
    with closing(connect(path)) as target:
        target.execute("pragma journal_mode = off")
        with gallery.reading() as now, explained(path):
            now.db.conn.backup(target.conn)
    with closing(connect(path)) as target:
        target.execute("pragma journal_mode = delete")  # so that it can be read from a read-only disk
    sync(path)
