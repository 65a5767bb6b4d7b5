"""What each request does, written once for `Engine` and for the matcher daemon."""

from collections.abc import Awaitable, Callable, Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, TypeVarTuple, get_type_hints

from fpd import protocol
from fpd.access import Edit, Edits, Group, PeoplePage
from fpd.attendance import Attendance, Direction
from fpd.engine.stored_probe import needs_examining, read_probe, to_stored
from fpd.gallery.caller import Caller
from fpd.match.comparison import compare
from fpd.match.probe import Probe
from fpd.match.threshold import threshold
from fpd.reports import Activity
from fpd.results import (
    AuditEntry,
    BadImage,
    BadRecord,
    Comparison,
    Deletion,
    Enrolment,
    Identification,
    Outcome,
    Person,
    Record,
    Suspension,
    UnusablePrint,
    Verification,
    person_id,
)
from fpd.verdict import Verdict

if TYPE_CHECKING:
    from fpd.registry.registry import Registry

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
Handler = TypeVar("Handler", bound=Callable[[Any, Any], Awaitable[object]])


class Work(Enum):
    """The daemon has threads for each kind, so that no kind waits for another."""

    SEARCH = auto()
    READ = auto()
    CHANGE = auto()  # enrolments, imports and restores
    STANDING = auto()  # suspensions, reinstatements, deletions and changes to rules, in their order
    REPORT = auto()  # searches of the event log
    TRANSFER = auto()  # backups, and uploads to restore from
    TOUCH = auto()  # the searches that open doors
    UPKEEP = auto()
    REPLICATION = auto()


class Context(Protocol):
    """What a handler may use. `Engine` does all of it in the caller's thread."""

    @property
    def registry(self) -> "Registry": ...

    @property
    def caller(self) -> Caller: ...

    @property
    def false_match_rate(self) -> float: ...

    async def run(self, work: Work, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Calls what uses the disk or takes time."""

    async def examine(
        self, image: bytes, dpi: float, verdict_only: bool = False, index: int | None = None
    ) -> Probe:
        """An image file's probe. With `verdict_only`, the template may be left out.

        `index` picks one of an image record's images.
        """

    async def positions(self, record: bytes) -> list[int]:
        """What each of an image record's images shows."""

    async def next_touch(self, request: protocol.PrintRequest) -> tuple[Probe, str]:
        """With the name of its reader."""

    def covers(self, reader: str) -> bool:
        """Whether the caller may know what happens there."""

    def withdraw_matches(self, person: str | None) -> None:
        """None is everyone."""


class HandlerTable(dict[type[protocol.Request], Callable[[Any, Any], Awaitable[object]]]):
    def add(self, handler: Handler) -> Handler:
        """A decorator. The annotation of the handler's `request` says which requests it takes."""
        self[get_type_hints(handler)["request"]] = handler
        return handler


HANDLERS = HandlerTable()


@HANDLERS.add
async def classify(context: Context, request: protocol.Classify) -> Verdict:
    probe, _ = await _asked_about(context, request)
    if not probe.model_version:
        raise BadRecord("a minutiae record holds no pattern to classify")
    return probe.verdict


@HANDLERS.add
async def extract(context: Context, request: protocol.Extract) -> bytes:
    probe = await _probe(context, request.image, request.dpi)
    if probe.flaw:
        raise UnusablePrint(probe.flaw.explained)
    return to_stored(probe)


@HANDLERS.add
async def compare_two(context: Context, request: protocol.Compare) -> Comparison:
    a, b = await _probes(context, request.images, request.dpi)
    needed = threshold(1, context.false_match_rate)
    if a.flaw or b.flaw:
        return Comparison(status=Outcome.RETRY, threshold=needed, reason=a.flaw or b.flaw)
    assert a.template and b.template
    score = await context.run(Work.SEARCH, compare, a.template, b.template)
    status = Outcome.MATCH if score >= needed else Outcome.NO_MATCH
    return Comparison(status=status, score=score, threshold=needed)


@HANDLERS.add
async def identify(context: Context, request: protocol.Identify) -> Identification:
    probe, reader = await _asked_about(context, request)
    return await context.run(Work.SEARCH, context.registry.identify, probe, request.exhaustive, reader)


@HANDLERS.add
async def verify(context: Context, request: protocol.Verify) -> Verification:
    # Asked first, so that nobody touches the reader for a claim that must fail.
    await context.run(Work.READ, context.registry.roster.person, request.person)
    probe, reader = await _asked_about(context, request)
    return await context.run(Work.SEARCH, context.registry.verify, request.person, probe, reader)


@HANDLERS.add
async def enrol(context: Context, request: protocol.Enrol) -> Enrolment:
    person = person_id(request.person)
    probes = await _probes(context, request.images, request.dpi)
    arguments = person, request.finger, probes, context.caller, request.replace
    return await context.run(Work.CHANGE, context.registry.enrol, *arguments)


@HANDLERS.add
async def delete(context: Context, request: protocol.Delete) -> Deletion:
    arguments = request.person, context.caller, request.finger
    deletion = await context.run(Work.STANDING, context.registry.delete, *arguments)
    context.withdraw_matches(deletion.person)
    return deletion


@HANDLERS.add
async def suspend(context: Context, request: protocol.Suspend) -> Suspension:
    suspension = await context.run(Work.STANDING, context.registry.suspend, request.person, context.caller)
    context.withdraw_matches(suspension.person)
    return suspension


@HANDLERS.add
async def reinstate(context: Context, request: protocol.Reinstate) -> Suspension:
    return await context.run(Work.STANDING, context.registry.reinstate, request.person, context.caller)


@HANDLERS.add
async def get_person(context: Context, request: protocol.GetPerson) -> Person:
    return await context.run(Work.READ, context.registry.roster.person, request.person)


@HANDLERS.add
async def list_people(context: Context, request: protocol.ListPeople) -> list[Person]:
    return await context.run(Work.READ, context.registry.roster.people, request.after)


@HANDLERS.add
async def find_people(context: Context, request: protocol.FindPeople) -> PeoplePage:
    arguments = request.search, request.group, request.offset, request.limit
    return await context.run(Work.READ, context.registry.roster.find, *arguments)


@HANDLERS.add
async def edit_person(context: Context, request: protocol.EditPerson) -> Edit:
    roster = context.registry.roster
    await context.run(Work.READ, roster.prepare, request.change)
    edit = await context.run(Work.STANDING, roster.edit, request.change, context.caller, request.exists)
    if edit.changes_access:
        context.withdraw_matches(person_id(request.change.person))
    return edit


@HANDLERS.add
async def edit_people(context: Context, request: protocol.EditPeople) -> Edits:
    arguments = request.changes, context.caller, request.dry_run
    edits = await context.run(Work.CHANGE, context.registry.roster.edit_all, *arguments)
    if edits.applied and edits.changed:
        context.withdraw_matches(None)
    return edits


@HANDLERS.add
async def list_groups(context: Context, request: protocol.ListGroups) -> list[Group]:
    return await context.run(Work.READ, context.registry.roster.groups)


@HANDLERS.add
async def set_group(context: Context, request: protocol.SetGroup) -> Group:
    roster = context.registry.roster
    arguments = request.name, request.readers, request.hours, context.caller
    row = await context.run(Work.STANDING, roster.set_group, *arguments)
    context.withdraw_matches(None)
    return await context.run(Work.READ, roster.describe_group, row)


@HANDLERS.add
async def delete_group(context: Context, request: protocol.DeleteGroup) -> Group:
    roster = context.registry.roster
    row = await context.run(Work.STANDING, roster.delete_group, request.name, context.caller)
    context.withdraw_matches(None)
    return await context.run(Work.READ, roster.describe_group, row)


@HANDLERS.add
async def list_directions(context: Context, request: protocol.ListDirections) -> dict[str, Direction]:
    return await context.run(Work.READ, context.registry.roster.directions)


@HANDLERS.add
async def set_direction(context: Context, request: protocol.SetDirection) -> dict[str, Direction]:
    arguments = request.reader, request.direction, context.caller
    return await context.run(Work.CHANGE, context.registry.roster.set_direction, *arguments)


@HANDLERS.add
async def get_attendance(context: Context, request: protocol.GetAttendance) -> Attendance:
    return await context.run(Work.REPORT, context.registry.history.attendance, request)


@HANDLERS.add
async def find_events(context: Context, request: protocol.FindEvents) -> protocol.Page:
    return await context.run(Work.REPORT, context.registry.history.find, request, context.covers)


@HANDLERS.add
async def get_activity(context: Context, request: protocol.GetActivity) -> Activity:
    return await context.run(Work.REPORT, context.registry.history.activity, request, context.covers)


@HANDLERS.add
async def latest_audit(context: Context, request: protocol.LatestAudit) -> list[AuditEntry]:
    return await context.run(Work.READ, context.registry.latest_audit, request.before, request.limit)


@HANDLERS.add
async def confirm_clock(context: Context, request: protocol.ConfirmClock) -> protocol.ClockStatus:
    await context.run(Work.STANDING, context.registry.clock.confirm, context.caller)
    return await context.run(Work.READ, context.registry.clock.status)


@HANDLERS.add
async def list_audit(context: Context, request: protocol.ListAudit) -> list[AuditEntry]:
    return await context.run(Work.READ, context.registry.audit, request.after)


@HANDLERS.add
async def import_records(context: Context, request: protocol.Import) -> list[Enrolment]:
    from fpd.engine.image_imports import examine_records

    person = person_id(request.person)
    arguments = person, await examine_records(context, request.records), context.caller, request.replace
    return await context.run(Work.CHANGE, context.registry.import_records, *arguments)


@HANDLERS.add
async def export_records(context: Context, request: protocol.Export) -> list[Record]:
    return await context.run(Work.CHANGE, context.registry.export_records, request.person, context.caller)


@HANDLERS.add
async def export_people(context: Context, request: protocol.ExportPeople) -> list[list[Record]]:
    return await context.run(Work.CHANGE, context.registry.export_people, request.people, context.caller)


async def _asked_about(context: Context, request: protocol.PrintRequest) -> tuple[Probe, str | None]:
    """The print, and the reader whose rules apply to it."""
    if request.image is None:
        return await context.next_touch(request)
    verdict_only = isinstance(request, protocol.Classify)
    return await _probe(context, request.image, request.dpi, verdict_only), request.reader


async def _probe(context: Context, image: bytes, dpi: float, verdict_only: bool = False) -> Probe:
    if needs_examining(image):
        return await context.examine(image, dpi, verdict_only)
    return await context.run(Work.SEARCH, read_probe, image)


async def _probes(context: Context, images: Sequence[bytes], dpi: float) -> list[Probe]:
    probes = []
    for number, image in enumerate(images, 1):
        try:
            probes.append(await _probe(context, image, dpi))
        except (BadImage, BadRecord) as error:
            raise type(error)(f"image {number}: {error}") from error
    return probes
