"""How an event lies in the log: with opaque ids for its people, and the columns that are searched."""

import secrets
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

import msgspec
import sqlite_utils
from sqlite_utils import Database

from fpd.gallery.gallery import Gallery
from fpd.gallery.people import PersonRow

Event = dict[str, Any]
# A stored event has this key if the clock could not be trusted: the last time at which it could.
FILED_AT = "filed_at"
ORIGIN = "origin"  # a forwarded event has this key: what tells it from every other
INSERT = "insert or ignore into events values (?, ?, ?, ?, ?, ?, ?, ?, ?)"

migrations = sqlite_utils.Migrations("events")


class Columns(NamedTuple):
    time: float
    reader: str
    outcome: str
    person: str | None
    reason: str | None
    origin: str | None

    @classmethod
    def of(cls, stored: Event) -> "Columns":
        is_answer = stored.get("event") == "identification"
        return cls(
            time=stored.get(FILED_AT) or stored.get("touched_at") or stored.get("time") or 0.0,
            reader=stored.get("reader", ""),
            outcome=stored.get("status" if is_answer else "event", ""),
            person=stored.get("person"),
            reason=stored.get("reason") if is_answer or stored.get("event") == "expired" else None,
            origin=stored.get(ORIGIN),
        )

    @classmethod
    def of_packed(cls, packed: bytes) -> "Columns":
        return cls.of(msgspec.msgpack.decode(packed))


@migrations()
def create_format_1(db: Database) -> None:
    db.table("events").create({"sequence": int, "clock": float, "event": bytes}, pk="sequence")
    db.table("position").insert({"sequence": 0, "clock": 0.0})


@migrations()
def create_format_2(db: Database) -> None:
    db.table("readers").create({"name": str}, pk="name")
    db.execute("alter table position add column identity text")
    db.execute("alter table position add column stored integer")  # numbers have gaps, so they do not tell
    db.execute(
        "update position set identity = ?, stored = (select count(*) from events)", [secrets.token_hex(16)]
    )


@migrations()
def index_events(db: Database) -> None:
    for column in ("time real", "reader text", "outcome text", "person text", "reason text"):
        db.execute(f"alter table events add column {column}")
    after = 0
    while rows := rows_after(db, after, 1000):
        db.conn.executemany(
            "update events set (time, reader, outcome, person, reason) = (?, ?, ?, ?, ?) where sequence = ?",
            [(*Columns.of_packed(packed)[:5], sequence) for sequence, packed in rows],
        )
        after = rows[-1][0]
    db.execute("create index by_reader on events (reader, outcome, time)")
    db.execute("create index by_person on events (person, reader, outcome, time) where person is not null")
    # The events that followed a gap in the numbers when they were stored.
    follows_gap = (
        "not exists (select 1 from events where sequence = new.sequence - 1)"
        " and exists (select 1 from events where sequence < new.sequence)"
    )
    db.execute("create table resumptions (sequence integer primary key)")
    db.execute(f"insert into resumptions select sequence from events as new where {follows_gap}")
    db.execute(
        f"create trigger resumed after insert on events when {follows_gap}"
        " begin insert or ignore into resumptions values (new.sequence); end"
    )


@migrations()
def take_forwarded_events(db: Database) -> None:
    db.execute("alter table events add column origin text")
    db.execute("create unique index by_origin on events (origin) where origin is not null")
    db.execute("create table notes (name text primary key, value blob not null)")


def origin_of(stored: Event) -> str:
    """A replica that is killed just after it has answered a touch answers again. The first counts."""
    if "touch" in stored:
        return f"{stored['touch']} {'verdict' if stored['event'] == 'verdict' else 'answer'}"
    return f"{stored['epoch']} {stored['sequence']}"


def rows_after(db: Database, sequence: int, limit: int) -> list[tuple[int, bytes]]:
    query = "select sequence, event from events where sequence > ? order by sequence limit ?"
    return db.execute(query, (sequence, limit)).fetchall()


def with_names(gallery: Gallery, rows: Iterable[tuple[int, bytes]]) -> list[Event]:
    """People have the ids and names that they have now."""
    with gallery.reading() as transaction:
        person_with: Callable[[str], PersonRow | None] = cache(transaction.people.with_id)

        def id_of(opaque_id: str) -> str | None:
            person = person_with(opaque_id)
            return person.name if person else None

        events = []
        for sequence, packed in rows:
            stored = msgspec.msgpack.decode(packed)
            event = _rename(stored, id_of) | {"sequence": sequence}
            person = person_with(stored["person"]) if stored.get("person") else None
            if person and person.details.display_name:
                event["name"] = person.details.display_name
            events.append(event)
        return events


def with_opaque_ids(gallery: Gallery, event: Event) -> Event:
    with gallery.reading() as transaction:

        @cache
        def opaque_id_of(name: str) -> str | None:
            person = transaction.people.named(name)
            return person.id if person else None

        stored: Event = _rename(event, opaque_id_of)
    stored.pop("name", None)
    return stored


def _rename(value: Any, rename: Callable[[str], object]) -> Any:
    if isinstance(value, dict):
        return {
            key: rename(item) if key == "person" and isinstance(item, str) else _rename(item, rename)
            for key, item in value.items()
        }
    return [_rename(item, rename) for item in value] if isinstance(value, list | tuple) else value
