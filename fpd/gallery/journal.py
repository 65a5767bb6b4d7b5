"""Who changed what: the audit log, and the results of recent requests, which make a repeat harmless."""

import getpass
import hashlib
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import msgspec
from sqlite_utils import Database

from fpd.results import Action, AuditEntry, Finger

REMEMBERED_REQUESTS = 10_000  # a client repeats within seconds
T = TypeVar("T")


@dataclass(frozen=True)
class Caller:
    """`actor` goes into the audit log. `request_id` should be random."""

    actor: str
    request_id: str | None = None

    @classmethod
    def this_user(cls) -> "Caller":
        with suppress(KeyError, OSError):  # a container's user may have no name
            return cls(f"{os.environ.get('SUDO_USER') or getpass.getuser()} (uid {os.getuid()})")
        return cls(f"uid {os.getuid()}")

    def digest(self, *subject: object) -> bytes | None:
        """Stands for the request. Its id is not stored, so a name in `subject` cannot be found by trial."""
        if self.request_id is None:
            return None
        return hashlib.sha256(msgspec.msgpack.encode((self.actor, self.request_id, subject))).digest()


@dataclass(frozen=True)
class Journal:
    db: Database

    def record(
        self, caller: Caller, action: Action, person: str | None = None, finger: Finger | None = None
    ) -> None:
        """`person` is an opaque id."""
        self.db.execute(
            "insert into audit values (null, ?, ?, ?, ?, ?)",
            (time.time(), caller.actor, action, person, finger),
        )

    def entries(self, after: int = 0, limit: int = -1) -> list[AuditEntry]:
        rows = self.db.query(
            "select number, time, actor, action, person as opaque_id, finger from audit"
            " where number > ? order by number limit ?",
            (after, limit),
        )
        return msgspec.convert(list(rows), list[AuditEntry])

    def adopt(self, entries: list[AuditEntry]) -> None:
        """Appends those that this log lacks."""
        known = {(entry.time, entry.action, entry.opaque_id, entry.finger) for entry in self.entries()}
        self.db.table("audit").insert_all(
            {"time": e.time, "actor": e.actor, "action": e.action, "person": e.opaque_id, "finger": e.finger}
            for e in entries
            if (e.time, e.action, e.opaque_id, e.finger) not in known
        )

    def remember(self, digest: bytes | None, result: object) -> None:
        """`result` must hold no name."""
        if digest is not None:
            row = (digest, msgspec.json.encode(result))
            number = self.db.execute("replace into requests values (null, ?, ?)", row).lastrowid or 0
            self.db.execute("delete from requests where number <= ?", [number - REMEMBERED_REQUESTS])

    def recall(self, digest: bytes | None, kind: type[T]) -> T | None:
        row = self.db.execute("select result from requests where digest = ?", [digest]).fetchone()
        return None if row is None else msgspec.json.decode(row[0], type=kind)
