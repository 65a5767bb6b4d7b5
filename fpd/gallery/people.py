"""The table of people. Their ids, names, cards, groups and dates are stored nowhere else."""

import secrets
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import starmap
from typing import NamedTuple

import msgspec
from sqlite_utils import Database

from fpd.gallery.cipher import BrokenSeal, Cipher
from fpd.results import NotEnrolled, person_id

WITH_DETAILS = b"\xff"  # no UTF-8 begins so; a person without details is stored as their bare name


class Details(msgspec.Struct, frozen=True, omit_defaults=True):
    display_name: str | None = None
    card: str | None = None
    group_ids: tuple[str, ...] = ()  # a deleted group's stays, so that deleting one widens nothing
    valid_from: date | None = None
    valid_until: date | None = None


NO_DETAILS = Details()
_decode = msgspec.msgpack.Decoder(tuple[str, Details]).decode


class PersonRow(NamedTuple):
    id: str  # random, so that it says nothing once the person is deleted
    name: str  # what users know as the person's id
    suspended: bool
    details: Details = NO_DETAILS

    @classmethod
    def new(cls, name: str) -> "PersonRow":
        return cls(secrets.token_hex(8), name, suspended=False)


@dataclass(frozen=True)
class People:
    db: Database
    cipher: Cipher

    def named(self, name: str) -> PersonRow | None:
        person_rows = self._where("bucket = ?", self.cipher.name_hash(name))
        return next((person_row for person_row in person_rows if person_row.name == name), None)

    def with_id(self, id: str) -> PersonRow | None:
        return next(iter(self._where("id = ?", id)), None)

    def owner(self, id: str) -> PersonRow:
        """The person whom a template names."""
        if person_row := self.with_id(id):
            return person_row
        raise BrokenSeal(f"person {id} is missing")

    def enrolled(self, name: str) -> PersonRow:
        if person_row := self.named(person_id(name)):
            return person_row
        raise NotEnrolled(f"No person “{name}” is enrolled. `fpd list` shows who is.")

    def page(self, after: str = "", limit: int = -1) -> list[PersonRow]:
        return self._where("id > ? order by id limit ?", after, limit)

    def every(self) -> Iterator[PersonRow]:
        """In the order of the file."""
        return starmap(self._unseal, self.db.execute("select id, suspended, sealed from people"))

    def count_by_group(self) -> Counter[str]:
        return Counter(id for person_row in self.every() for id in person_row.details.group_ids)

    def add(self, name: str) -> PersonRow:
        person_row = PersonRow.new(name)
        self.save(person_row)
        return person_row

    def save(self, person_row: PersonRow) -> None:
        content = person_row.name.encode()
        if person_row.details != NO_DETAILS:
            content = WITH_DETAILS + msgspec.msgpack.encode((person_row.name, person_row.details))
        sealed = self.cipher.seal(content, _context(person_row.id, person_row.suspended))
        self.db.execute(
            "insert into people values (?1, ?2, ?3, ?4)"
            " on conflict (id) do update set bucket = ?2, suspended = ?3, sealed = ?4",
            (person_row.id, self.cipher.name_hash(person_row.name), person_row.suspended, sealed),
        )

    def remove(self, person_row: PersonRow) -> None:
        self.db.execute("delete from people where id = ?", [person_row.id])

    def _where(self, condition: str, *values: object) -> list[PersonRow]:
        rows = self.db.execute(f"select id, suspended, sealed from people where {condition}", values)
        return [self._unseal(*row) for row in rows.fetchall()]

    def _unseal(self, id: str, suspended: int, sealed: bytes) -> PersonRow:
        content = self.cipher.unseal(sealed, _context(id, suspended))
        if not content.startswith(WITH_DETAILS):
            return PersonRow(id, content.decode(), bool(suspended))
        name, details = _decode(content[1:])
        return PersonRow(id, name, bool(suspended), details)


def _context(id: str, suspended: int) -> bytes:
    return f"person {id} {suspended:d}".encode()
