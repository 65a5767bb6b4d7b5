"""The rules about people and their prints, the same for the service and for an `Engine`."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from msgspec.structs import replace as updated

from fpd.config import Config
from fpd.gallery.backup import Snapshot, back_up, checked_copy, snapshot
from fpd.gallery.caller import Caller
from fpd.gallery.cipher import read_key
from fpd.gallery.database import Access, beside, explained
from fpd.gallery.events import EventLog, Retention
from fpd.gallery.gallery import Gallery
from fpd.gallery.people import PersonRow
from fpd.gallery.reserve import Reserve
from fpd.gallery.touches import SUFFIX as TOUCHES_SUFFIX
from fpd.gallery.transaction import Transaction
from fpd.keys import KeyRing
from fpd.match.probe import Probe
from fpd.registry import people, recognition, rules
from fpd.registry.board import Board
from fpd.registry.deletions import RecentDeletions
from fpd.registry.enrolment import EnrolmentRequest, ImpressionsByFinger
from fpd.registry.gallery_index import GalleryIndex
from fpd.registry.history import History
from fpd.registry.importing import ExaminedRecord, impressions_of
from fpd.registry.impressions import Impression
from fpd.registry.refiling import ClassifyFlow, refile_batch
from fpd.registry.residue import Placement, ResidueGuard, fingers_to_check
from fpd.registry.restoring import restore
from fpd.registry.roster import Roster
from fpd.registry.site_clock import SiteClock
from fpd.results import (
    Action,
    AuditEntry,
    BadRequest,
    Census,
    Deletion,
    Enrolment,
    Finger,
    Identification,
    NotEnrolled,
    Outcome,
    Record,
    Restoration,
    Suspension,
    Verification,
    person_id,
)
from fpd.time_zones import local_time
from fpd.verdict import Reason


class Registry:
    """Any thread may call any method. Searches wait for nothing, and suspensions and deletions only briefly.

    A change is on the disk when its method returns. If its caller repeats the request's id, the first
    result is given again.
    """

    def __init__(self, gallery: Gallery, config: Config) -> None:
        self.gallery = gallery
        self.false_match_rate = config.false_match_rate
        self._last_change = self._read_last_change()
        self.gallery_index = GalleryIndex(gallery)
        self._retention = Retention(config.keep_events, config.keep_days)
        self._keys = KeyRing(config.known_keys)
        self.reserve = Reserve(gallery)
        self._deletions = RecentDeletions()
        self.roster = Roster(gallery, self.reserve, self._deletions)
        self.clock = SiteClock(gallery, config.time_zone)
        self.board = Board(gallery)
        self.history = History(gallery, self.clock)
        self._adding = threading.Lock()  # enrolments and restores take turns
        self._opened = ExitStack()

    @classmethod
    def open(cls, path: Path, access: Access, config: Config | None = None) -> Self:
        config = updated(config or Config(), gallery=path)
        with ExitStack() as stack:
            gallery = stack.enter_context(Gallery.open(path, access, read_key(config.key_file)))
            registry = cls(gallery, config)
            if access is Access.SERVE:
                registry.gallery_index.load()
                stack.callback(registry.events.close)
                stack.callback(registry._residue.log.file.close)
                gallery.mark_served()
                registry.maintain()
            registry._opened = stack.pop_all()
        return registry

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @cached_property
    def events(self) -> EventLog:
        """Only the service keeps one."""
        assert self.gallery.access is Access.SERVE
        return EventLog(self.gallery, self._retention)

    @cached_property
    def _residue(self) -> ResidueGuard:
        assert self.gallery.access is Access.SERVE
        return ResidueGuard(self.gallery)

    def is_outdated(self) -> bool:
        """Whether another program has changed a gallery that this one only reads, and has indexed."""
        if self.gallery.access is not Access.READ:
            return False
        return self.gallery.has_moved() or self._read_last_change() != self._last_change

    def maintain(self) -> None:
        """The service calls this every few seconds."""
        self.events.maintain()
        self.gallery.check_in_place()
        if self.gallery.erasure_pending:
            self.gallery.erase()
        self._residue.log.file.flush()
        self.reserve.fill()
        self.gallery_index.store_blocks()
        self.clock.maintain()
        self.roster.maintain()

    def identify(
        self, probe: Probe, exhaustive: bool = False, reader: str | None = None, age_s: float = 0.0
    ) -> Identification:
        """The rules are those of `reader`, at the time of the touch.

        Partitions are trusted only if the probe's own classifier has filed every template.
        """
        exhaustive = exhaustive or self.needs_refiling(probe.model_version)
        denial = partial(self._denial, reader, age_s)
        return recognition.identify(self.gallery_index, probe, exhaustive, self.false_match_rate, denial)

    def identify_touch(
        self,
        reader: str,
        name: str,
        probe: Probe,
        exhaustive: bool = False,
        claimed: Sequence[str] = (),
        age_s: float = 0.0,
    ) -> Identification:
        """As `identify`, but the mark of an earlier touch is a retry. Call it from one thread, in order.

        `exhaustive` and `claimed` say what else will be asked about it, so that no answer rests on residue.
        """
        found = self.identify(probe, reader=reader, age_s=age_s)
        if probe.template is None:
            return found
        widest = self.identify(probe, exhaustive=True) if exhaustive else found
        claims = []
        for person in claimed:
            with suppress(NotEnrolled):
                claims.append(self.verify(person, probe))
        similar, owners = fingers_to_check(widest, claims, self.false_match_rate)
        if self._residue.admits(Placement(reader, name, probe.template), similar, owners):
            return found
        return Identification(status=Outcome.RETRY, reason=Reason.RESIDUE, total=found.total)

    def verify(self, person: str, probe: Probe, reader: str | None = None) -> Verification:
        denial = partial(self._denial, reader, 0.0)
        return recognition.verify(self.gallery, person, probe, self.false_match_rate, denial)

    def enrol(
        self, person: str, finger: Finger, probes: Sequence[Probe], caller: Caller, replace: bool = False
    ) -> Enrolment:
        offered_fingers: ImpressionsByFinger = {finger: [[Impression.of(probe)] for probe in probes]}
        return self._add(person, offered_fingers, caller, Action.ENROL, replace)[0]

    def refusal(self, person: str, finger: Finger, replace: bool) -> Enrolment | None:
        return self._enrolment_request(person, replace).refusal(finger)

    def import_records(
        self, person: str, records: Sequence[Record | ExaminedRecord], caller: Caller, replace: bool = False
    ) -> list[Enrolment]:
        """A refusal stops the whole person, unless the finger is enrolled already or its images are poor."""
        offered, dispensable = impressions_of(records)
        return self._add(person, offered, caller, Action.IMPORT, replace, dispensable)

    def export_records(self, person: str, caller: Caller) -> list[Record]:
        with self.gallery.writing() as transaction:
            return people.export(transaction, person, caller)

    def export_people(self, names: Sequence[str], caller: Caller) -> list[list[Record]]:
        """The records of as many of these people as fit one reply. Only the audit takes the write lock."""
        with self.gallery.reading() as transaction:
            page, exported = people.export_page(transaction, names)
        with self.gallery.writing() as transaction:
            for opaque_id in exported:
                transaction.audit_log.record(caller, Action.EXPORT, opaque_id)
        return page

    def delete(self, person: str, caller: Caller, finger: Finger | None = None) -> Deletion:
        """A person who is no more than an id goes with their last finger."""

        def change() -> Deletion:
            with self.gallery_index.changing() as indexed:
                return people.delete(indexed, person_id(person), finger, caller)

        with self.gallery.write_lock:
            self._deletions.note(person_id(person), finger, caller)
            return updated(self.reserve.spend_on(change), erased=not self.gallery.erasure_pending)

    def suspend(self, person: str, caller: Caller) -> Suspension:
        return self.reserve.write(
            lambda transaction: people.set_standing(transaction, person_id(person), Action.SUSPEND, caller)
        )

    def reinstate(self, person: str, caller: Caller) -> Suspension:
        with self.gallery.writing() as transaction:
            return people.set_standing(transaction, person_id(person), Action.REINSTATE, caller)

    def audit(self, after: int = 0, limit: int = 1000) -> list[AuditEntry]:
        with self.gallery.reading() as transaction:
            return [
                people.with_name(transaction, entry) for entry in transaction.audit_log.entries(after, limit)
            ]

    def latest_audit(self, before: int | None, limit: int) -> list[AuditEntry]:
        with self.gallery.reading() as transaction:
            return [people.with_name(transaction, one) for one in transaction.audit_log.latest(before, limit)]

    def record_unlock(self, reader: str, caller: Caller) -> bool:
        """False if this request is recorded already."""

        def record(transaction: Transaction) -> bool:
            digest = caller.digest(Action.UNLOCK, reader)
            if transaction.audit_log.recall(digest, bool):
                return False
            transaction.audit_log.record(caller, Action.UNLOCK, detail=reader)
            transaction.audit_log.remember(digest, True)
            return True

        return self.reserve.write(record)

    def census(self) -> Census:
        return self.gallery.census()

    def backup(self, path: Path, caller: Caller) -> Census:
        return back_up(self.gallery, self._keys, path, caller)

    def snapshot(self, caller: Caller) -> AbstractContextManager[Snapshot]:
        return snapshot(self.gallery, self._keys, caller)

    def restore(
        self,
        path: Path,
        caller: Caller,
        replace: bool = False,
        on_switch: Callable[[], object] = lambda: None,
        is_spare: bool = False,
    ) -> Restoration:
        """The gallery is replaced whole or not at all. Doing it again completes the keys and the log.

        A spare backup lies on the gallery's disk, and is used up.
        """
        self.board.check_takes_changes()
        with self._adding, checked_copy(path, self.gallery.path, self.gallery.key, is_spare) as checked:
            enrolled = self.census().people
            if enrolled and not replace:
                raise BadRequest(
                    f"The gallery is not empty (people enrolled: {enrolled}). The backup is sound: "
                    "add --replace to give them up for those in it."
                )
            with self._log_being_restored() as log, explained(path):
                return restore(self.gallery, self.gallery_index, log, self._keys, checked, caller, on_switch)

    def needs_refiling(self, model: str) -> bool:
        with self.gallery.reading() as transaction:
            return bool(transaction.templates.filed_by_others(model, limit=1))

    def refile(
        self, model: str, classify_flow: ClassifyFlow, progress: Callable[[int, int], None] | None = None
    ) -> int:
        """Says how many templates it refiled. It may be interrupted, by an exception from `progress`."""
        with self.gallery.reading() as transaction:
            total = transaction.templates.count_filed_by_others(model)
        done = 0
        while done < total:
            count = refile_batch(self.gallery, self.gallery_index, model, classify_flow)
            if not count:  # the rest were deleted meanwhile
                break
            done += count
            if progress:
                progress(min(done, total), total)
        return done

    def _enrolment_request(self, person: str, replace: bool) -> EnrolmentRequest:
        return EnrolmentRequest(
            self.gallery,
            self.gallery_index,
            self._deletions,
            self.false_match_rate,
            person_id(person),
            replace,
        )

    def _read_last_change(self) -> int:
        with self.gallery.reading() as transaction:
            return transaction.audit_log.last_number()

    @contextmanager
    def _log_being_restored(self) -> Iterator[EventLog]:
        if self.gallery.access is not Access.SERVE:
            with closing(EventLog(self.gallery, self._retention)) as log:
                yield log
            return
        self.events.is_restoring = True
        try:
            yield self.events
        finally:
            self.events.is_restoring = False

    def _denial(self, reader: str | None, age_s: float, person: PersonRow) -> Reason | None:
        if self.board.is_out_of_date():
            return Reason.OUT_OF_DATE
        if not rules.has_rules(person.details):
            return None
        with self.gallery.reading() as transaction:
            groups = transaction.groups.with_ids(person.details.group_ids)
        wall_clock = None if self.clock.problem() else local_time(time.time() - age_s, self.clock.zone)
        return rules.denial(person.details, groups, reader, wall_clock)

    def _add(
        self,
        person: str,
        offered: ImpressionsByFinger,
        caller: Caller,
        action: Action,
        replace: bool,
        dispensable: Collection[Finger] = (),
    ) -> list[Enrolment]:
        request = self._enrolment_request(person, replace)
        with self._adding, self._keeping_marks(request.person, offered):
            return request.decide(offered, caller, action, dispensable)

    @contextmanager
    def _keeping_marks(self, person: str, fingers: Iterable[Finger]) -> Iterator[None]:
        """A gallery that no reader has used has none."""
        with ExitStack() as stack:
            if self.gallery.access is Access.SERVE:
                stack.enter_context(self._residue.following(person, fingers))
            elif beside(self.gallery.path, TOUCHES_SUFFIX).exists():
                guard = ResidueGuard(self.gallery)
                stack.callback(guard.log.file.close)
                stack.enter_context(guard.following(person, fingers))
            yield
