"""The interface that `Engine`, `Client` and `AsyncClient` share.

Each operation is written once, as a coroutine that makes a request. The blocking form is derived from it.
"""

import inspect
import os
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterable, Iterator
from datetime import date
from functools import wraps
from pathlib import Path
from types import GenericAlias
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, get_args

from msgspec import UNSET, UnsetType
from msgspec.structs import replace as updated

from fpd import protocol
from fpd.access import Edit, Edits, Group, PeoplePage, PersonChange
from fpd.attendance import LONGEST_SHIFT_H, Attendance, Direction, by_person
from fpd.events import AnyEvent
from fpd.images import Image, as_bytes, as_list, naming_files
from fpd.reports import Activity
from fpd.results import (
    DEFAULT_FINGER,
    MAX_IMPRESSIONS,
    AuditEntry,
    BadRequest,
    Census,
    Comparison,
    Deletion,
    Enrolment,
    Finger,
    Identification,
    Person,
    Record,
    Restoration,
    Suspension,
    Verification,
)
from fpd.verdict import Verdict

FIRST_PAGE_EVENTS = 100  # small, since a caller often wants only the latest few

P = ParamSpec("P")
T = TypeVar("T")
Owner = TypeVar("Owner", bound="AsyncOperations")


class AsyncOperations(ABC):
    """Every operation that works both with and without a service.

    An image is a path, a file's bytes, a numpy array or a Pillow image. A template from `extract`, or a
    standard minutiae record, may take its place. Failures are subclasses of `fpd.results.FpdError`.
    """

    async def classify(
        self, image: Image | None = None, dpi: float = 500, *, reader: str | None = None, wait_s: float = 30
    ) -> Verdict:
        """The Henry class of a print. `image`, `dpi`, `reader` and `wait_s` are as for `identify`."""
        request = protocol.Classify(image=_optional(image), dpi=dpi, reader=reader, wait_s=wait_s)
        with naming_files([image]):
            return await self._ask(request, Verdict)

    async def extract(self, image: Image, dpi: float = 500) -> bytes:
        """An image's template, in a form that you may store. Raises `UnusablePrint` if it has none."""
        request = protocol.Extract(as_bytes(image), dpi)
        with naming_files([image]):
            return await self._ask(request, bytes)

    async def compare(self, a: Image, b: Image, dpi: float = 500) -> Comparison:
        """Whether two images show one finger. The result is true only for a match."""
        request = protocol.Compare((as_bytes(a), as_bytes(b)), dpi)
        with naming_files([a, b]):
            return await self._ask(request, Comparison)

    async def identify(
        self,
        image: Image | None = None,
        dpi: float = 500,
        exhaustive: bool = False,
        *,
        reader: str | None = None,
        wait_s: float = 30,
    ) -> Identification:
        """Whose print it is. The result is true only for a match.

        `image` is a path, a file's bytes, a numpy array, a Pillow image or a template, and `dpi` is its
        scanner's resolution. With no image, a client waits `wait_s` for the next touch on `reader`, and
        then raises `TimedOut`; an `Engine` has no reader. `exhaustive` searches every partition.
        With an image, `reader` says whose access rules apply.
        An image that cannot be decoded raises `BadImage`. One with no usable print gives `retry`.
        """
        request = protocol.Identify(
            image=_optional(image), dpi=dpi, exhaustive=exhaustive, reader=reader, wait_s=wait_s
        )
        with naming_files([image]):
            return await self._ask(request, Identification)

    async def verify(
        self,
        person: str,
        image: Image | None = None,
        dpi: float = 500,
        *,
        reader: str | None = None,
        wait_s: float = 30,
    ) -> Verification:
        """Whether it is this person's print. The result is true only for a match.

        Raises `NotEnrolled` for an unknown person. The other arguments are as for `identify`.
        """
        request = protocol.Verify(
            person=person, image=_optional(image), dpi=dpi, reader=reader, wait_s=wait_s
        )
        with naming_files([image]):
            return await self._ask(request, Verification)

    async def enrol(
        self,
        person: str,
        images: Image | Iterable[Image],
        *,
        finger: Finger | str = DEFAULT_FINGER,
        dpi: float = 500,
        replace: bool = False,
        request_id: str = "",
    ) -> Enrolment:
        """Enrols images of one finger. The result is true only if they were stored."""
        given = as_list(images)
        if not 0 < len(given) <= MAX_IMPRESSIONS:
            raise BadRequest(f"A finger has 1 to {MAX_IMPRESSIONS} impressions, not {len(given)}.")
        files = [as_bytes(image) for image in given]
        request = protocol.Enrol(person, files, finger_named(finger), dpi, replace, id=request_id)
        with naming_files(given):
            return await self._ask(request, Enrolment)

    async def delete(
        self, person: str, finger: Finger | str | None = None, *, request_id: str = ""
    ) -> Deletion:
        """Erases a person, or one of their fingers."""
        only = None if finger is None else finger_named(finger)
        return await self._ask(protocol.Delete(person, only, id=request_id), Deletion)

    async def suspend(self, person: str) -> Suspension:
        """From now on their prints are reported as `suspended`, never as a match."""
        return await self._ask(protocol.Suspend(person), Suspension)

    async def reinstate(self, person: str) -> Suspension:
        """Undoes `suspend`."""
        return await self._ask(protocol.Reinstate(person), Suspension)

    async def person(self, person: str) -> Person:
        """One person and their fingers."""
        return await self._ask(protocol.GetPerson(person), Person)

    async def people(self) -> AsyncGenerator[Person, None]:
        """Everyone, in no useful order."""
        after = None
        while page := await self._ask(protocol.ListPeople(after), list[Person]):
            for person in page:
                yield person
            after = page[-1].opaque_id

    async def find_people(
        self, search: str = "", *, group: str | None = None, offset: int = 0, limit: int = 50
    ) -> PeoplePage:
        """A page of those whose id, name or card has every word of `search`, in the order of their names."""
        return await self._ask(protocol.FindPeople(search, group, offset, limit), PeoplePage)

    async def edit(
        self,
        person: str,
        *,
        rename: str | UnsetType = UNSET,
        name: str | UnsetType | None = UNSET,
        card: str | UnsetType | None = UNSET,
        groups: str | Iterable[str] | UnsetType = UNSET,
        valid_from: date | UnsetType | None = UNSET,
        valid_until: date | UnsetType | None = UNSET,
        exists: bool | None = None,
    ) -> Edit:
        """Changes what is given, and clears what is given as None. Both dates are days of access.

        An unknown person is added, with no finger yet. `exists` requires that they are known, or new.
        """
        given_groups = UNSET if groups is UNSET else _texts(groups)
        change = PersonChange(person, rename, name, card, given_groups, valid_from, valid_until)
        return await self._ask(protocol.EditPerson(change, exists), Edit)

    async def edit_people(self, changes: Iterable[PersonChange], *, dry_run: bool = False) -> Edits:
        """Makes many changes or, if one has a problem, none. The result is true only if there was none."""
        return await self._ask(protocol.EditPeople(list(changes), dry_run), Edits)

    async def groups(self) -> list[Group]:
        """Every group, by name."""
        return await self._ask(protocol.ListGroups(), list[Group])

    async def set_group(
        self,
        name: str,
        *,
        readers: str | Iterable[str] | None = None,
        hours: str | Iterable[str] | None = None,
    ) -> Group:
        """Makes or changes a group. Hours are such as "Mon-Fri 08:00-18:00".

        What is not given stays as it is. An empty list means every reader, or any time.
        """
        request = protocol.SetGroup(
            name,
            None if readers is None else _reader_names(readers),
            None if hours is None else _texts(hours),
        )
        return await self._ask(request, Group)

    async def delete_group(self, name: str) -> Group:
        """Its members lose what it allowed. One who has no other group may then enter nowhere."""
        return await self._ask(protocol.DeleteGroup(name), Group)

    async def directions(self) -> dict[str, Direction]:
        """The readers that do not clock people both in and out."""
        return await self._ask(protocol.ListDirections(), dict[str, Direction])

    async def set_direction(self, reader: str, direction: Direction) -> dict[str, Direction]:
        """Says what a touch at this reader means for attendance, also in the past."""
        return await self._ask(protocol.SetDirection(reader, direction), dict[str, Direction])

    async def attendance(
        self, first: date, last: date, *, person: str | None = None, longest_shift_h: float = LONGEST_SHIFT_H
    ) -> Attendance:
        """Each person's ins, outs and hours on each of these days, by name and day."""
        request = protocol.GetAttendance(first, last, person, longest_shift_h)
        pages = [page async for page in self._attendance_pages(request)]
        days = sorted((day for page in pages for day in page.days), key=by_person)
        notes = dict.fromkeys(note for page in pages for note in page.notes)
        return Attendance(days=tuple(days), notes=tuple(notes))

    def attendance_pages(
        self, first: date, last: date, *, person: str | None = None, longest_shift_h: float = LONGEST_SHIFT_H
    ) -> AsyncGenerator[Attendance, None]:
        """The same a few people at a time, in no useful order, for a site too large to hold."""
        return self._attendance_pages(protocol.GetAttendance(first, last, person, longest_shift_h))

    async def _attendance_pages(self, request: protocol.GetAttendance) -> AsyncGenerator[Attendance, None]:
        while True:
            page = await self._ask(request, Attendance)
            yield page
            if page.next is None:
                return
            request = updated(request, after=page.next)

    async def confirm_clock(self) -> protocol.ClockStatus:
        """Says that the time is right, on a board that cannot know. It holds until the board restarts."""
        return await self._ask(protocol.ConfirmClock(), protocol.ClockStatus)

    async def find_events(
        self,
        *,
        person: str | None = None,
        reader: str | None = None,
        outcomes: str | Iterable[str] = (),
        since: float | None = None,
        until: float | None = None,
        newest_first: bool = False,
    ) -> AsyncGenerator[AnyEvent, None]:
        """The stored events that fit, in the order in which they happened. Times are seconds since 1970.

        An outcome is the status of an identification, or the kind of any other event.
        """
        request = protocol.FindEvents(
            person=person,
            reader=reader,
            outcomes=_texts(outcomes),
            since=since,
            until=until,
            newest_first=newest_first,
            limit=FIRST_PAGE_EVENTS,
        )
        while True:
            page = await self._ask(request, protocol.RawPage)
            for event in page.decode():
                if isinstance(event, AnyEvent):
                    yield event
            if page.next is None:
                return
            request = updated(request, after=page.next, limit=protocol.MAX_PAGE)

    async def audit(self, after: int = 0) -> AsyncGenerator[AuditEntry, None]:
        """Who changed or exported what, oldest first."""
        while page := await self._ask(protocol.ListAudit(after), list[AuditEntry]):
            for entry in page:
                yield entry
            after = page[-1].number

    async def latest_audit(self, before: int | None = None, limit: int = 50) -> list[AuditEntry]:
        """A page of the audit log, newest first."""
        return await self._ask(protocol.LatestAudit(before, limit), list[AuditEntry])

    async def activity(self, since: float, until: float | None = None) -> Activity:
        """A period's touches by reader, outcome and reason, and who often needs a second try."""
        return await self._ask(protocol.GetActivity(since, until), Activity)

    async def history(self, after: int = 0) -> AsyncGenerator[AnyEvent, None]:
        """The stored events after that number, all marked `replayed`."""
        while page := (await self._ask(protocol.Replay(after=after), protocol.RawPage)).decode():
            for event in page:
                if isinstance(event, AnyEvent):
                    yield event
            after = page[-1].sequence

    async def status(self) -> protocol.ServiceStatus:
        """The gallery by partition and, of a service, its readers, counters and latencies."""
        return await self._ask(protocol.GetStatus(), protocol.ServiceStatus)

    async def import_records(
        self,
        person: str,
        records: Record | Image | Iterable[Record | Image],
        replace: bool = False,
        *,
        request_id: str = "",
    ) -> list[Enrolment]:
        """Enrols one person from standard records of minutiae or of images: all their new fingers, or none.

        A record is a path, a file's bytes or an open file, or a `Record`, which can also name its finger.
        Of image records, slaps are passed over, and a finger with no usable print is refused alone.
        """
        given = [records] if isinstance(records, Record) else as_list(records)  # type: ignore[arg-type]
        read = [one if isinstance(one, Record) else Record(as_bytes(one)) for one in given]
        request = protocol.Import(person, read, replace, id=request_id)
        return await self._ask(request, list[Enrolment])

    async def export_records(self, person: str) -> list[Record]:
        """One person's templates as ISO 19794-2 records."""
        return await self._ask(protocol.Export(person), list[Record])

    async def export_people(self, people: Iterable[str]) -> AsyncGenerator[tuple[str, list[Record]], None]:
        """Each of many people with their records, in order. Someone who is not enrolled has none."""
        if isinstance(people, str):
            raise BadRequest("Give a list of people. `export_records` takes one.")
        waiting = list(people)
        while waiting:
            page = await self._ask(protocol.ExportPeople(waiting[: protocol.MAX_PAGE]), list[list[Record]])
            for person, records in zip(waiting, page, strict=False):
                yield person, records
            del waiting[: len(page)]

    async def backup(self, path: str | os.PathLike[str]) -> Census:
        """Copies the gallery, the event log and the TCP keys to a new file on this machine."""
        return await self._write_backup(Path(path))

    async def restore(self, path: str | os.PathLike[str], replace: bool = False) -> Restoration:
        """Replaces the gallery with a backup. Whoever was suspended or deleted since comes back suspended."""
        return await self._read_backup(Path(path), replace)

    @abstractmethod
    async def _ask(self, request: protocol.Request, result_type: type[T]) -> T: ...

    @abstractmethod
    async def _write_backup(self, path: Path) -> Census: ...

    @abstractmethod
    async def _read_backup(self, path: Path, replace: bool) -> Restoration: ...


def blocking(
    method: Callable[Concatenate[Owner, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Operations", P], T]:
    """The blocking form of an operation, with its name, signature and docstring."""

    @wraps(method)
    def call(self: "Operations", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(method(self._operations, *args, **kwargs))

    return call


def iterating(
    method: Callable[Concatenate[Owner, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate["Operations", P], Generator[T, None, None]]:
    """Likewise for an operation that yields. Nothing is fetched before the caller asks for it."""

    @wraps(method)
    def call(self: "Operations", /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        items = method(self._operations, *args, **kwargs)

        async def next_item() -> list[T]:
            async for item in items:
                return [item]
            return []

        while fetched := self._run(next_item()):
            yield fetched[0]

    signature = inspect.signature(method)
    item_type = get_args(signature.return_annotation)[0]
    call.__dict__["__signature__"] = signature.replace(return_annotation=GenericAlias(Iterator, item_type))
    return call


class Operations(ABC):
    """The same operations, blocking. Threads may share one object."""

    _operations: Any  # the `AsyncOperations` that does the work

    classify = blocking(AsyncOperations.classify)
    extract = blocking(AsyncOperations.extract)
    compare = blocking(AsyncOperations.compare)
    identify = blocking(AsyncOperations.identify)
    verify = blocking(AsyncOperations.verify)
    enrol = blocking(AsyncOperations.enrol)
    delete = blocking(AsyncOperations.delete)
    suspend = blocking(AsyncOperations.suspend)
    reinstate = blocking(AsyncOperations.reinstate)
    person = blocking(AsyncOperations.person)
    people = iterating(AsyncOperations.people)
    find_people = blocking(AsyncOperations.find_people)
    edit = blocking(AsyncOperations.edit)
    edit_people = blocking(AsyncOperations.edit_people)
    groups = blocking(AsyncOperations.groups)
    set_group = blocking(AsyncOperations.set_group)
    delete_group = blocking(AsyncOperations.delete_group)
    directions = blocking(AsyncOperations.directions)
    set_direction = blocking(AsyncOperations.set_direction)
    attendance = blocking(AsyncOperations.attendance)
    attendance_pages = iterating(AsyncOperations.attendance_pages)
    confirm_clock = blocking(AsyncOperations.confirm_clock)
    find_events = iterating(AsyncOperations.find_events)
    audit = iterating(AsyncOperations.audit)
    latest_audit = blocking(AsyncOperations.latest_audit)
    activity = blocking(AsyncOperations.activity)
    history = iterating(AsyncOperations.history)
    status = blocking(AsyncOperations.status)
    import_records = blocking(AsyncOperations.import_records)
    export_records = blocking(AsyncOperations.export_records)
    export_people = iterating(AsyncOperations.export_people)
    backup = blocking(AsyncOperations.backup)
    restore = blocking(AsyncOperations.restore)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _run(self, coroutine: Coroutine[Any, Any, T]) -> T: ...


def finger_named(name: Finger | str) -> Finger:
    try:
        return Finger(name)
    except ValueError:
        raise BadRequest(f"{name!r} is none of {', '.join(Finger)}") from None


def _texts(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _reader_names(given: str | Iterable[str]) -> tuple[str, ...]:
    names = _texts(given)
    for name in names:
        if not re.match(protocol.NAME_PATTERN, name):
            raise BadRequest(f"“{name}” cannot be a reader's name, which has letters, digits, ., - and _.")
    return names


def _optional(image: Image | None) -> bytes | None:
    return None if image is None else as_bytes(image)
