"""Requests about people in, results out: the same rules for the service and for a gallery file."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Self

from msgspec.structs import replace as updated

from fpd.gallery import backup
from fpd.gallery.database import Access
from fpd.gallery.events import EventLog, Retention
from fpd.gallery.gallery import Gallery
from fpd.gallery.journal import Caller
from fpd.match.probe import Probe
from fpd.match.threshold import DEFAULT_FALSE_MATCH_RATE
from fpd.registry import recognition, roll
from fpd.registry.catalogue import Catalogue
from fpd.registry.enrolment import Application, Offer, offer_of
from fpd.registry.impressions import Impression
from fpd.registry.refiling import ClassifyFlow, refile_batch
from fpd.results import (
    Action,
    AuditEntry,
    BadRequest,
    Census,
    Deletion,
    Enrolment,
    Finger,
    Identification,
    Person,
    Record,
    Suspension,
    Verification,
    person_id,
)


class Registry:
    """Any thread may call any method. Changes run one at a time, and searches do not wait for them.

    A change is on the disk when its method returns. If its caller repeats the request's id, the first
    result is given again.
    """

    def __init__(self, gallery: Gallery, false_match_rate: float, retention: Retention) -> None:
        self.gallery, self.false_match_rate, self._retention = gallery, false_match_rate, retention
        self.catalogue = Catalogue(gallery)

    @classmethod
    def open(
        cls,
        path: Path,
        access: Access,
        key: bytes | None = None,
        false_match_rate: float = DEFAULT_FALSE_MATCH_RATE,
        retention: Retention | None = None,
    ) -> Self:
        if not 0 < false_match_rate < 1:
            raise BadRequest(f"A false-match rate lies between 0 and 1, and {false_match_rate} does not.")
        with ExitStack() as stack:
            gallery = stack.enter_context(Gallery.open(path, access, key))
            registry = cls(gallery, false_match_rate, retention or Retention())
            if access is Access.SERVE:
                registry.catalogue.load()
                registry.events.maintain()
            stack.pop_all()
        return registry

    def close(self) -> None:
        if self.gallery.access is Access.SERVE:
            self.events.close()
        self.gallery.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @cached_property
    def events(self) -> EventLog:
        """Only the service keeps one."""
        assert self.gallery.access is Access.SERVE
        return EventLog(self.gallery, self._retention)

    def maintain(self) -> None:
        """The service calls this every few seconds."""
        self.events.maintain()
        self.gallery.check_in_place()
        if self.gallery.erasure_pending:
            self.gallery.erase()

    def identify(self, probe: Probe, exhaustive: bool = False) -> Identification:
        """Partitions are trusted only if the probe's own classifier has filed every template."""
        exhaustive = exhaustive or self.needs_refiling(probe.model_version)
        return recognition.identify(self.catalogue, probe, exhaustive, self.false_match_rate)

    def verify(self, person: str, probe: Probe) -> Verification:
        return recognition.verify(self.gallery, person, probe, self.false_match_rate)

    def enrol(
        self, person: str, finger: Finger, probes: Sequence[Probe], caller: Caller, replace: bool = False
    ) -> Enrolment:
        offer: Offer = {finger: [[Impression.of(probe)] for probe in probes]}
        return self._application(person, replace).decide(offer, caller, Action.ENROL)[0]

    def refusal(self, person: str, finger: Finger, replace: bool) -> Enrolment | None:
        return self._application(person, replace).refusal(finger)

    def import_records(
        self, person: str, records: Sequence[Record], caller: Caller, replace: bool = False
    ) -> list[Enrolment]:
        """Fingers that are enrolled already are passed over. Any other refusal stops the whole person."""
        return self._application(person, replace).decide(offer_of(records), caller, Action.IMPORT)

    def export_records(self, person: str, caller: Caller) -> list[Record]:
        with self.gallery.writing() as tables:
            return roll.export(tables, person, caller)

    def delete(self, person: str, caller: Caller, finger: Finger | None = None) -> Deletion:
        """A person goes with their last finger."""
        with self.gallery.write_lock:
            with self.catalogue.changing() as change:
                deletion = roll.delete(change, person_id(person), finger, caller)
            return updated(deletion, erased=not self.gallery.erasure_pending)

    def suspend(self, person: str, caller: Caller) -> Suspension:
        with self.gallery.writing() as tables:
            return roll.set_standing(tables, person_id(person), Action.SUSPEND, caller)

    def reinstate(self, person: str, caller: Caller) -> Suspension:
        with self.gallery.writing() as tables:
            return roll.set_standing(tables, person_id(person), Action.REINSTATE, caller)

    def person(self, name: str) -> Person:
        with self.gallery.reading() as now:
            return roll.describe(now, now.people.enrolled(name))

    def people(self, after: str | None = None, limit: int = 1000) -> list[Person]:
        """A page, in the order of the opaque ids; `after` is the last one of the page before."""
        with self.gallery.reading() as now:
            return [roll.describe(now, member) for member in now.people.page(after or "", limit)]

    def audit(self, after: int = 0, limit: int = 1000) -> list[AuditEntry]:
        with self.gallery.reading() as now:
            return [roll.with_name(now, entry) for entry in now.journal.entries(after, limit)]

    def census(self) -> Census:
        return self.gallery.census()

    def backup(self, path: Path, caller: Caller) -> Census:
        return backup.back_up(self.gallery, path, caller)

    def restore(self, path: Path, caller: Caller, replace: bool = False) -> Census:
        with self.gallery.write_lock:
            census = backup.restore(self.gallery, path, caller, replace)
            self.catalogue.reload()
        return census

    def needs_refiling(self, model: str) -> bool:
        with self.gallery.reading() as now:
            return bool(now.templates.filed_by_others(model, limit=1))

    def refile(
        self, model: str, classify_flow: ClassifyFlow, progress: Callable[[int, int], None] | None = None
    ) -> int:
        """Says how many templates it refiled. It may be interrupted, by an exception from `progress`."""
        with self.gallery.reading() as now:
            done, total = 0, now.templates.count_filed_by_others(model)
        while done < total and (count := refile_batch(self.gallery, self.catalogue, model, classify_flow)):
            done += count
            if progress:
                progress(min(done, total), total)
        return done

    def _application(self, person: str, replace: bool) -> Application:
        return Application(self.gallery, self.catalogue, self.false_match_rate, person_id(person), replace)
