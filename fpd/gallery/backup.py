"""Makes a backup of a gallery with its event log and keys, and checks one before it is restored."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlite_utils import Database

from fpd.dump import Assembly, dump, pieces, statement
from fpd.files import hand_over, new_file
from fpd.gallery import site
from fpd.gallery.caller import Caller
from fpd.gallery.database import SIDECARS, Access, beside, check_structure, connect_reader, damaged, explained
from fpd.gallery.gallery import STAGING_SUFFIX, Gallery
from fpd.gallery.log_copy import copy_log
from fpd.gallery.transaction import Transaction
from fpd.keys import KeyRing
from fpd.results import Action, BadRequest, Census, DiskFull, GalleryDamaged, GalleryError


@dataclass(frozen=True)
class Snapshot:
    census: Census
    parts: Iterator[bytes]  # as fpd.dump has them


@dataclass(frozen=True)
class CheckedBackup:
    staged: Gallery  # a copy of its gallery, in the current format
    log: site.LogCopy | None
    keys: dict[str, bytes]


@contextmanager
def snapshot(gallery: Gallery, keys: KeyRing, caller: Caller) -> Iterator[Snapshot]:
    """The gallery of one instant, checked. Erasing what is deleted meanwhile waits until it is closed."""
    key_files = keys.contents()
    with gallery.reading_at_rest() as (transaction, descriptor), copy_log(gallery.path) as log:
        transaction.check(gallery.path)
        if gallery.access is not Access.READ:
            with suppress(DiskFull), gallery.writing() as change:  # a full disk is when a backup is needed
                change.audit_log.record(caller, Action.BACKUP)
        yield Snapshot(transaction.census(), _parts(gallery.path, transaction, descriptor, log, key_files))


def back_up(gallery: Gallery, keys: KeyRing, path: Path, caller: Caller) -> Census:
    """The file appears whole or not at all."""
    if path.exists():
        raise BadRequest(f"{path} exists, and a backup overwrites nothing. Choose another name.")
    with explained(path), new_file(path) as draft, snapshot(gallery, keys, caller) as taken:
        _assemble(taken.parts, draft, shown_as=path, made_of=gallery.path)
    return taken.census


@contextmanager
def checked_copy(
    backup: Path, gallery: Path, key: bytes | None, is_spare: bool = False
) -> Iterator[CheckedBackup]:
    """The copy is temporary, and lies beside `gallery`.

    The backup itself is only read, unless it is a spare one on the same disk, which is used up.
    """
    staging = beside(gallery, STAGING_SUFFIX)
    with ExitStack() as stack:
        with explained(gallery):
            staging.unlink(missing_ok=True)
            staging.touch(0o600)
            stack.callback(staging.unlink, missing_ok=True)
            hand_over(staging, like=gallery)
        with explained(backup):
            descriptor = _open_at_rest(backup, stack)
            source = stack.enter_context(closing(connect_reader(backup)))
            if descriptor is None:
                check_structure(source, backup)
            can_move = is_spare and _is_copied_whole(source, descriptor)
        if can_move:
            source = stack.enter_context(closing(_move_gallery(source, backup, staging, shown_as=gallery)))
        else:
            _assemble(_gallery_parts(backup, source, descriptor), staging, shown_as=gallery, made_of=backup)
        try:
            staged = stack.enter_context(Gallery(staging, Access.WRITE, key, is_checked_later=True))
            with staged.reading() as transaction:
                transaction.check(staging)
                rest = site.Site(source, transaction.site.cipher)
                checked = CheckedBackup(staged, rest.log(), rest.keys())
        except GalleryError as error:
            raise type(error)(str(error).replace(str(staging), str(backup))) from error
        yield checked


def _open_at_rest(path: Path, stack: ExitStack) -> int | None:
    """None for a database that is in use, or whose log may hold commits."""
    if any(beside(path, suffix).exists() for suffix in SIDECARS) or not path.is_file():
        return None
    return stack.enter_context(path.open("rb")).fileno()


def _parts(
    path: Path,
    transaction: Transaction,
    descriptor: int | None,
    log: site.LogCopy | None,
    keys: dict[str, bytes],
) -> Iterator[bytes]:
    yield from _gallery_parts(path, transaction.db, descriptor)
    yield from transaction.site.dump(log, keys)


def _gallery_parts(path: Path, db: Database, descriptor: int | None) -> Iterator[bytes]:
    """`descriptor` is that of the file, if that is at rest. Only tables and indexes are ever copied."""
    with explained(path):
        if descriptor is not None and _is_copied_whole(db, descriptor):
            yield from pieces(descriptor)
            yield from _dropping_the_site()
        else:
            yield from dump(db.conn, leave_out=site.TABLES)


def _is_copied_whole(db: Database, descriptor: int | None) -> bool:
    return descriptor is not None and not db.triggers and not db.view_names()


def _dropping_the_site() -> list[bytes]:
    return [statement(f"drop table if exists {table}") for table in site.TABLES]


def _move_gallery(source: Database, backup: Path, staging: Path, shown_as: Path) -> Database:
    """Gives the rest of the backup, which takes its name. This spares a second copy of the gallery."""
    rest = beside(backup, ".rest")
    with explained(backup):
        gallery_tables = set(source.table_names()) - set(site.TABLES)
    _assemble(dump(source.conn, leave_out=gallery_tables), rest, shown_as, made_of=backup)
    source.close()
    with explained(shown_as):
        backup.replace(staging)
        rest.replace(backup)
    _assemble(_dropping_the_site(), staging, shown_as, made_of=backup)
    with explained(backup):
        return connect_reader(backup)


def _assemble(parts: Iterable[bytes], path: Path, shown_as: Path, made_of: Path) -> None:
    """A full disk is blamed on `shown_as`, and damage on `made_of`."""
    try:
        with explained(shown_as), closing(Assembly(path)) as assembly:
            for part in parts:
                assembly.add(part)
            assembly.finish()
    except GalleryDamaged as error:
        raise damaged(made_of, error.__cause__) from error
