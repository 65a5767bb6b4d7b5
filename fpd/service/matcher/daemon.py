"""The matcher daemon's loop, which receives each message and sees that it is answered."""

import asyncio
import logging
import signal
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from fpd.address import runtime_dir
from fpd.config import Config
from fpd.engine.handlers import Work
from fpd.errors import Cancelled, Denied, TimedOut, Unavailable
from fpd.gallery.caller import Caller
from fpd.gallery.database import Access
from fpd.protocol import HEARTBEAT_S, Attachment, Failure, Ping, Question, Reply, Request
from fpd.registry.registry import Registry
from fpd.results import FpdError, GalleryError, NotEnrolled
from fpd.service.matcher.handlers import SERVICE_HANDLERS, Matcher, ServiceContext
from fpd.service.matcher.reader import Reader
from fpd.service.matcher.refiling import keep_filed
from fpd.service.matcher.touches import Touches
from fpd.service.reader_protocol import JobResult, ReaderReport, ReportedTouch
from fpd.service.systemd import notify
from fpd.service.transport import Peer, RequestLimiter, Transport

if TYPE_CHECKING:
    from fpd.service.replication.replication import Replication

REQUEST_TYPES: tuple[type[Request], ...] = (Ping, ReaderReport, JobResult, *SERVICE_HANDLERS)
UPKEEP_S = 5.0
WELCOME_PAUSE_S = 0.05  # a flood of subscriptions must not become a flood of heartbeats

logger = logging.getLogger(__name__)


async def serve(config: Config) -> None:
    """Returns on SIGTERM or SIGINT."""
    serving = asyncio.create_task(_serve(config))
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    try:
        with suppress(asyncio.CancelledError):
            await serving
    except* Unavailable as group:
        raise group.exceptions[0] from None


async def _serve(config: Config) -> None:
    replication = _prepare_replication(config)
    with ExitStack() as stack:
        transport = stack.enter_context(Transport.open(config))
        # It runs first, so that clients wait for a large gallery and listeners are back for any event.
        accepting = asyncio.create_task(transport.run())
        try:
            opening = asyncio.to_thread(Registry.open, config.gallery, Access.SERVE, config)
            registry = stack.enter_context(await opening)
            matcher = stack.enter_context(closing(Matcher(config, transport, registry)))
            if replication:
                matcher.replication = await replication(matcher)
            places = " and ".join(str(place) for place in (runtime_dir(config), config.tcp) if place)
            templates = registry.census().templates
            logger.info("Serving %s (%d templates) at %s.", config.gallery, templates, places)
            stack.callback(notify, "STOPPING=1")
            await MatcherDaemon(matcher).run(accepting)
        finally:
            accepting.cancel()
            await asyncio.wait([accepting])


def _prepare_replication(config: Config) -> "Callable[[Matcher], Awaitable[Replication]] | None":
    """Bad settings stop the daemon before it has touched anything."""
    if not (config.nats or config.role):
        return None
    from fpd.service.replication.settings import Settings

    settings = Settings.of(config)

    from fpd.service.replication.replication import Replication

    return partial(Replication.join, settings)


class MatcherDaemon:
    """All of it runs on one event loop, which hands every search and change to a thread."""

    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        self._transport = matcher.transport
        self._publisher = matcher.publisher
        self._limiter = RequestLimiter(REQUEST_TYPES, matcher.config.requests_per_s)
        self._touches = Touches(matcher)
        self._tasks = asyncio.TaskGroup()

    async def run(self, accepting: asyncio.Task[None]) -> None:
        async with self._tasks as tasks:
            if replication := self._matcher.replication:
                tasks.create_task(replication.run())
                await replication.until_started()
            notify("READY=1")
            self._transport.serve(self._receive)
            tasks.create_task(self._welcome())
            tasks.create_task(self._beat())
            tasks.create_task(self._feed_watchdog())
            tasks.create_task(self._maintain())
            tasks.create_task(keep_filed(self._matcher))
            await accepting

    def _receive(self, peer: Peer, message: memoryview | None) -> None:
        try:
            request = self._limiter.admit(peer, message)
            if isinstance(request, ReaderReport):
                self._receive_report(peer, request)
            elif isinstance(request, JobResult):
                self._matcher.jobs.finish(peer, request)
            elif isinstance(request, Ping):  # a door waits for this one, so it is never queued
                self._reply(peer, request.id, self._publisher.heartbeat())
            else:
                self._start_handler(peer, request, size=len(message or b""))
        except Exception as error:
            self._refuse(peer, self._limiter.id_of(message), error)

    def _receive_report(self, peer: Peer, report: ReaderReport) -> None:
        reader = self._matcher.readers.receive(peer, report)
        knows_our_clock = report.epoch == self._publisher.epoch  # or its touch's age would mean nothing
        if report.touch and knows_our_clock and reader.take(report.touch):
            self._tasks.create_task(self._answer_touch(reader, report.touch))

    async def _answer_touch(self, reader: Reader, touch: ReportedTouch) -> None:
        await self._touches.answer(reader, touch)
        reader.last_answered = touch.number
        self._matcher.readers.send_command(reader)

    def _start_handler(self, peer: Peer, request: Request, size: int) -> None:
        release = self._limiter.hold(request, size)
        actor = f"{request.operator} through {peer.actor}" if request.operator else peer.actor
        caller = Caller(actor, request.id, asked_at=time.monotonic())
        handling = self._tasks.create_task(self._handle(ServiceContext(self._matcher, peer, caller), request))
        handling.add_done_callback(release)
        if isinstance(request, Question):
            peer.cancel_when_gone(handling)

    async def _handle(self, context: ServiceContext, request: Request) -> None:
        handler = SERVICE_HANDLERS[type(request)]
        try:
            await self._check_role(request)
            self._reply(context.peer, request.id, await handler(context, request))
        except Exception as error:
            self._refuse(context.peer, request.id, error)

    async def _check_role(self, request: Request) -> None:
        replication = self._matcher.replication
        if request.is_change:
            self._matcher.registry.board.check_takes_changes()
            if replication:
                replication.check_takes(request)
        elif replication and isinstance(request, Question):
            await replication.until_caught_up()

    def _reply(self, peer: Peer, request_id: str, result: object) -> None:
        self._publisher.counters["requests"] += 1
        if isinstance(result, Attachment):
            peer.reply(Reply(request_id, msgspec.Raw(b'""')), result)
        else:
            peer.reply(Reply(request_id, msgspec.Raw(msgspec.json.encode(result))))

    def _refuse(self, peer: Peer, request_id: str | None, error: Exception) -> None:
        is_an_answer = isinstance(error, NotEnrolled | TimedOut | Cancelled)
        self._publisher.counters["requests" if is_an_answer else "refused"] += 1
        if not isinstance(error, FpdError):
            logger.error("A request from %s failed.", peer.actor, exc_info=error)
            error = FpdError("The matcher failed on this request; its log says how.")
        elif isinstance(error, Denied | GalleryError):  # these name no person, and the operator should know
            logger.warning("%s", error)
        peer.reply(Reply(request_id, error=Failure(error.code, str(error))))

    async def _welcome(self) -> None:
        """A heartbeat tells a new subscriber that it is connected."""
        while True:
            await self._transport.subscribed.wait()
            self._transport.subscribed.clear()
            self._transport.publish(self._publisher.heartbeat())
            await asyncio.sleep(WELCOME_PAUSE_S)

    async def _beat(self) -> None:
        while True:
            self._transport.check_in_place()
            self._transport.refresh_keys()
            self._transport.publish(self._publisher.heartbeat())
            self._matcher.readers.beat()
            self._matcher.sessions.beat()
            await asyncio.sleep(HEARTBEAT_S)

    async def _feed_watchdog(self) -> None:
        """By way of the thread that searches for touches, so that both it and this loop must be alive."""
        while True:
            await self._matcher.executors.run(Work.TOUCH, notify, "WATCHDOG=1")
            await asyncio.sleep(HEARTBEAT_S)

    async def _maintain(self) -> None:
        while True:
            await asyncio.sleep(UPKEEP_S)
            try:
                await self._matcher.executors.run(Work.UPKEEP, self._matcher.transfers.sweep)
                await self._matcher.executors.run(Work.UPKEEP, self._matcher.registry.maintain)
            except FpdError as error:
                logger.warning("%s", error)
