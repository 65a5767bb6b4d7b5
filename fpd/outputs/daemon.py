"""Hands the service's events to every output, and tells the service how each of them is."""

import asyncio
import logging
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, suppress

from msgspec.structs import replace

from fpd.client.output_client import OutputClient
from fpd.config import Config
from fpd.events import AnyEvent, Connected, Disconnected, Notice, ReaderChanged, Stale
from fpd.outputs.output import Output
from fpd.outputs.sections import misnamed_reader
from fpd.outputs.settings import MqttSection, OsdpSection, RelaySection, Section, WebhookSection
from fpd.outputs.site import Site
from fpd.protocol import HEARTBEAT_S, OutputStatus
from fpd.results import FpdError

TIMEOUT_S = 3.0  # of a request, so that none is carried out long after it was made
MAX_DETAIL_CHARS = 1000

logger = logging.getLogger(__name__)


async def serve(config: Config, sections: Sequence[Section], notify: Callable[[str], None]) -> None:
    """Until SIGTERM, SIGHUP or Ctrl-C. `notify` takes the states of sd_notify(3)."""
    config = replace(config, key=config.output_key or config.key)
    async with OutputClient(config=config, timeout_s=TIMEOUT_S, connect_s=TIMEOUT_S) as client:
        daemon = OutputsDaemon(sections, Site(client))
        running = asyncio.create_task(daemon.run(notify))
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as SIGHUP is under nohup
                asyncio.get_running_loop().add_signal_handler(number, running.cancel)
        with suppress(asyncio.CancelledError):
            await running
        await daemon.report_stop()


class OutputsDaemon:
    def __init__(self, sections: Sequence[Section], site: Site) -> None:
        self._site = site
        self._outputs = {output: section for section in sections for output in _outputs_of(section, site)}
        self._misnamed: dict[Output, str | None] = {}
        self._changed = asyncio.Event()
        site.watchers.append(self._check_readers)
        for output in self._outputs:
            output.on_change = self._changed.set

    async def run(self, notify: Callable[[str], None]) -> None:
        """The outputs wait for no service: a lock is shut, and its exit button works, without one."""
        async with asyncio.TaskGroup() as tasks:
            for output in self._outputs:
                tasks.create_task(output.keep_running())
            tasks.create_task(self._site.run())
            tasks.create_task(self._follow_events())
            tasks.create_task(self._keep_reporting())
            notify("READY=1")
            while True:
                notify("WATCHDOG=1")
                await asyncio.sleep(HEARTBEAT_S)

    async def report_stop(self) -> None:
        """So that the service refuses to unlock at once, and not only when it misses us."""
        stopped = [
            replace(each, works=False, detail="`fpd outputs` was stopped") for each in self._statuses()
        ]
        if self._site.is_connected:
            with suppress(FpdError):
                await self._site.client.report_outputs(stopped)

    async def _follow_events(self) -> None:
        logger.info("Waiting for events from %s.", self._site.client.place)
        while True:
            try:
                async with aclosing(self._site.client.events()) as events:
                    async for event in events:
                        self._receive(event)
            except FpdError as error:
                logger.error("No events can be heard. %s", error)
                self._site.set_connected(False)
                await asyncio.sleep(TIMEOUT_S)

    def _receive(self, event: AnyEvent | Notice) -> None:
        if isinstance(event, Connected):
            logger.info("Connected to the service.")
            self._site.set_connected(True)
        elif isinstance(event, Disconnected):
            logger.warning("The service is away. No finger opens a door until it is back.")
            self._site.set_connected(False)
        elif getattr(event, "board", None):  # a replica has outputs of its own
            return
        elif isinstance(event, Stale):
            logger.warning("Event %d at %s was too late or withdrawn.", event.sequence, event.reader)
        elif isinstance(event, AnyEvent):
            for output, section in self._outputs.items():
                if section.covers(event.reader):
                    output.receive(event)
            if isinstance(event, ReaderChanged):
                self._site.refresh_readers()

    def _check_readers(self) -> None:
        """A misspelt reader stops no other door, and a new one is in order as soon as it has connected."""
        for output, section in self._outputs.items():
            fault = (
                misnamed_reader(section, list(self._site.readers)) if output.name == section.name else None
            )
            if fault and fault != self._misnamed.get(output):
                output.log(logging.ERROR, fault)
            self._misnamed[output] = fault
        self._changed.set()

    def _statuses(self) -> list[OutputStatus]:
        return [
            OutputStatus(
                output=output.name,
                works=output.works and not self._misnamed.get(output),
                detail=_printable(self._misnamed.get(output) or output.detail),
                unlocks=output.unlocks,
            )
            for output in self._outputs
        ]

    async def _keep_reporting(self) -> None:
        """Only while we hear its events, since the service takes a report as a promise to unlock."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT_S):
                    await self._changed.wait()
            self._changed.clear()
            try:
                if self._site.is_connected:
                    await self._site.client.report_outputs(self._statuses())
            except FpdError as error:
                logger.warning("The service takes no report of the outputs. %s", error)


def _printable(detail: str) -> str:
    return detail.encode(errors="replace").decode()[:MAX_DETAIL_CHARS]


def _outputs_of(section: Section, site: Site) -> Iterator[Output]:
    """Each kind is imported only if it is used, since each has a library of its own."""
    match section:
        case RelaySection():
            from fpd.outputs.relay import Relay

            relay = Relay(section, site)
            yield from (relay, relay.wiring) if relay.wiring.lines else (relay,)
        case OsdpSection():
            from fpd.outputs.osdp import Osdp

            panel = Osdp(section, site)
            yield from (panel, panel.wiring) if panel.wiring.lines else (panel,)
        case MqttSection():
            from fpd.outputs.mqtt import Mqtt

            yield Mqtt(section, site)
        case WebhookSection():
            from fpd.outputs.webhook import Webhook

            yield Webhook(section, site)
