"""The one table from which the matcher answers clients: the shared handlers, and those that need a daemon."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar, TypeVarTuple

from fpd import protocol
from fpd.config import Config
from fpd.engine.handlers import HANDLERS, HandlerTable, Work
from fpd.errors import TimedOut, Unavailable
from fpd.events import Alarm, DoorChanged, Unlocked
from fpd.files import printable_path
from fpd.gallery.caller import Caller
from fpd.match.probe import Probe
from fpd.protocol import Progress, ReaderStatus
from fpd.registry.registry import Registry
from fpd.reports import Explanation
from fpd.results import BadRequest, Census
from fpd.service.matcher.executors import Executors
from fpd.service.matcher.guessing import GuessingGuard
from fpd.service.matcher.jobs import Jobs
from fpd.service.matcher.live_enrolment import EnrolmentSessions
from fpd.service.matcher.outputs import Outputs
from fpd.service.matcher.publisher import Publisher
from fpd.service.matcher.readers import Readers
from fpd.service.matcher.transfers import Transfers
from fpd.service.reader_protocol import Job
from fpd.service.transport import Peer, Transport
from sensor.signals import Signal

if TYPE_CHECKING:
    from fpd.service.replication.replication import Replication

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Matcher:
    """The parts of a running matcher."""

    def __init__(self, config: Config, transport: Transport, registry: Registry) -> None:
        self.config = config
        self.transport = transport
        self.registry = registry
        self.executors = Executors()
        self.publisher = Publisher(transport, registry.events, registry.clock, config.valid_s)
        self.guessing = GuessingGuard(config.pause_after, config.pause_s)
        self.readers = Readers(self.publisher, self.guessing)
        self.outputs = Outputs()
        self.jobs = Jobs(self.readers)
        self.sessions = EnrolmentSessions(registry, self.readers, self.executors)
        self.transfers = Transfers(registry)
        self.replication: Replication | None = None

    def close(self) -> None:
        self.executors.close()
        if self.replication:
            self.replication.close()
        self.transfers.close()


@dataclass(frozen=True)
class ServiceContext:
    """The `Context` of `fpd.engine.handlers`, for one request of one peer."""

    matcher: Matcher
    peer: Peer
    caller: Caller

    @property
    def registry(self) -> Registry:
        return self.matcher.registry

    @property
    def false_match_rate(self) -> float:
        return self.matcher.config.false_match_rate

    async def run(self, work: Work, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await self.matcher.executors.run(work, function, *arguments)

    async def examine(
        self, image: bytes, dpi: float, verdict_only: bool = False, index: int | None = None
    ) -> Probe:
        job = Job(image=image, dpi=dpi, verdict_only=verdict_only, index=index)
        return (await self.matcher.jobs.examine(job)).unpack(verdict_only)

    async def positions(self, record: bytes) -> list[int]:
        return await self.matcher.jobs.positions(record)

    async def next_touch(self, request: protocol.PrintRequest) -> tuple[Probe, str]:
        return await self.matcher.readers.next_touch(request, self.peer)

    def covers(self, reader: str) -> bool:
        return self.peer.covers(reader)

    def withdraw_matches(self, person: str | None) -> None:
        self.matcher.publisher.withdraw(person)


SERVICE_HANDLERS = HandlerTable(HANDLERS)


@SERVICE_HANDLERS.add
async def get_status(context: ServiceContext, request: protocol.GetStatus) -> protocol.ServiceStatus:
    matcher = context.matcher
    publisher = matcher.publisher
    sees_whole_site = not context.peer.readers
    return protocol.ServiceStatus(
        gallery=await context.run(Work.READ, matcher.registry.census),
        keys=await context.run(Work.READ, matcher.transport.count_keys),
        epoch=publisher.epoch,
        uptime_s=publisher.clock(),
        readers=[status for status in matcher.readers.statuses() if context.peer.covers(status.reader)],
        gallery_file=printable_path(matcher.registry.gallery.path),
        counters=dict(publisher.counters) if sees_whole_site else {},
        latencies=publisher.stage_times.latencies() if sees_whole_site else {},
        sequence=publisher.log.latest,
        log_failure=publisher.log.failure,
        tcp=matcher.config.tcp,
        outputs=matcher.outputs.statuses() if sees_whole_site else [],
        clock=await context.run(Work.READ, matcher.registry.clock.status),
        replication=await _replication_status(matcher) if sees_whole_site else None,
    )


async def _replication_status(matcher: Matcher) -> protocol.ReplicationStatus | None:
    return await matcher.replication.status() if matcher.replication else matcher.registry.board.cut_off()


@SERVICE_HANDLERS.add
async def promote(context: ServiceContext, request: protocol.Promote) -> protocol.ReplicationStatus | None:
    if context.matcher.replication:
        await context.matcher.replication.promote(context.caller, request.force)
    else:
        await context.run(Work.STANDING, context.registry.board.stand_alone, context.caller)
    return await _replication_status(context.matcher)


@SERVICE_HANDLERS.add
async def replay(context: ServiceContext, request: protocol.Replay) -> protocol.Page:
    return await context.run(Work.READ, context.matcher.publisher.page, request.after, context.peer.covers)


@SERVICE_HANDLERS.add
async def begin_enrolment(context: ServiceContext, request: protocol.BeginEnrolment) -> Progress:
    return await context.matcher.sessions.begin(request, context.caller, context.peer)


@SERVICE_HANDLERS.add
async def continue_enrolment(context: ServiceContext, request: protocol.ContinueEnrolment) -> Progress:
    return await context.matcher.sessions.find(context.caller, request.lease).poll(request.step)


@SERVICE_HANDLERS.add
async def cancel_enrolment(context: ServiceContext, request: protocol.CancelEnrolment) -> Progress:
    return await context.matcher.sessions.find(context.caller, request.lease).cancel()


@SERVICE_HANDLERS.add
async def forget_reader(context: ServiceContext, request: protocol.ForgetReader) -> list[ReaderStatus]:
    replication = context.matcher.replication
    if not (replication and replication.forget(request.reader)):
        context.matcher.readers.forget(request.reader)
    return context.matcher.readers.statuses()


@SERVICE_HANDLERS.add
async def explain(context: ServiceContext, request: protocol.Explain) -> Explanation:
    return await context.matcher.jobs.explain(request.image, request.dpi)


@SERVICE_HANDLERS.add
async def unlock(context: ServiceContext, request: protocol.Unlock) -> bool:
    """It is audited first. A repeat of the request, or one that has waited too long, opens nothing."""
    matcher = context.matcher
    if not matcher.outputs.can_unlock(request.reader):
        raise Unavailable(f"No working output opens the door of {request.reader}. `fpd status` lists them.")
    asked_at = matcher.publisher.clock()
    if request.epoch is not None:
        if request.epoch != matcher.publisher.epoch or asked_at - request.clock > matcher.config.valid_s:
            raise TimedOut("The request to unlock came too late, so the door stayed shut.")
        asked_at = min(asked_at, request.clock)
    if await context.run(Work.STANDING, matcher.registry.record_unlock, request.reader, context.caller):
        waited_s = matcher.publisher.clock() - asked_at
        matcher.publisher.publish(Unlocked(reader=request.reader, valid_s=matcher.config.valid_s - waited_s))
    return True


@SERVICE_HANDLERS.add
async def pass_unlock(context: ServiceContext, request: protocol.PassUnlock) -> bool:
    return await unlock(context, request)


@SERVICE_HANDLERS.add
async def report_outputs(context: ServiceContext, request: protocol.ReportOutputs) -> bool:
    context.matcher.outputs.receive(context.peer.actor, request.outputs)
    return True


@SERVICE_HANDLERS.add
async def report_door(context: ServiceContext, request: protocol.ReportDoor) -> bool:
    context.matcher.publisher.publish(DoorChanged(reader=request.reader, state=request.state))
    return True


@SERVICE_HANDLERS.add
async def raise_alarm(context: ServiceContext, request: protocol.RaiseAlarm) -> bool:
    context.matcher.publisher.counters["alarms"] += 1
    context.matcher.publisher.publish(Alarm(reader=request.reader, kind=request.kind, detail=request.detail))
    return True


@SERVICE_HANDLERS.add
async def show_signal(context: ServiceContext, request: protocol.ShowSignal) -> bool:
    if request.signal not in list(Signal):
        raise BadRequest(f"A signal is one of {', '.join(Signal)}.")
    readers = context.matcher.readers
    reader = next((each for each in readers.online() if each.name == request.reader), None)
    return reader is not None and readers.show(reader, Signal(request.signal), request.for_s)


@SERVICE_HANDLERS.add
async def get_card(context: ServiceContext, request: protocol.GetCard) -> str | None:
    return await context.run(Work.TOUCH, context.registry.roster.card_of, request.person)


@SERVICE_HANDLERS.add
async def backup(context: ServiceContext, request: protocol.Backup) -> Census:
    arguments = context.caller, request.transfer, request.in_parts
    return await context.run(Work.TRANSFER, context.matcher.transfers.backup, *arguments)


@SERVICE_HANDLERS.add
async def download(context: ServiceContext, request: protocol.Download) -> bytes | protocol.Attachment:
    arguments = context.caller, request.transfer, request.offset
    chunk = await context.run(Work.TRANSFER, context.matcher.transfers.download, *arguments)
    return protocol.Attachment(chunk) if request.attached else chunk


@SERVICE_HANDLERS.add
async def upload(context: ServiceContext, request: protocol.Upload) -> int:
    arguments = context.caller, request.transfer, request.offset, request.data
    return await context.run(Work.TRANSFER, context.matcher.transfers.upload, *arguments)


@SERVICE_HANDLERS.add
async def discard(context: ServiceContext, request: protocol.Discard) -> bool:
    return await context.run(
        Work.TRANSFER, context.matcher.transfers.discard, context.caller, request.transfer
    )


@SERVICE_HANDLERS.add
async def restore(context: ServiceContext, request: protocol.Restore) -> Census:
    matcher = context.matcher
    arguments = context.caller, request.transfer, request.replace, matcher.publisher.withdrawer_of_all()
    restored = await context.run(Work.CHANGE, matcher.transfers.restore, *arguments)
    matcher.readers.recall()
    matcher.transport.refresh_keys()
    return restored
