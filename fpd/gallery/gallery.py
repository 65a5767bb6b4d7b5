"""A gallery file in, transactions on its people, templates and journal out."""

import os
import sqlite3
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sqlite_utils import Database

from fpd.gallery.database import Access, beside, connect_reader, connect_writer, damaged, explained, sync
from fpd.gallery.journal import Caller, Journal
from fpd.gallery.lock import writers_lock
from fpd.gallery.migrations import APPLICATION_ID, FORMAT, migrations
from fpd.gallery.people import People
from fpd.gallery.templates import Templates
from fpd.gallery.vault import PAGE_BYTES, Vault
from fpd.results import Action, Census, DiskFull, GalleryError, WrongKey
from fpd.verdict import CLASSES

# A file up to this size is checked whole before any use, in a tenth of a second. Of a larger one, a writer
# checks the structure, and every blob is checked when it is read.
SMALL_FILE_BYTES = 16 << 20
STAGING_SUFFIX = ".restoring"


@dataclass(frozen=True)
class Transaction:
    db: Database
    people: People
    templates: Templates
    journal: Journal

    @classmethod
    def on(cls, db: Database, vault: Vault) -> Self:
        return cls(db, People(db, vault), Templates(db, vault), Journal(db))

    def census(self) -> Census:
        counts = self.templates.count_by_filing()
        return Census(
            people=self.db.table("people").count,
            fingers=self.db.execute(
                "select count(*) from (select distinct person, finger from templates)"
            ).fetchone()[0],
            templates=sum(counts.values()),
            partitions={c: sum(n for filed, n in counts.items() if c in filed) for c in CLASSES},
            encrypted=self.people.vault.key is not None,
        )


class Gallery:
    """Any thread may use it. Readers see the last commit and never wait for the writer."""

    def __init__(self, path: Path, access: Access, key: bytes | None = None) -> None:
        self.path, self.access, self.key = path, access, key
        self.write_lock = threading.RLock()
        self.erasure_pending = False
        self._writer: Database | None = None
        self._written: os.stat_result | None = None  # the file that the writer has open
        self._idle_readers: deque[Database] = deque()
        self._vault = Vault(b"", None)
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
            self._close_readers()  # first, so that the writer is last and removes the log
            if self._writer and self._has_moved():  # SQLite would leave its log to spoil the next file here
                with suppress(sqlite3.Error):
                    self._writer.execute("pragma wal_checkpoint(truncate)")
            self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with explained(self.path):
            try:
                db = self._idle_readers.pop()
            except IndexError:
                self.check_in_place()
                db = connect_reader(self.path)
            try:
                with db.atomic():
                    yield Transaction.on(db, self._vault_of(db))
            finally:
                self._idle_readers.append(db)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """Commits to the disk at the end of the block, or changes nothing."""
        with self.writer() as db, db.atomic():
            yield Transaction.on(db, self._vault_of(db))

    @contextmanager
    def writer(self) -> Iterator[Database]:
        if self._writer is None:
            raise GalleryError(f"{self.path} is open for reading only.")
        with self.write_lock, explained(self.path):
            self.check_in_place()
            try:
                yield self._writer
            finally:
                self._commits += 1
                self._census = None

    def check_in_place(self) -> None:
        """SQLite goes on committing to a file that has lost its name, and all of that would be lost."""
        if self._has_moved():
            raise GalleryError(
                f"{self.path} was removed or replaced while in use, so nothing can be changed. "
                "Restart the service. To put a backup in its place, use `fpd restore`."
            )

    def _has_moved(self) -> bool:
        try:
            return self._written is not None and not os.path.samestat(self._written, self.path.stat())
        except OSError:
            return True

    def erase(self) -> bool:
        """Overwrites deleted rows in the file and empties its log. A reader or a full disk can delay it."""
        with self.writer() as db:
            self.erasure_pending = True
            with suppress(DiskFull), explained(self.path):
                is_busy = db.execute("pragma wal_checkpoint(truncate)").fetchone()[0]
                with suppress(FileNotFoundError):  # SQLite does not, so a power cut would bring the log back
                    sync(beside(self.path, "-wal"))
                self.erasure_pending = bool(is_busy)
            return not self.erasure_pending

    def census(self) -> Census:
        commits, census = self._commits, self._census
        if census is None:
            with self.reading() as now:
                census = now.census()
            if self._writer is not None and commits == self._commits:
                self._census = census
        return census

    def check(self) -> None:
        """Reads every page, name and template, and raises GalleryDamaged at the first fault."""
        with self.reading() as now:
            self._check_structure(now.db, "integrity_check")
            if now.db.execute("pragma foreign_key_check").fetchone():
                raise damaged(self.path, "a row refers to one that is missing")
            now.people.page()
            now.journal.entries()
            for filing in now.templates.every():
                now.templates.facts(filing)
            deque(now.templates.descriptors(now.templates.count_by_filing()), maxlen=0)

    def change_key(self, key: bytes | None, caller: Caller) -> None:
        """Seals everything anew, in one transaction. None decrypts."""
        with self.writing() as old:
            new = Transaction.on(old.db, _new_vault(old.db, key))
            for member in old.people.page():
                new.people.save(member)
            for filing in old.templates.every():
                new.templates.save_facts(filing, old.templates.facts(filing))
            with self.reading() as before:
                for id, _, version, content in before.templates.descriptors(old.templates.count_by_filing()):
                    new.templates.save_descriptors(id, version, content)
            new.journal.record(caller, Action.CHANGE_KEY)
        self.key = key
        self.erase()

    def _open(self, stack: ExitStack) -> None:
        creating = self.access in (Access.CREATE, Access.SERVE)
        if creating:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        elif not self.path.exists():
            raise GalleryError(f"There is no gallery at {self.path}. `fpd enroll` makes one.")
        if self.path.exists() and not self.path.is_file():
            raise GalleryError(f"{self.path} is not a file, so it cannot be a gallery.")
        if self.access is not Access.READ:
            descriptor = stack.enter_context(writers_lock(self.path, serving=self.access is Access.SERVE))
            self._written = os.fstat(descriptor)
            _read_ahead(descriptor)
        stack.callback(self._close_readers)
        found = self._inspect()
        if found == 0 and not creating:
            raise GalleryError(f"{self.path} is empty. `fpd enroll` makes a gallery.")
        if self.access is Access.READ:
            if found < FORMAT:
                raise GalleryError(f"{self.path} has an earlier format. `fpd refile` upgrades it.")
            return
        self._close_readers()
        self._writer = db = stack.enter_context(closing(connect_writer(self.path)))
        if found < FORMAT:
            with db.atomic():
                migrations.apply(db)
                if found == 0:
                    _new_vault(db, self.key)
            sync(self.path.resolve().parent)
        for leftover in ("", "-wal", "-shm"):
            beside(self.path, STAGING_SUFFIX + leftover).unlink(missing_ok=True)
        self.erase()  # the last writer may have died between a deletion and its erasure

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
            self._vault_of(db)
            small = self.path.stat().st_size <= SMALL_FILE_BYTES and found == FORMAT
            if not small and self.access is not Access.READ:
                self._check_structure(db, "quick_check")
        if small:
            self.check()
        return int(found)

    def _check_structure(self, db: Database, pragma: str) -> None:
        if (finding := db.execute(f"pragma {pragma}(1)").fetchone()[0]) != "ok":
            raise damaged(self.path, finding.splitlines()[-1])

    def _vault_of(self, db: Database) -> Vault:
        """Read in every transaction, since a restore brings its own salt."""
        row = db.execute("select salt, key_check from vault").fetchone()
        if row is None:
            raise damaged(self.path, "it has no salt")
        salt, key_check = row
        vault = self._vault
        if (vault.salt, vault.key) != (salt, self.key):
            vault = self._vault = Vault(salt, self.key)
        if vault.key_check == key_check:
            return vault
        if self.key is None:
            raise WrongKey(f"{self.path} is encrypted. Give its key with --key-file.")
        if key_check is None:
            raise WrongKey(f"{self.path} is not encrypted, yet a key was given. `fpd encrypt` encrypts it.")
        raise WrongKey(f"{self.path} is encrypted with another key than the one given.")

    def _close_readers(self) -> None:
        while self._idle_readers:
            self._idle_readers.pop().close()


def _read_ahead(descriptor: int) -> None:
    """SQLite's check walks the pages backwards, which is many times slower on a file that is not cached."""
    step = 128 << 10  # the most that Linux is sure to fetch for one call
    for offset in range(0, os.fstat(descriptor).st_size, step):
        os.posix_fadvise(descriptor, offset, step, os.POSIX_FADV_WILLNEED)


def _new_vault(db: Database, key: bytes | None) -> Vault:
    vault = Vault(os.urandom(16), key)
    db.table("vault").delete_where()
    db.table("vault").insert({"salt": vault.salt, "key_check": vault.key_check})
    return vault
