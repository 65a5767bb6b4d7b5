"""Events in, their sequence numbers out; a number in, the stored events after it out.

The log has a file of its own, so that an event never waits for an enrolment and a restore never turns the
numbers back. People appear in it by their opaque ids.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import msgspec
import sqlite_utils

from fpd.gallery.database import SIDECARS, beside, connect, connect_writer, damaged, explained
from fpd.gallery.gallery import Gallery
from fpd.results import GalleryDamaged, GalleryError

Event = dict[str, Any]
DAY_S = 86_400
IDLE_SAVE_S = 3600  # how often the age of a log without new events is written down

logger = logging.getLogger(__name__)
migrations = sqlite_utils.Migrations("events")


@migrations()
def create_format_1(db: sqlite_utils.Database) -> None:
    db.table("events").create({"sequence": int, "clock": float, "event": bytes}, pk="sequence")
    db.table("position").insert({"sequence": 0, "clock": 0.0})


@dataclass(frozen=True)
class Retention:
    """Days are counted while the service runs: a board's time of day jumps by decades."""

    events: int = 100_000
    days: float = 90.0


class EventLog:
    """Any thread may use it. `failure` says why events are not being stored, if they are not."""

    def __init__(
        self, gallery: Gallery, retention: Retention, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.path = beside(gallery.path, ".events")
        self.failure: str | None = None
        self._gallery, self._retention, self._clock = gallery, retention, clock
        self._lock = threading.Lock()
        self.latest = 0
        self._clock_zero = 0.0
        try:
            self._open()
        except GalleryDamaged as error:  # history is no reason to keep a door shut
            aside = self.path.replace(beside(self.path, ".damaged"))
            for suffix in SIDECARS:
                beside(self.path, suffix).unlink(missing_ok=True)
            logger.error("The event log is damaged (%s). It is now %s.", error.__cause__, aside)
            self._open()

    def close(self) -> None:
        with self._lock:
            with suppress(GalleryError), explained(self.path):
                self._save_position()
            self._db.close()

    @property
    def oldest(self) -> int | None:
        with self._lock, explained(self.path):
            sequence: int | None = self._db.execute("select min(sequence) from events").fetchone()[0]
        return sequence

    def append(self, event: Event) -> int:
        """Numbers the event even if it cannot be stored. It survives a kill; a power cut after `maintain`."""
        with self._lock:
            self.latest += 1
            try:
                with self._gallery.reading() as now:
                    opaque = _rename(event, cache(lambda name: (m := now.people.named(name)) and m.id))
                with explained(self.path), self._db.atomic():
                    self._db.execute(
                        "delete from events where sequence <= ?", [self.latest - self._retention.events]
                    )
                    if self._retention.events:
                        row = (self.latest, self._now(), msgspec.msgpack.encode(opaque))
                        self._db.execute("insert into events values (?, ?, ?)", row)
                    else:
                        self._save_position()
                self.failure = None
            except GalleryError as error:
                self._fail(error)
            return self.latest

    def since(self, sequence: int, limit: int = 1000) -> list[Event]:
        with self._lock, explained(self.path):
            rows = self._db.execute(
                "select sequence, event from events where sequence > ? order by sequence limit ?",
                (min(sequence, self.latest), limit),
            ).fetchall()
        with self._gallery.reading() as now:
            name = cache(lambda id: (member := now.people.with_id(id)) and member.name)
            return [_rename(msgspec.msgpack.decode(event), name) | {"sequence": n} for n, event in rows]

    def maintain(self) -> None:
        """Drops the events that are too old, and brings the others to the disk."""
        try:
            with self._lock, explained(self.path):
                cutoff = self._now() - self._retention.days * DAY_S
                oldest = self._db.execute("select clock from events order by sequence limit 1").fetchone()
                expired = oldest is not None and oldest[0] < cutoff
                unsaved = self.latest != self._saved[0] or self._now() - self._saved[1] > IDLE_SAVE_S
                if not (expired or unsaved):
                    return
                self._save_position()
                if expired:
                    self._db.execute("delete from events where clock < ?", [cutoff])
            # Outside the lock, since an SD card can take a second to sync.
            with explained(self.path), closing(connect(self.path)) as db:
                db.execute("pragma wal_checkpoint(passive)")
        except GalleryError as error:
            self._fail(error)

    def _open(self) -> None:
        with ExitStack() as stack, explained(self.path):
            self.path.touch(0o600)
            self._db = stack.enter_context(closing(connect_writer(self.path, synchronous="normal")))
            if (finding := self._db.execute("pragma quick_check(1)").fetchone()[0]) != "ok":
                raise damaged(self.path, finding) from ValueError(finding)
            with self._db.atomic():
                migrations.apply(self._db)
            self._saved: tuple[int, float] = self._db.execute(
                "select max(sequence), max(clock) from"
                " (select sequence, clock from position union all select max(sequence), clock from events)"
            ).fetchone()
            stack.pop_all()
        self.latest = self._saved[0]
        self._clock_zero = self._clock() - self._saved[1]

    def _now(self) -> float:
        """Seconds for which the service has run, over all its lives."""
        return self._clock() - self._clock_zero

    def _save_position(self) -> None:
        position = (self.latest, self._now())
        self._db.execute("update position set sequence = ?, clock = ?", position)
        self._saved = position

    def _fail(self, error: GalleryError) -> None:
        if self.failure is None:
            logger.error("Events are published but not stored. %s", error)
        self.failure = str(error)


def _rename(value: Any, rename: Callable[[str], object]) -> Any:
    if isinstance(value, dict):
        return {
            key: rename(item) if key == "person" and isinstance(item, str) else _rename(item, rename)
            for key, item in value.items()
        }
    return [_rename(item, rename) for item in value] if isinstance(value, list | tuple) else value
