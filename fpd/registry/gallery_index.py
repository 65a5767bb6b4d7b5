"""The search index, kept in step with the gallery.

The index gives only ids. Their entries, and whose they are, are asked of the gallery. A template enters the
index before its commit and leaves it after. A search ends by taking a snapshot of the gallery, and only then
compares what entered the index while it ran. So it misses no template of that snapshot, and names none
outside it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from fpd.gallery.database import Access
from fpd.gallery.gallery import READERS_WAIT_S, Gallery
from fpd.gallery.people import PersonRow
from fpd.gallery.templates import Partitions, TemplateRow, Templates
from fpd.gallery.transaction import Transaction
from fpd.match.comparison import compare_to_finger, is_worth_joining
from fpd.match.effort import MIN_SHORTLIST
from fpd.match.entry import Query, entry_version, make_entry, make_query
from fpd.match.index import Hit, LeanIndex, Search
from fpd.match.template import Template
from fpd.registry import stored_index
from fpd.registry.impressions import Impression
from fpd.results import Candidate, DiskFull, Finger
from fpd.verdict import CLASSES, HenryClass

REBUILD_BATCH = 500  # templates a transaction


class SimilarFinger(NamedTuple):
    owner: PersonRow
    finger: Finger
    score: float

    @property
    def candidate(self) -> Candidate:
        return Candidate(self.owner.name, self.finger, self.score)


@dataclass
class IndexedTransaction:
    """A transaction that files and removes templates in both the gallery and the index."""

    transaction: Transaction
    index: LeanIndex
    filed: list[TemplateRow] = field(default_factory=list)
    removed: list[TemplateRow] = field(default_factory=list)
    needs_erasing: bool = False

    def file(self, owner: PersonRow, finger: Finger, impression: Impression) -> None:
        templates = self.transaction.templates
        row = templates.add(owner.id, finger, impression.partitions, impression.model, impression.features)
        self.index_new(row, impression.entry)

    def index_new(self, row: TemplateRow, entry: bytes) -> None:
        self.transaction.templates.save_descriptors(row.id, entry_version(), entry)
        self.filed.append(row)
        self.index.add(row.id, row.partitions, entry)

    def remove(self, rows: list[TemplateRow]) -> None:
        self.transaction.templates.remove(rows)
        self.removed += rows
        self.needs_erasing |= bool(rows)

    def remove_person(self, person: PersonRow) -> None:
        self.transaction.people.remove(person)
        self.needs_erasing = True

    def widen(self, row: TemplateRow, partitions: Partitions, model: str) -> None:
        wider = self.transaction.templates.widen(row, partitions, model)
        if wider.partitions != row.partitions:
            self.index.refile(row.id, wider.partitions)


class GalleryIndex:
    """Reads a partition from the gallery when it is first searched."""

    def __init__(self, gallery: Gallery) -> None:
        self.index = LeanIndex()
        self._unsaved: dict[int, bytes] = {}  # entries that were derived, but that the gallery could not take
        self._gallery = gallery
        self._loaded: frozenset[HenryClass] = frozenset()
        self._may_lack_blocks = True
        with gallery.reading() as transaction:
            self.total = transaction.templates.count()

    def load(self, partitions: Iterable[HenryClass] = CLASSES) -> None:
        wanted = frozenset(partitions)
        if wanted <= self._loaded:
            return
        with self._gallery.write_lock:
            with self._gallery.reading() as transaction:
                outdated = self._load(transaction.templates, wanted)
            for start in range(0, len(outdated), REBUILD_BATCH):
                self._rebuild(outdated[start : start + REBUILD_BATCH])
            self._loaded |= wanted
            self.store_blocks(until_done=True)

    def store_blocks(self, until_done: bool = False) -> None:
        """Brings the stored index up to date, or nearer to that. A full disk only makes a restart slower."""
        is_large = self.total >= stored_index.LEAST_TEMPLATES
        if not (is_large and self._may_lack_blocks) or self._gallery.access is Access.READ:
            return
        with self._gallery.write_lock, suppress(DiskFull):
            with self._gallery.reading() as transaction:
                gaps = transaction.templates.blocks.gaps(entry_version())
            self._may_lack_blocks = False
            while stored_index.store_some_blocks(self._gallery, gaps) and until_done:
                pass
            self._may_lack_blocks = bool(gaps)

    def prepare_switch(self, successor: Gallery) -> Callable[[], None]:
        """Indexes the gallery that is about to replace this one. The function returned puts that to use."""
        fresh = GalleryIndex(successor)
        fresh.load(self._loaded)

        def switch() -> None:
            self.index = fresh.index
            self._unsaved = fresh._unsaved
            self.total = fresh.total
            self._may_lack_blocks = True

        return switch

    def best(
        self, template: Template, partitions: Partitions, count: int, needed: float = 0
    ) -> tuple[list[SimilarFinger], int]:
        """The `count` most similar fingers, best first, and the number of templates searched.

        If the first falls a little short of the `needed` score, its impressions are also compared as one.
        """
        query = make_query(template)
        with self._search(query, partitions, MIN_SHORTLIST) as (search, transaction):
            fingers = _fingers(transaction, search.hits, count)
            if fingers and is_worth_joining(fingers[0].score, needed):
                owner, finger, _ = fingers[0]
                rows = transaction.templates.of(owner.id, finger)
                searched = [
                    stored_template(transaction, row) for row in rows if {*row.partitions} & {*partitions}
                ]
                fingers[0] = SimilarFinger(owner, finger, compare_to_finger(query, searched, needed))
            return fingers, search.searched

    def all_above(self, query: Query, score: float) -> list[SimilarFinger]:
        """Every finger, of any class, that reaches `score`."""
        limit = MIN_SHORTLIST
        while True:
            with self._search(query, CLASSES, limit, thorough=True) as (search, transaction):
                hits = [hit for hit in search.hits if hit.score >= score]
                if len(hits) < limit:
                    return _fingers(transaction, hits, limit)
            limit *= 4

    @contextmanager
    def _search(
        self, query: Query, partitions: Partitions, limit: int, thorough: bool = False
    ) -> Iterator[tuple[Search, Transaction]]:
        """The hits, with the snapshot that they are true of."""
        self.load(partitions)
        while True:
            index = self.index
            with (
                index.searching(query, partitions, limit, thorough) as finish,
                self._gallery.reading() as transaction,
            ):
                if index is self.index:  # else a restore has put another gallery in its place
                    yield finish(partial(self._entries, transaction)), transaction
                    return

    def _entries(self, transaction: Transaction, ids: Sequence[int]) -> dict[int, bytes]:
        """Of those templates that the snapshot has."""
        current = entry_version()
        entries = {}
        for id, _, version, entry in transaction.templates.descriptors_of(ids):
            if version == current:
                entries[id] = entry
            elif row := transaction.templates.with_id(id):
                entries[id] = self._unsaved.get(id) or make_entry(stored_template(transaction, row))
        return entries

    @contextmanager
    def changing(self) -> Iterator[IndexedTransaction]:
        with self._gallery.write_lock:
            change = None
            try:
                with self._gallery.writing() as transaction:
                    change = IndexedTransaction(transaction, self.index)
                    yield change
            except BaseException:
                self._drop(change.filed if change else [])
                raise
            self._drop(change.removed)
            self._may_lack_blocks = True
            self.total += len(change.filed) - len(change.removed)
            if change.needs_erasing:
                # A reader that held up the last erasure is probably still there.
                self._gallery.erase(0 if self._gallery.erasure_pending else READERS_WAIT_S)

    def _load(self, templates: Templates, wanted: frozenset[HenryClass]) -> list[int]:
        """Gives the ids of the templates that it had to leave out, as their entries are outdated."""
        current = entry_version()
        for block in templates.blocks.contents(current):
            self.index.add_block(block, wanted, self._loaded)
        outdated = []
        for gap in templates.blocks.gaps(current):
            for id, filed_as, version, entry in templates.descriptors(wanted, self._loaded, gap):
                if version == current:
                    self.index.add(id, filed_as, entry)
                else:
                    outdated.append(id)
        return outdated

    def _drop(self, rows: list[TemplateRow]) -> None:
        for row in rows:
            self._unsaved.pop(row.id, None)
            if row.id in self.index:
                self.index.remove(row.id)

    def _rebuild(self, ids: list[int]) -> None:
        """Derives the entries that another release's matcher made, and keeps them if it can."""
        with self._gallery.reading() as transaction:
            rows = filter(None, map(transaction.templates.with_id, ids))
            entries = {row: make_entry(stored_template(transaction, row)) for row in rows}
        for row, entry in entries.items():
            self.index.add(row.id, row.partitions, entry)
        if not self._save(entries):
            self._unsaved.update((row.id, entry) for row, entry in entries.items())

    def _save(self, entries: dict[TemplateRow, bytes]) -> bool:
        if self._gallery.access is Access.READ:
            return False
        try:
            with self._gallery.writing() as transaction:
                for row, entry in entries.items():
                    transaction.templates.save_descriptors(row.id, entry_version(), entry)
        except DiskFull:
            return False
        return True


def _fingers(transaction: Transaction, hits: list[Hit], count: int) -> list[SimilarFinger]:
    found: dict[tuple[str, Finger], SimilarFinger] = {}
    for hit in hits:
        row = transaction.templates.with_id(hit.template_id)
        if row and (row.person, row.finger) not in found:
            owner = transaction.people.owner(row.person)
            found[row.person, row.finger] = SimilarFinger(owner, row.finger, hit.score)
            if len(found) == count:
                break
    return list(found.values())


def stored_template(transaction: Transaction, row: TemplateRow) -> Template:
    return Template.from_bytes(transaction.templates.features(row).template)
