"""Who changed what: the audit log, and the results of recent requests, which make a repeat harmless."""

import math
import time
from dataclasses import dataclass
from typing import TypeVar

import msgspec
from sqlite_utils import Database

from fpd.gallery.caller import Caller
from fpd.gallery.sharing import Sharing
from fpd.results import Action, AuditEntry, Finger

REMEMBERED_REQUESTS = 10_000  # a client repeats within seconds
_INSERT = "insert into audit values (null, ?, ?, ?, ?, ?, ?)"
_FIELDS = ("number", "time", "actor", "action", "opaque_id", "finger", "detail")  # format 1 has no detail
T = TypeVar("T")


@dataclass(frozen=True)
class AuditLog:
    db: Database

    def record(
        self,
        caller: Caller,
        action: Action,
        person: str | None = None,
        finger: Finger | None = None,
        detail: str | None = None,
        group: str | None = None,
    ) -> None:
        """Every change passes here, so this also fills a primary's outbox, and refuses on a replica."""
        Sharing(self.db).note(action, person, finger, group)
        self.write(caller, action, person, finger, detail)

    def write(
        self, caller: Caller, action: Action, person: str | None, finger: Finger | None, detail: str | None
    ) -> None:
        """`person` is an opaque id. `detail` is neither sealed nor ever erased."""
        self.db.execute(_INSERT, (time.time(), caller.actor, action, person, finger, detail))

    def entries(self, after: int = 0, limit: int = -1) -> list[AuditEntry]:
        return self._where("number > ? order by number limit ?", after, limit)

    def latest(self, before: int | None, limit: int) -> list[AuditEntry]:
        """Newest first."""
        return self._where("number < ? order by number desc limit ?", before or math.inf, limit)

    def last_number(self) -> int:
        return int(self.db.execute("select max(number) from audit").fetchone()[0] or 0)

    def last_of(self, action: Action, after: int = 0) -> AuditEntry | None:
        entries = self._where("number > ? and action = ? order by number desc limit 1", after, action)
        return entries[0] if entries else None

    def latest_time(self, from_number: int) -> float:
        query = "select max(time) from audit where number >= ?"
        return float(self.db.execute(query, [from_number]).fetchone()[0] or 0)

    def people_changed(self, after: int) -> set[str]:
        rows = self.db.execute("select person from audit where number > ? and person is not null", [after])
        return {person for (person,) in rows}

    def lacking(self, entries: list[AuditEntry]) -> list[AuditEntry]:
        """Those of another gallery's entries that this log does not have."""
        known = set(self.db.execute("select time, action, person, finger from audit"))
        return [one for one in entries if (one.time, one.action, one.opaque_id, one.finger) not in known]

    def adopt(self, entries: list[AuditEntry]) -> None:
        rows = [(one.time, one.actor, one.action, one.opaque_id, one.finger, one.detail) for one in entries]
        self.db.conn.executemany(_INSERT, rows)

    def check(self) -> None:
        after = 0
        while page := self.entries(after, limit=1000):
            after = page[-1].number

    def remember(self, digest: bytes | None, result: object) -> None:
        """`result` must hold no name."""
        if digest is not None:
            row = (digest, msgspec.json.encode(result))
            number = self.db.execute("replace into requests values (null, ?, ?)", row).lastrowid or 0
            self.db.execute("delete from requests where number <= ?", [number - REMEMBERED_REQUESTS])

    def recall(self, digest: bytes | None, kind: type[T]) -> T | None:
        row = self.db.execute("select result from requests where digest = ?", [digest]).fetchone()
        return None if row is None else msgspec.json.decode(row[0], type=kind)

    def _where(self, condition: str, *values: object) -> list[AuditEntry]:
        rows = self.db.execute(f"select * from audit where {condition}", values)
        return msgspec.convert([dict(zip(_FIELDS, row, strict=False)) for row in rows], list[AuditEntry])
