"""The event log, which numbers and stores what the matcher publishes.

The log has a file of its own, so that an event never waits for an enrolment and a restore never turns the
numbers back. People appear in it by their opaque ids. It also lists the readers that are known.
"""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TypeVar

import msgspec
from sqlite_utils import Database

from fpd.errors import Busy
from fpd.gallery.database import beside, connect_reader, explained
from fpd.gallery.event_rows import (
    INSERT,
    ORIGIN,
    Columns,
    Event,
    migrations,
    rows_after,
    with_names,
    with_opaque_ids,
)
from fpd.gallery.gallery import Gallery
from fpd.gallery.numbering import Numbering
from fpd.gallery.side_file import SideFile
from fpd.gallery.site import LogPosition
from fpd.results import GalleryError

T = TypeVar("T")
SUFFIX = ".events"
PAGE_EVENTS = 200  # about 100 kB of JSON
DAY_S = 86_400
IDLE_SAVE_S = 3600  # how often the age of a log without new events is written down
BATCH = 1000  # events a transaction, which is what a new one may wait for

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Retention:
    """Days are counted while the service runs: a board's time of day jumps by decades."""

    events: int
    days: float


class EventLog:
    """Any thread may use it. `failure` says why events are not being stored, if they are not."""

    def __init__(
        self, gallery: Gallery, retention: Retention, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.file = SideFile(gallery.path, SUFFIX, migrations)
        self.failure: str | None = None
        self._gallery = gallery
        self._retention = retention
        self._clock = clock
        self.is_restoring = False
        position = self._read_position()
        self.numbering = Numbering(gallery.path, at_least=position.sequence)
        if self.numbering.is_new and not position.sequence and gallery.was_served():
            self.numbering.leap_past(0)  # the gallery's file was moved here without its log
        self.identity = position.identity or ""  # when it was opened
        self.last_stored = 0  # since then
        self._clock_zero = clock() - position.clock
        self._saved_at = position.clock

    def close(self) -> None:
        with suppress(GalleryError), self.file.transaction() as db:
            self.save_position(db)
        self.file.close()
        self.numbering.close()

    @property
    def latest(self) -> int:
        return self.numbering.latest

    def now(self) -> float:
        """Seconds for which the service has run, over all its lives."""
        return self._clock() - self._clock_zero

    def append(self, event: Event) -> int:
        """Numbers the event even if it cannot be stored. It survives a kill; a power cut after `maintain`."""
        sequence = self.numbering.next()
        try:
            self.file.check_in_place()
            stored = with_opaque_ids(self._gallery, event)
            with self.file.transaction() as db:
                db.execute(
                    INSERT, (sequence, self.now(), msgspec.msgpack.encode(stored), *Columns.of(stored))
                )
                self.save_position(db, added=1)
                self._drop_surplus(db)
            self.last_stored = sequence
            self.failure = None
        except GalleryError as error:
            self._fail(error)
        return sequence

    def append_forwarded(self, events: Sequence[Event], notes: Mapping[str, object]) -> list[Event]:
        """Stores those that it lacks, with the notes, or raises and stores nothing. Gives them with names."""
        rows = []
        self.file.check_in_place()
        with self.file.transaction() as db:
            for stored in events:
                if not db.execute("select 1 from events where origin = ?", [stored[ORIGIN]]).fetchone():
                    row = self.numbering.next(), msgspec.msgpack.encode(stored)
                    db.execute(INSERT, (row[0], self.now(), row[1], *Columns.of(stored)))
                    rows.append(row)
            _save_notes(db, notes)
            self.save_position(db, added=len(rows))
            self._drop_surplus(db)
        return with_names(self._gallery, rows)

    def own_events(self, after: int, limit: int) -> tuple[int, list[Event]]:
        """The last number read, and those events that no replica forwarded, as they are stored."""
        with self.file.transaction() as db:
            rows = rows_after(db, after, limit)
        events = [msgspec.msgpack.decode(packed) | {"sequence": sequence} for sequence, packed in rows]
        return rows[-1][0] if rows else after, [event for event in events if ORIGIN not in event]

    def note(self, notes: Mapping[str, object]) -> None:
        """Keeps values that must be lost only together with the events of their time."""
        with self.file.transaction() as db:
            _save_notes(db, notes)

    def recall(self, name: str, kind: type[T]) -> T | None:
        """None also if the log cannot be read."""
        with suppress(GalleryError), self.file.transaction() as db:
            row = db.execute("select value from notes where name = ?", [name]).fetchone()
            with suppress(msgspec.ValidationError):
                return msgspec.msgpack.decode(row[0], type=kind) if row else None
        return None

    def since(self, sequence: int, limit: int = PAGE_EVENTS) -> list[Event]:
        if self.is_restoring:  # or a listener would take the events that are still to come for lost
            raise Busy("The event log is being restored. Try again shortly.")
        if not self.file.is_open:
            return read_events(self._gallery, sequence)
        with self.file.transaction() as db:
            rows = rows_after(db, min(sequence, self.latest), limit)
        return with_names(self._gallery, rows)

    def readers(self) -> list[str]:
        if not self.file.is_open:
            return []
        with self.file.transaction() as db:
            return [name for (name,) in db.execute("select name from readers")]

    def add_reader(self, name: str) -> bool:
        """False if it could not be stored."""
        try:
            with self.file.transaction() as db:
                db.execute("insert or ignore into readers values (?)", [name])
        except GalleryError as error:
            self._fail(error)
            return False
        return True

    def remove_reader(self, name: str) -> None:
        with self.file.transaction() as db:
            db.execute("delete from readers where name = ?", [name])

    def maintain(self) -> None:
        """Drops the events that are too old, and brings the others to the disk."""
        self.numbering.flush()
        try:
            while self._drop_expired() == BATCH:
                time.sleep(0)  # lets a new event have the file
            self.file.flush()
        except GalleryError as error:
            self._fail(error)

    def save_position(self, db: Database, added: int = 0) -> None:
        self._saved_at = self.now()
        db.execute(
            "update position set sequence = ?, clock = ?, stored = stored + ?",
            (self.latest, self._saved_at, added),
        )

    def _read_position(self) -> LogPosition:
        if self.file.is_open:
            with self.file.transaction() as db:
                return read_position(db)
        with suppress(GalleryError), explained(self.file.path), closing(connect_reader(self.file.path)) as db:
            return read_position(db)
        return LogPosition(None, 0, 0.0)

    def _drop_surplus(self, db: Database) -> None:
        (stored,) = db.execute("select stored from position").fetchone()
        if stored > self._retention.events:
            self._drop_oldest(db, min(stored - self._retention.events, BATCH), before=float("inf"))

    def _drop_expired(self) -> int:
        with self.file.transaction() as db:
            if self.now() - self._saved_at > IDLE_SAVE_S:
                self.save_position(db)
            cutoff = self.now() - self._retention.days * DAY_S
            oldest = db.execute("select clock from events order by sequence limit 1").fetchone()
            return self._drop_oldest(db, BATCH, cutoff) if oldest and oldest[0] < cutoff else 0

    def _drop_oldest(self, db: Database, most: int, before: float) -> int:
        dropped = db.execute(
            "delete from events where clock < ? and sequence in"
            " (select sequence from events order by sequence limit ?)",
            (before, most),
        ).rowcount
        self.save_position(db, added=-dropped)
        return dropped

    def _fail(self, error: GalleryError) -> None:
        if self.failure is None:
            logger.error("Events are published but not stored. %s", error)
        self.failure = str(error)


def _save_notes(db: Database, notes: Mapping[str, object]) -> None:
    for name, value in notes.items():
        db.execute("replace into notes values (?, ?)", (name, msgspec.msgpack.encode(value)))


def read_events(gallery: Gallery, after: int) -> list[Event]:
    """A page of the log, for a program that does not keep it."""
    path = beside(gallery.path, SUFFIX)
    if not path.exists():
        return []
    with explained(path), closing(connect_reader(path)) as db:
        rows = rows_after(db, after, PAGE_EVENTS) if db.table("events").exists() else []
    return with_names(gallery, rows)


def read_position(db: Database) -> LogPosition:
    """Of a log in either format. In the first, the last event can be ahead of the saved position."""
    saved = next(db.query("select * from position"))
    last = db.execute("select sequence, clock from events order by sequence desc limit 1").fetchone()
    sequence, clock = last or (0, 0.0)
    return LogPosition(saved.get("identity"), max(saved["sequence"], sequence), max(saved["clock"], clock))
