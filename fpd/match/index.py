"""Templates filed by partition, and the 1:N search over them.

A search has three stages, each for fewer templates: the inverted file's votes, the screen, and the full
comparison. Only the inverted file must be in memory.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from fpd.match._kernels import Postings, posted
from fpd.match.effort import MIN_SHORTLIST, Effort
from fpd.match.entry import Query, make_query
from fpd.match.scoring import score
from fpd.match.template import Template
from fpd.verdict import CLASSES, HenryClass

SCREEN_FLOOR = 20.0  # so that a mate in which the screen sees nothing keeps a chance
SUPPORT_POWER = 3  # support tells most, but varies least

ReadEntries = Callable[[Sequence[int]], Mapping[int, bytes]]  # leaves out the ids that it does not have


class Hit(NamedTuple):
    template_id: int
    score: float


@dataclass(frozen=True)
class Search:
    hits: list[Hit]  # best first
    searched: int  # templates


class LeanIndex:
    """Keeps no entries: a search asks its caller for the few that it needs.

    Searches and changes may run side by side in any threads. They take turns only at the inverted file.
    """

    def __init__(self) -> None:
        self._postings = Postings()
        self._added_for_search: dict[int, dict[int, int]] = {}  # by thread: ids and their classes
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._postings.count(class_bits(CLASSES))

    def __contains__(self, template_id: int) -> bool:
        return self._postings.holds(template_id)

    def add(self, template_id: int, partitions: Iterable[HenryClass], entry: bytes) -> None:
        """The id fits 64 signed bits; adding it again refiles it. Raises ValueError for a damaged entry."""
        classes = class_bits(tuple(partitions))
        with self._lock:
            self._postings.add(template_id, classes, entry)
            for added in self._added_for_search.values():
                added[template_id] = classes

    def add_block(self, block: bytes, of_any: Iterable[HenryClass], of_none: Iterable[HenryClass]) -> None:
        """Adds those of `block_of`'s templates that are filed so. No search of them may be under way."""
        with self._lock:
            self._postings.add_block(block, class_bits(tuple(of_any)), class_bits(tuple(of_none)))

    def refile(self, template_id: int, partitions: Iterable[HenryClass]) -> None:
        """Does nothing if the template is not in the index."""
        classes = class_bits(tuple(partitions))
        with self._lock:
            self._postings.move(template_id, classes)
            for added in self._added_for_search.values():
                added[template_id] = classes

    def remove(self, template_id: int) -> None:
        with self._lock:
            if not self._postings.remove(template_id):
                raise KeyError(template_id)

    @contextmanager
    def searching(
        self,
        query: Query,
        partitions: Iterable[HenryClass],
        limit: int = MIN_SHORTLIST,
        thorough: bool = False,
    ) -> Iterator[Callable[[ReadEntries], Search]]:
        """Takes the votes, and yields the function that finishes the search with the best `limit` hits.

        That function also considers whatever was added since the search began. So the result covers every
        template that is in the index at the moment of that call, however the index changed before.
        """
        classes = class_bits(tuple(partitions))
        added: dict[int, int] = {}
        with self._lock:
            self._added_for_search[threading.get_ident()] = added
            searched = self._postings.count(classes)
            records = self._postings.count(classes, only_records=True)
        try:
            effort = Effort.for_search(searched, records, query.is_from_record, limit, thorough)
            nominated = self._nominate(query, classes, effort)

            def finish(read_entries: ReadEntries) -> Search:
                with self._lock:
                    late = [key for key, filed_under in added.items() if filed_under & classes]
                shortlist = _shortlist(query, nominated, read_entries(list(nominated)), effort.compared)
                if late:
                    shortlist.update(read_entries(late))
                return Search(_ranked(query, shortlist)[:limit], searched)

            yield finish
        finally:
            with self._lock:
                del self._added_for_search[threading.get_ident()]

    def _nominate(self, query: Query, classes: int, effort: Effort) -> dict[int, float]:
        """The ids with the most votes, best first, or all of them if all will be compared."""
        with self._lock:
            if self._postings.count(classes) <= effort.compared:
                return dict.fromkeys(self._postings.ids(classes), 1.0)
        keys = query.keys()
        lists = query.lists(effort.lists)
        reaches = effort.reach_of_images, effort.reach_of_records
        with self._lock:
            return self._postings.vote(query, keys, lists, *reaches, classes, effort.votes, effort.screened)


class Index(LeanIndex):
    """Keeps its entries in memory too, for templates that are in no gallery."""

    def __init__(self) -> None:
        super().__init__()
        self._entries: dict[int, bytes] = {}

    def add(self, template_id: int, partitions: Iterable[HenryClass], entry: bytes) -> None:
        super().add(template_id, partitions, entry)
        self._entries[template_id] = entry

    def remove(self, template_id: int) -> None:
        super().remove(template_id)
        del self._entries[template_id]

    def entries(self, ids: Sequence[int]) -> dict[int, bytes]:
        return {key: entry for key in ids if (entry := self._entries.get(key))}

    def search(
        self, template: Template, partitions: Iterable[HenryClass] = CLASSES, limit: int = MIN_SHORTLIST
    ) -> Search:
        """The best `limit` of the templates that are filed under any of the partitions."""
        with self.searching(make_query(template), partitions, limit) as finish:
            return finish(self.entries)


def block_of(templates: Iterable[tuple[int, tuple[HenryClass, ...], bytes]]) -> bytes:
    """What the index holds of these ids, partitions and entries, in a third of their size."""
    return b"".join(posted(id, class_bits(partitions), entry) for id, partitions, entry in templates)


@cache
def class_bits(partitions: tuple[HenryClass, ...]) -> int:
    return sum(1 << place for place, henry in enumerate(CLASSES) if henry in partitions)


def _shortlist(
    query: Query, votes: dict[int, float], entries: Mapping[int, bytes], size: int
) -> dict[int, bytes]:
    """The most promising entries. Together, the three signs drop half as many mates as the screen alone."""
    ids = [key for key in votes if key in entries]
    if len(ids) > size:
        held = [entries[key] for key in ids]
        promise = np.array([votes[key] for key in ids])
        promise *= query.screen(held) + SCREEN_FLOOR
        promise *= query.support(held) ** SUPPORT_POWER
        ids = [ids[place] for place in np.argsort(-promise, kind="stable")[:size]]
    return {key: entries[key] for key in ids}


def _ranked(query: Query, entries: dict[int, bytes]) -> list[Hit]:
    if not entries:
        return []
    scores = score(query.examine(entries.values())).tolist()
    return sorted(map(Hit, entries, scores), key=lambda hit: (-hit.score, hit.template_id))
