"""The stored index: what a restart needs of many templates, in blocks that load whole.

A block holds every template whose id lies in its span, and is only a shortcut to their descriptors. Any
change to one of them drops the block in the same transaction, so a block is never out of date, and erasure
covers it.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from sqlite_utils import Database

from fpd.gallery.cipher import Cipher

LAST_ID = 2**63 - 1


class Span(NamedTuple):
    """Of template ids."""

    after: int
    last: int


EVERY_ID = Span(0, LAST_ID)


@dataclass(frozen=True)
class Blocks:
    db: Database
    cipher: Cipher

    def contents(self, version: str) -> Iterator[bytes]:
        return self._where("version = ?", version)

    def gaps(self, version: str) -> list[Span]:
        """The spans that no block of this version covers, in order. The last one ends with `LAST_ID`."""
        query = "select after, last from blocks where version = ? order by last"
        gaps = []
        covered = EVERY_ID.after
        for after, last in self.db.execute(query, [version]) if self._is_present() else ():
            if after > covered:
                gaps.append(Span(covered, after))
            covered = last
        return [*gaps, Span(covered, LAST_ID)]

    def save(self, span: Span, version: str, content: bytes) -> None:
        """No other block may cover any of the span."""
        sealed = self.cipher.seal(content, _context(*span, version))
        self.db.execute("insert into blocks values (?, ?, ?, ?)", (span.last, span.after, version, sealed))

    def drop_for(self, template_id: int) -> None:
        self.db.execute(
            "delete from blocks where last = (select min(last) from blocks where last >= ?1) and after < ?1",
            [template_id],
        )

    def drop_all(self) -> None:
        self.db.execute("delete from blocks")

    def check(self) -> None:
        deque(self._where("true"), maxlen=0)

    def _where(self, condition: str, *values: object) -> Iterator[bytes]:
        if self._is_present():
            query = f"select after, last, version, sealed from blocks where {condition}"
            for after, last, version, sealed in self.db.execute(query, values):
                yield self.cipher.unseal(sealed, _context(after, last, version))

    def _is_present(self) -> bool:
        return self.db.table("blocks").exists()


def _context(after: int, last: int, version: str) -> bytes:
    return f"block {after} {last} {version}".encode()
