"""Opens SQLite connections that are private and durable, and explains their errors."""

import errno
import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from pathlib import Path

import msgspec
from sqlite_utils import Database

from fpd.errors import ConfigError
from fpd.gallery.cipher import PAGE_BYTES, BrokenSeal
from fpd.results import DiskFull, GalleryBusy, GalleryDamaged, GalleryError

BUSY_TIMEOUT_S = 3.0
WAL_LIMIT_BYTES = 4 << 20  # what a log that one large transaction blew up is cut back to
LARGE_CACHE_KIB = 12 << 10  # holds the indexes of 100,000 people
SIDECARS = ("-wal", "-shm", "-journal")
LEAST_SQLITE = (3, 37)  # the first with strict tables
# A file up to this size is checked whole before any use, in a tenth of a second.
SMALL_FILE_BYTES = 16 << 20


class Access(Enum):
    READ = auto()  # safe beside a writer
    WRITE = auto()  # a command: the only writer for a while
    CREATE = auto()  # the same, of a file that may not exist yet
    SERVE = auto()  # the service: creates too, and other writers are refused at once


def beside(path: Path, suffix: str) -> Path:
    return Path(f"{path.resolve()}{suffix}")


def connect(path: Path, mode: str = "rw") -> Database:
    try:
        return _connect(path, f"mode={mode}")
    except sqlite3.OperationalError as error:
        if getattr(error, "sqlite_errorname", "") not in ("SQLITE_IOERR_SHMSIZE", "SQLITE_IOERR_SHMOPEN"):
            raise
    # A full disk has no room for the log's index. This keeps it in memory, and other programs out.
    return _connect(path, "mode=rw&vfs=unix-excl")


def check_sqlite_version() -> None:
    """An earlier one would take a sound gallery for a damaged one."""
    if sqlite3.sqlite_version_info < LEAST_SQLITE:
        needed = ".".join(map(str, LEAST_SQLITE))
        raise ConfigError(
            f"fpd needs SQLite {needed} or later, and this Python has {sqlite3.sqlite_version}. "
            "Use a newer system, such as Debian 12, or a Python that brings its own SQLite."
        )


def _connect(path: Path, options: str, locking: str = "normal") -> Database:
    check_sqlite_version()
    connection = sqlite3.connect(
        f"{path.resolve().as_uri()}?{options}",
        uri=True,
        timeout=BUSY_TIMEOUT_S,
        isolation_level=None,
        check_same_thread=False,
    )
    try:
        connection.execute(f"pragma locking_mode = {locking}")
        connection.execute("pragma schema_version").fetchone()  # the first read opens the log
    except BaseException:
        connection.close()
        raise
    return Database(connection, recursive_triggers=False, execute_plugins=False)


def connect_reader(path: Path) -> Database:
    """Leaves the file and its folder as they are.

    The last read-write connection to close folds a log that it finds into the file, whereas a read-only one
    leaves behind the empty log that it made.
    """
    has_log = any(beside(path, suffix).exists() for suffix in ("-wal", "-journal"))
    if os.access(path.resolve().parent, os.W_OK) or beside(path, "-shm").exists():
        db = connect(path, "ro" if has_log else "rw")
    elif has_log:  # on a read-only disk the log's index cannot be made, so it is kept in memory
        db = _connect(path, "mode=ro&vfs=unix-none", locking="exclusive")
    else:
        db = _connect(path, "immutable=1")
    db.execute("pragma query_only = on")
    return db


def connect_writer(path: Path, synchronous: str = "full") -> Database:
    for file in (path, *(beside(path, suffix) for suffix in SIDECARS)):
        with suppress(FileNotFoundError, PermissionError):
            file.chmod(0o600)
    db = connect(path)
    try:
        if db.journal_mode != "wal":
            db.execute(f"pragma page_size = {PAGE_BYTES}")
            db.execute("pragma journal_mode = memory")  # a kill must leave no journal for readers to undo
            db.execute("pragma journal_mode = wal")
        db.executescript(f"""
            pragma synchronous = {synchronous};
            pragma secure_delete = on;
            pragma foreign_keys = on;
            pragma temp_store = memory;
            pragma journal_size_limit = {WAL_LIMIT_BYTES};
        """)
    except BaseException:
        db.close()
        raise
    return db


def check_structure(
    db: Database, path: Path, pragma: str = "quick_check", leave_out: Collection[str] = ()
) -> None:
    scopes = [db.quote(table) for table in db.table_names() if table not in leave_out] if leave_out else ["1"]
    for scope in scopes:
        finding = db.execute(f"pragma {pragma}({scope})").fetchone()[0]
        if finding != "ok":
            raise damaged(path, finding.splitlines()[-1])


@contextmanager
def large_cache(db: Database) -> Iterator[None]:
    """For work that looks up every row in an index."""
    (usual,) = db.execute("pragma cache_size").fetchone()
    db.execute(f"pragma cache_size = {-LARGE_CACHE_KIB}")
    try:
        yield
    finally:
        db.execute(f"pragma cache_size = {usual}")


def damaged(path: Path, how: object) -> GalleryDamaged:
    return GalleryDamaged(
        f"{path} is damaged or is no gallery ({how}). It is left as it is; `fpd restore` puts a backup back."
    )


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns the failures of SQLite and of the disk into our errors."""
    full = f"Cannot write {path}: its disk is full or failing. Free some space and try again."
    try:
        yield
    except (BrokenSeal, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise damaged(path, error) from error
    except sqlite3.DatabaseError as error:
        match getattr(error, "sqlite_errorname", "").split("_")[1:]:
            case ["FULL"] | ["IOERR", "WRITE" | "SHMSIZE" | "FSYNC" | "TRUNCATE"]:
                raise DiskFull(full) from error
            case ["BUSY" | "LOCKED", *_]:
                raise GalleryBusy(f"Another program has locked {path}. Close it and try again.") from error
            case ["CANTOPEN" | "READONLY" | "PERM" | "IOERR", *_]:
                advice = "This user needs to read and write it and its folder."
                raise GalleryError(f"Cannot use {path}: {error}. {advice}") from error
        raise damaged(path, error) from error
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DiskFull(full) from error
        raise GalleryError(f"Cannot use {path}: {error.strerror}.") from error
