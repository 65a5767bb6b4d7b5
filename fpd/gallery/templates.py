"""The tables of templates: whose each is and where it is filed, its facts, and its derived descriptors."""

import secrets
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import msgspec
from sqlite_utils import Database

from fpd.gallery.vault import BrokenSeal, Vault
from fpd.results import Finger
from fpd.verdict import CLASSES, HenryClass

Partitions = tuple[HenryClass, ...]


class Facts(msgspec.Struct, frozen=True):
    """What was measured of one impression. An imported one has no pattern."""

    template: bytes
    flow: bytes | None = None
    probabilities: dict[HenryClass, float] = {}


class Filing(NamedTuple):
    """`model` is the classifier that last filed the template; None if there is no pattern to classify."""

    id: int
    person: str  # the opaque id
    finger: Finger
    partitions: Partitions
    model: str | None
    enrolled_at: float


def in_order(classes: Iterable[HenryClass]) -> Partitions:
    return _classes("".join(classes))


@cache
def _classes(letters: str) -> Partitions:
    return tuple(henry for henry in CLASSES if henry in letters)


@dataclass(frozen=True)
class Templates:
    db: Database
    vault: Vault

    def add(
        self, person: str, finger: Finger, partitions: Partitions, model: str | None, facts: Facts
    ) -> Filing:
        # Ids rise by random steps: rows lie in the file in order, yet an id from before a deletion, a
        # rollback or a restore never comes to mean someone else to a search that is under way.
        last = self.db.execute("select max(id) from templates").fetchone()[0] or 0
        id = last + 1 + secrets.randbits(32)
        filing = Filing(id, person, finger, in_order(partitions), model, time.time())
        self.db.execute(
            "insert into templates values (?, ?, ?, ?, ?, ?)",
            (id, person, finger, "".join(filing.partitions), model, filing.enrolled_at),
        )
        self.save_facts(filing, facts)
        return filing

    def remove(self, filings: Iterable[Filing]) -> None:
        self.db.conn.executemany("delete from templates where id = ?", [(filing.id,) for filing in filings])

    def widen(self, filing: Filing, partitions: Partitions, model: str) -> Filing:
        wider = in_order(filing.partitions + partitions)
        self.db.execute(
            "update templates set partitions = ?, model = ? where id = ?", ("".join(wider), model, filing.id)
        )
        return filing._replace(partitions=wider, model=model)

    def with_id(self, id: int) -> Filing | None:
        return next(self._where("id = ?", id), None)

    def of(self, person: str, finger: Finger | None = None) -> list[Filing]:
        filings = self._where("person = ? order by id", person)
        return [filing for filing in filings if finger in (None, filing.finger)]

    def every(self) -> Iterator[Filing]:
        return self._where("true")

    def filed_by_others(self, model: str, limit: int) -> list[Filing]:
        return list(self._where("model < ?1 or model > ?1 limit ?2", model, limit))  # != would scan

    def count_filed_by_others(self, model: str) -> int:
        return self.db.table("templates").count_where("model != ?", [model])

    def count(self) -> int:
        return self.db.table("templates").count

    def count_by_filing(self) -> dict[Partitions, int]:
        rows = self.db.execute("select partitions, count(*) from templates group by partitions")
        return {_classes(letters): count for letters, count in rows}

    def facts(self, filing: Filing) -> Facts:
        row = self.db.execute("select sealed from facts where template = ?", [filing.id]).fetchone()
        if row is None:
            raise BrokenSeal(f"template {filing.id} has no minutiae")
        return msgspec.msgpack.decode(self.vault.unseal(row[0], _facts_context(filing)), type=Facts)

    def save_facts(self, filing: Filing, facts: Facts) -> None:
        sealed = self.vault.seal(msgspec.msgpack.encode(facts), _facts_context(filing))
        self.db.execute("replace into facts values (?, ?)", (filing.id, sealed))

    def save_descriptors(self, id: int, version: str, descriptors: bytes) -> None:
        sealed = self.vault.seal(descriptors, b"descriptors %d" % id)
        self.db.execute("replace into descriptors values (?, ?, ?)", (id, version, sealed))

    def descriptors(self, filed_as: Collection[Partitions]) -> Iterator[tuple[int, Partitions, str, bytes]]:
        """Id, partitions, version and content, in the order of the file. The version is empty if none."""
        rows = self.db.execute(
            "select id, partitions, version, sealed from templates left join descriptors on template = id"
            f" where +partitions in ({', '.join('?' * len(filed_as))})",
            ["".join(partitions) for partitions in filed_as],
        )
        for id, letters, version, sealed in rows:
            content = b"" if sealed is None else self.vault.unseal(sealed, b"descriptors %d" % id)
            yield id, _classes(letters), version or "", content

    def _where(self, condition: str, *values: object) -> Iterator[Filing]:
        rows = self.db.execute(f"select * from templates where {condition}", values)
        for id, person, finger, letters, model, enrolled_at in rows:
            if finger not in _FINGERS:
                raise BrokenSeal(f"template {id} names no finger")
            yield Filing(id, person, _FINGERS[finger], _classes(letters), model, enrolled_at)


_FINGERS = {finger.value: finger for finger in Finger}


def _facts_context(filing: Filing) -> bytes:
    return f"template {filing.id} {filing.person} {filing.finger}".encode()
