"""An SQLite database as a series of small parts, and the file that they make.

A backup travels in this form, so that it needs no room on the gallery's disk. Each part is a MessagePack
array of an SQL statement and the rows to run it with, or a binary piece of the file. Pieces come first.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from fpd.files import sync

PART_BYTES = 512 << 10  # a part ends with the row that takes it past this
PIECE_BYTES = 1 << 20
ROW_BYTES = 64  # counted for a row besides its blobs
HEADER_PRAGMAS = ("page_size", "auto_vacuum", "application_id", "user_version")
_JOURNAL_KIND = slice(18, 20)  # in a file's header: SQLite's "Database File Format", section 1.3.3
_NO_LOG = b"\1\1"
_decode_part = msgspec.msgpack.Decoder(memoryview | tuple[str, Any]).decode


def statement(sql: str) -> bytes:
    return msgspec.msgpack.encode((sql, None))


def inserts(table: str, rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    batch: list[Sequence[Any]] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += ROW_BYTES + sum(len(value) for value in row if isinstance(value, bytes))
        if size >= PART_BYTES:
            yield _insert(table, batch)
            batch = []
            size = 0
    if batch:
        yield _insert(table, batch)


def dump(source: sqlite3.Connection, leave_out: Iterable[str]) -> Iterator[bytes]:
    """All but the tables named. The caller holds a transaction open, so that it is of one instant."""
    for name in HEADER_PRAGMAS:
        (value,) = source.execute(f"pragma {name}").fetchone()
        yield statement(f"pragma {name} = {value:d}")
    unwanted = set(leave_out)
    schema = source.execute(
        "select type, tbl_name, sql from sqlite_master"
        " where type in ('table', 'index') and name not like 'sqlite%' order by type desc"
    )
    for kind, table, sql in schema.fetchall():
        if table not in unwanted:
            yield statement(sql)
            if kind == "table":
                yield from inserts(table, source.execute(f"select * from {_quoted(table)}"))


def pieces(descriptor: int) -> Iterator[bytes]:
    """A whole file, many times faster than its rows. It must have every commit, and must not change."""
    for offset in range(0, os.fstat(descriptor).st_size, PIECE_BYTES):
        piece = os.pread(descriptor, PIECE_BYTES, offset)
        if offset == 0:
            piece = piece[: _JOURNAL_KIND.start] + _NO_LOG + piece[_JOURNAL_KIND.stop :]
        yield msgspec.msgpack.encode(piece)


class Assembly:
    """Makes a database from the parts that it is given. What the file holds already counts as pieces."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._has_pieces = path.exists() and path.stat().st_size > 0
        self._opened = ExitStack()

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        connection = self._opened.enter_context(closing(sqlite3.connect(self._path, check_same_thread=False)))
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # no part can reach another file
        connection.execute("pragma journal_mode = off")
        connection.execute("pragma synchronous = off")  # until `finish`
        connection.execute("pragma secure_delete = on")
        return connection

    def add(self, part: bytes | memoryview) -> None:
        content = _decode_part(part)
        if isinstance(content, memoryview):
            self._has_pieces = True
            with self._path.open("ab") as file:
                file.write(content)
            return
        sql, rows = content
        if rows is None:
            self._connection.execute(sql)
        else:
            self._connection.executemany(sql, rows)
        self._connection.commit()

    def finish(self) -> None:
        """Reads back what was written, and brings it to the disk.

        Whoever sends pieces checks their structure, so of those only the length is checked here.
        """
        scope = "sqlite_master" if self._has_pieces else "1"
        (finding,) = self._connection.execute(f"pragma integrity_check({scope})").fetchone()
        sync(self._path)
        if finding != "ok":
            raise sqlite3.DatabaseError(finding)

    def close(self) -> None:
        self._opened.close()


def _insert(table: str, rows: list[Sequence[Any]]) -> bytes:
    places = ", ".join("?" for _ in rows[0])
    return msgspec.msgpack.encode((f"insert into {_quoted(table)} values ({places})", rows))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
