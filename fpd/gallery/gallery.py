"""A gallery's file, and the transactions that read and write it."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Self

from sqlite_utils import Database

from fpd.files import sync
from fpd.gallery.caller import Caller
from fpd.gallery.cipher import PAGE_BYTES, Cipher
from fpd.gallery.database import (
    BUSY_TIMEOUT_S,
    SIDECARS,
    SMALL_FILE_BYTES,
    Access,
    beside,
    check_sqlite_version,
    check_structure,
    connect_reader,
    connect_writer,
    damaged,
    explained,
)
from fpd.gallery.lock import WritersLock
from fpd.gallery.migrations import APPLICATION_ID, FORMAT, migrations
from fpd.gallery.pool import ReaderPool
from fpd.gallery.transaction import Transaction
from fpd.results import Action, Census, DiskFull, GalleryError, WrongKey

STAGING_SUFFIX = ".restoring"
READERS_WAIT_S = 0.25  # for readers to finish, with the write lock held: longer than any search's read
# Walking every page of a larger file would be most of a restart, so these tables are left to `check`.
LARGE_FILE_BYTES = 256 << 20
BULKY_TABLES = ("people", "templates", "facts", "descriptors", "blocks")


class Gallery:
    """Any thread may use it. Readers see the last commit and never wait for the writer.

    A suspension waits for `write_lock`, so whoever holds it must be quick.
    """

    def __init__(
        self, path: Path, access: Access, key: bytes | None = None, is_checked_later: bool = False
    ) -> None:
        check_sqlite_version()
        self._is_checked_later = is_checked_later
        self.path = path
        self.access = access
        self.key = key
        self.write_lock = threading.RLock()
        self.erasure_pending = False
        self.on_write: Callable[[], object] | None = None  # called in the writer's thread
        self._writer: Database | None = None
        self._file: os.stat_result | None = None  # the one that is open
        self._readers = ReaderPool(self._connect_reader)
        self._cipher = Cipher(b"", None)
        self._census: Census | None = None
        self._commits = 0
        with ExitStack() as stack, explained(path):
            self._open(stack)
            self._opened = stack.pop_all()

    @classmethod
    def open(cls, path: Path, access: Access, key: bytes | None = None) -> Self:
        return cls(path, access, key)

    def close(self) -> None:
        with self.write_lock:
            self._readers.close()  # first, so that the writer is last and removes the log
            if self._writer and self.has_moved():  # SQLite would leave its log to spoil the next file here
                with suppress(sqlite3.Error):
                    self._writer.execute("pragma wal_checkpoint(truncate)")
            self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        """The block sees the gallery as it was when the block began."""
        if self.access is Access.READ and self.has_moved():
            raise GalleryError(f"{self.path} was restored or removed while it was being read. Try again.")
        with explained(self.path), self._readers.lend() as db, db.atomic():
            yield Transaction.on(db, self._cipher_of(db))

    @contextmanager
    def reading_at_rest(self) -> Iterator[tuple[Transaction, int | None]]:
        """As `reading`, with a descriptor of the file if that is the snapshot, byte for byte.

        It is so if the read begins with an empty log, since SQLite then folds nothing into the file until the
        read ends.
        """
        with ExitStack() as stack:
            with self.write_lock:
                is_at_rest = self._writer is not None and not self.has_moved() and self.erase()
                transaction = stack.enter_context(self.reading())
            yield transaction, self._lock.descriptor if is_at_rest else None

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """Commits to the disk at the end of the block, or changes nothing."""
        with self.writer() as db:
            self._migrate(db)
            with db.atomic():
                yield Transaction.on(db, self._cipher_of(db))

    @contextmanager
    def writer(self) -> Iterator[Database]:
        with self.write_lock, explained(self.path):
            if self._writer is None:
                raise GalleryError(f"{self.path} is open for reading only.")
            self.check_in_place()
            try:
                yield self._writer
            finally:
                self._commits += 1
                self._census = None
                if on_write := self.on_write:
                    on_write()

    def check_in_place(self) -> None:
        """SQLite goes on committing to a file that has lost its name, and all of that would be lost."""
        if self.has_moved():
            raise GalleryError(
                f"{self.path} was removed or replaced while in use, so nothing can be changed. "
                "Restart the service. To put a backup in its place, use `fpd restore`."
            )

    def erase(self, wait_s: float = READERS_WAIT_S) -> bool:
        """Overwrites deleted rows in the file and empties its log. A reader or a full disk can delay it."""
        with self.writer() as db:
            self.erasure_pending = True
            with suppress(DiskFull), explained(self.path):
                self.erasure_pending = not self._empty_log(db, wait_s)
            return not self.erasure_pending

    def take_over(self, staged: "Gallery", switched: Callable[[], None], later: ExitStack) -> bool:
        """Puts `staged` in this file's place by renaming it, which is quick however large it is.

        False if a reader is in the way. No read begins between the switch and the end of `switched`.
        Freeing the old file can be slow, so that is left to `later`.
        """
        with self.writer() as db, self._readers.paused(READERS_WAIT_S) as is_unread:
            # With both logs empty, a power cut at any moment leaves one whole gallery or the other.
            if not (is_unread and self._empty_log(db, READERS_WAIT_S)):
                return False
            with staged.writer() as staged_db:
                if not staged._empty_log(staged_db, READERS_WAIT_S):
                    return False
            staged.close()
            self._readers.close()
            db.close()
            try:
                for suffix in SIDECARS:  # another program that has the old file open keeps these too
                    beside(self.path, suffix).unlink(missing_ok=True)
                later.callback(os.close, self._lock.move_in(staged.path))
                self._file = os.fstat(self._lock.descriptor)
                self._census = None
                self.erasure_pending = False
                switched()
                sync(self.path.resolve().parent)
            finally:
                self._writer = connect_writer(self.path)
        return True

    def was_served(self) -> bool:
        """Whether a service has numbered events for this gallery, here or on another board."""
        with self.reading() as transaction:
            return transaction.db.table("served").exists()

    def mark_served(self) -> None:
        """The mark is an empty table."""
        if not self.was_served():
            with suppress(DiskFull), self.writing() as transaction:
                transaction.db.execute("create table served (mark any) strict")

    def census(self) -> Census:
        commits = self._commits
        census = self._census
        if census is None:
            with self.reading() as transaction:
                census = transaction.census()
            if self._writer is not None and commits == self._commits:
                self._census = census
        return census

    def check(self) -> None:
        with self.reading() as transaction:
            transaction.check(self.path)

    def change_key(self, key: bytes | None, caller: Caller) -> None:
        """Seals everything anew, in one transaction. None decrypts."""
        with self.writing() as old:
            new = Transaction.on(old.db, _new_cipher(old.db, key))
            new.templates.blocks.drop_all()
            for person_row in old.people.page():
                new.people.save(person_row)
            for group_row in old.groups.every():
                new.groups.save(group_row)
            for row in old.templates.every():
                new.templates.save_features(row, old.templates.features(row))
            with self.reading() as before:
                for id, _, version, content in before.templates.descriptors():
                    new.templates.save_descriptors(id, version, content)
            new.site.save_keys(old.site.keys())
            new.audit_log.record(caller, Action.CHANGE_KEY)
        self.key = key
        self.erase(BUSY_TIMEOUT_S)

    def _open(self, stack: ExitStack) -> None:
        creating = self.access in (Access.CREATE, Access.SERVE)
        if creating:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        elif not self.path.exists():
            raise GalleryError(f"There is no gallery at {self.path}. `fpd enroll` makes one.")
        if self.path.exists() and not self.path.is_file():
            raise GalleryError(f"{self.path} is not a file, so it cannot be a gallery.")
        if self.access is not Access.READ:
            self._lock = stack.enter_context(closing(WritersLock(self.path, self.access is Access.SERVE)))
            _read_ahead(self._lock.descriptor)
        self._file = self.path.stat()
        stack.callback(self._readers.close)
        found = self._inspect()
        if found == 0 and not creating:
            raise GalleryError(f"{self.path} is empty. `fpd enroll` makes a gallery.")
        if self.access is Access.READ:
            return
        self._readers.close()
        self._writer = db = connect_writer(self.path)
        stack.callback(self._close_writer)
        if found == 0:
            with db.atomic():
                migrations.apply(db)
                _new_cipher(db, self.key)
            sync(self.path.resolve().parent)
        with suppress(DiskFull), explained(self.path):  # doors go on, and the next change tries again
            self._migrate(db)
        for leftover in ("", "-wal", "-shm"):
            beside(self.path, STAGING_SUFFIX + leftover).unlink(missing_ok=True)
        self.erase()  # the last writer may have died between a deletion and its erasure

    def _migrate(self, db: Database) -> None:
        if db.execute("pragma user_version").fetchone()[0] < FORMAT:
            with db.atomic():
                migrations.apply(db)

    def _inspect(self) -> int:
        """The file's format, 0 if it is blank. Refuses a file that is not fit for use, without writing."""
        with closing(connect_reader(self.path)) as db, db.atomic():
            application, found, page_bytes, vacuum = (
                db.execute(f"pragma {name}").fetchone()[0]
                for name in ("application_id", "user_version", "page_size", "auto_vacuum")
            )
            if application == 0 and not db.table_names() and self.path.stat().st_size in (0, PAGE_BYTES):
                return 0
            if application != APPLICATION_ID:
                raise GalleryError(f"{self.path} is not a gallery of fpd. It is left as it is.")
            if found > FORMAT:
                raise GalleryError(
                    f"{self.path} has format {found}, from a newer fpd than this one (format {FORMAT}). "
                    "It is left as it is. Upgrade fpd."
                )
            if found < 1 or page_bytes != PAGE_BYTES or vacuum:
                raise damaged(self.path, "its header was altered")
            self._cipher_of(db)
            # Of a large file a writer checks the structure, and every blob is checked when it is read.
            size = self.path.stat().st_size
            if self._is_checked_later:
                return int(found)
            if size > SMALL_FILE_BYTES and self.access is not Access.READ:
                check_structure(db, self.path, leave_out=BULKY_TABLES if size > LARGE_FILE_BYTES else ())
        if size <= SMALL_FILE_BYTES:
            self.check()
        return int(found)

    def has_moved(self) -> bool:
        try:
            return self._file is not None and not os.path.samestat(self._file, self.path.stat())
        except OSError:
            return True

    def _empty_log(self, db: Database, wait_s: float) -> bool:
        db.execute(f"pragma busy_timeout = {1000 * wait_s:.0f}")
        try:
            is_busy = db.execute("pragma wal_checkpoint(truncate)").fetchone()[0]
        finally:
            db.execute(f"pragma busy_timeout = {1000 * BUSY_TIMEOUT_S:.0f}")
        with suppress(FileNotFoundError):  # SQLite does not, so a power cut would bring the log back
            sync(beside(self.path, "-wal"))
        return not is_busy

    def _cipher_of(self, db: Database) -> Cipher:
        """Read in every transaction, since a restore brings its own salt."""
        row = db.execute("select salt, key_check from vault").fetchone()
        if row is None:
            raise damaged(self.path, "it has no salt")
        salt, key_check = row
        cipher = self._cipher
        if (cipher.salt, cipher.key) != (salt, self.key):
            cipher = self._cipher = Cipher(salt, self.key)
        if cipher.key_check == key_check:
            return cipher
        if self.key is None:
            raise WrongKey(f"{self.path} is encrypted. Give its key with --key-file.")
        if key_check is None:
            raise WrongKey(f"{self.path} is not encrypted, yet a key was given. `fpd encrypt` encrypts it.")
        raise WrongKey(f"{self.path} is encrypted with another key than the one given.")

    def _connect_reader(self) -> Database:
        self.check_in_place()
        return connect_reader(self.path)

    def _close_writer(self) -> None:
        if self._writer:
            self._writer.close()
        self._writer = None


def _read_ahead(descriptor: int) -> None:
    """SQLite's check walks the pages backwards, which is many times slower on a file that is not cached."""
    step = 128 << 10  # the most that Linux is sure to fetch for one call
    size = os.fstat(descriptor).st_size
    for offset in range(0, size if size <= LARGE_FILE_BYTES else 0, step):
        os.posix_fadvise(descriptor, offset, step, os.POSIX_FADV_WILLNEED)


def _new_cipher(db: Database, key: bytes | None) -> Cipher:
    cipher = Cipher(os.urandom(16), key)
    db.table("vault").delete_where()
    db.table("vault").insert({"salt": cipher.salt, "key_check": cipher.key_check})
    return cipher
