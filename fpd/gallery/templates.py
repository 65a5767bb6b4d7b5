"""The tables of templates: whose each is and where it is filed, its features, and its descriptors."""

import secrets
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import starmap
from typing import NamedTuple

import msgspec
from sqlite_utils import Database

from fpd.gallery.blocks import EVERY_ID, Blocks, Span
from fpd.gallery.cipher import BrokenSeal, Cipher
from fpd.results import Finger
from fpd.verdict import CLASSES, HenryClass

IDS_A_QUERY = 1000  # well within what SQLite can bind

Partitions = tuple[HenryClass, ...]
Descriptors = tuple[int, Partitions, str, bytes]  # id, partitions, version (empty if none) and content


class Features(msgspec.Struct, frozen=True):
    """What was measured of one impression. An imported one has no pattern."""

    template: bytes
    flow: bytes | None = None
    probabilities: dict[HenryClass, float] = {}


class TemplateRow(NamedTuple):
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
    cipher: Cipher

    @property
    def blocks(self) -> Blocks:
        return Blocks(self.db, self.cipher)

    def add(
        self,
        person: str,
        finger: Finger,
        partitions: Partitions,
        model: str | None,
        features: Features,
        enrolled_at: float | None = None,
    ) -> TemplateRow:
        # Ids rise by random steps: rows lie in the file in order, yet an id from before a deletion, a
        # rollback or a restore never comes to mean someone else to a search that is under way.
        last = self.db.execute("select max(id) from templates").fetchone()[0] or 0
        id = last + 1 + secrets.randbits(32)
        row = TemplateRow(
            id,
            person,
            finger,
            in_order(partitions),
            model,
            time.time() if enrolled_at is None else enrolled_at,
        )
        self.db.execute(
            "insert into templates values (?, ?, ?, ?, ?, ?)",
            (id, person, finger, "".join(row.partitions), model, row.enrolled_at),
        )
        self.save_features(row, features)
        return row

    def remove(self, rows: Iterable[TemplateRow]) -> None:
        for row in rows:
            self.db.execute("delete from templates where id = ?", [row.id])
            self.blocks.drop_for(row.id)

    def widen(self, row: TemplateRow, partitions: Partitions, model: str) -> TemplateRow:
        wider = in_order(row.partitions + partitions)
        self.db.execute(
            "update templates set partitions = ?, model = ? where id = ?", ("".join(wider), model, row.id)
        )
        if wider != row.partitions:
            self.blocks.drop_for(row.id)
        return row._replace(partitions=wider, model=model)

    def with_id(self, id: int) -> TemplateRow | None:
        return next(self._where("id = ?", id), None)

    def of(self, person: str, finger: Finger | None = None) -> list[TemplateRow]:
        rows = self._where("person = ? order by id", person)
        return [row for row in rows if finger in (None, row.finger)]

    def every(self) -> Iterator[TemplateRow]:
        return self._where("true")

    def filed_by_others(self, model: str, limit: int) -> list[TemplateRow]:
        return list(self._where("model < ?1 or model > ?1 limit ?2", model, limit))  # != would scan

    def count_filed_by_others(self, model: str) -> int:
        return self.db.table("templates").count_where("model != ?", [model])

    def count(self) -> int:
        return self.db.table("templates").count

    def count_by_partitions(self) -> dict[Partitions, int]:
        rows = self.db.execute("select partitions, count(*) from templates group by partitions")
        return {_classes(letters): count for letters, count in rows}

    def features(self, row: TemplateRow) -> Features:
        stored = self.db.execute("select sealed from facts where template = ?", [row.id]).fetchone()
        return self._open_features(row, stored[0] if stored else None)

    def check(self) -> None:
        """Opens every template's features and descriptors, and the stored index."""
        rows = self.db.execute(
            "select templates.*, facts.sealed, descriptors.sealed from templates"
            " left join facts on facts.template = id left join descriptors on descriptors.template = id"
        )
        for *columns, features, descriptors in rows:
            row = _row(*columns)
            self._open_features(row, features)
            if descriptors is not None:
                self.cipher.unseal(descriptors, _descriptors_context(row.id))
        self.blocks.check()

    def save_features(self, row: TemplateRow, features: Features) -> None:
        sealed = self.cipher.seal(msgspec.msgpack.encode(features), _features_context(row))
        self.db.execute("replace into facts values (?, ?)", (row.id, sealed))

    def save_descriptors(self, id: int, version: str, descriptors: bytes) -> None:
        sealed = self.cipher.seal(descriptors, _descriptors_context(id))
        self.db.execute("replace into descriptors values (?, ?, ?)", (id, version, sealed))
        self.blocks.drop_for(id)

    def descriptors(
        self,
        of_any: Collection[HenryClass] = CLASSES,
        of_none: Collection[HenryClass] = (),
        span: Span = EVERY_ID,
    ) -> Iterator[Descriptors]:
        """In the order of the file. The classes say under which they are filed."""
        return self._descriptors_where(
            "id > ? and id <= ? and +partitions glob ? and +partitions not glob ? order by id",
            [*span, _holding_any(of_any), _holding_any(of_none)],
        )

    def descriptors_of(self, ids: Sequence[int]) -> Iterator[Descriptors]:
        for start in range(0, len(ids), IDS_A_QUERY):
            some = ids[start : start + IDS_A_QUERY]
            yield from self._descriptors_where(f"id in ({', '.join('?' * len(some))})", some)

    def _descriptors_where(self, condition: str, values: Sequence[object]) -> Iterator[Descriptors]:
        rows = self.db.execute(
            "select id, partitions, version, sealed from templates left join descriptors on template = id"
            f" where {condition}",
            values,
        )
        unseal = self.cipher.unseal
        for id, letters, version, sealed in rows:
            content = b"" if sealed is None else unseal(sealed, _descriptors_context(id))
            yield id, _classes(letters), version or "", content

    def _where(self, condition: str, *values: object) -> Iterator[TemplateRow]:
        return starmap(_row, self.db.execute(f"select * from templates where {condition}", values))

    def _open_features(self, row: TemplateRow, sealed: bytes | None) -> Features:
        if sealed is None:
            raise BrokenSeal(f"template {row.id} has no minutiae")
        return _decode_features(self.cipher.unseal(sealed, _features_context(row)))


def _holding_any(classes: Collection[HenryClass]) -> str:
    """As a pattern for `glob`. No class is a full stop, but a pattern's set cannot be empty."""
    return f"*[.{''.join(classes)}]*"


def _row(
    id: int, person: str, finger: str, letters: str, model: str | None, enrolled_at: float
) -> TemplateRow:
    if finger not in _FINGERS:
        raise BrokenSeal(f"template {id} names no finger")
    return TemplateRow(id, person, _FINGERS[finger], _classes(letters), model, enrolled_at)


_decode_features = msgspec.msgpack.Decoder(Features).decode
_FINGERS = {finger.value: finger for finger in Finger}


def _features_context(row: TemplateRow) -> bytes:
    return f"template {row.id} {row.person} {row.finger}".encode()


def _descriptors_context(id: int) -> bytes:
    return b"descriptors %d" % id
