"""The client for asyncio: the shared operations through the service, and those that need a reader."""

import copy
import logging
import math
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from fpd import protocol
from fpd.address import Address
from fpd.client import transfers
from fpd.client.connection import Requester
from fpd.client.stream import Stream
from fpd.config import Config, load_config
from fpd.errors import Busy, TimedOut, Unavailable
from fpd.events import AnyEvent, Connected, Heartbeat, Identified, Notice, is_match
from fpd.images import Image, as_bytes, naming_files
from fpd.operations import AsyncOperations, finger_named
from fpd.protocol import Progress, ReaderStatus, Stage
from fpd.reports import Explanation
from fpd.results import DEFAULT_FINGER, Census, Enrolment, Finger, Restoration

T = TypeVar("T")

logger = logging.getLogger("fpd.client")


class AsyncClient(AsyncOperations):
    """Talks to a running service. Tasks may share one, and any call may be cancelled."""

    def __init__(
        self,
        runtime_dir: Path | str | None = None,
        *,
        server: str | None = None,
        key: Path | str | None = None,
        timeout_s: float = 30.0,
        connect_s: float = 5.0,
        config: Config | None = None,
    ) -> None:
        """What is not given comes from the environment or the configuration file."""
        config = config or load_config(runtime_dir=runtime_dir, server=server, key=key)
        self._requester = Requester(Address(config), timeout_s, connect_s)
        self.place = self._requester.address.place  # the runtime directory, or the server

    def close(self) -> None:
        """Closes the connections that are idle. A later call opens new ones."""
        self._requester.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def events(
        self, *, after: int | None = None, late: bool = False, for_s: float = math.inf
    ) -> AsyncGenerator[AnyEvent | Notice, None]:
        """Events as they happen, beginning with `Connected`, through any restart of the service.

        With `after`, the stored events since that number come first, and gaps are filled from the log.
        Unless `late`, a match or unlock that is stale, withdrawn or replayed is replaced by a `Stale` notice.
        """
        return Stream(self._requester, after, late).follow(protocol.now() + for_s)

    async def matches(self, reader: str | None = None) -> AsyncGenerator[Identified, None]:
        """Only the matches that may open a door. It logs a warning if `reader` is unknown."""
        async with aclosing(self.events()) as events:
            async for event in events:
                if isinstance(event, Connected) and reader is not None:
                    await self._warn_if_unknown(reader)
                elif is_match(event) and reader in (None, event.reader):
                    yield event

    async def enrol_live(
        self,
        person: str,
        *,
        finger: Finger | str = DEFAULT_FINGER,
        replace: bool = False,
        reader: str | None = None,
        wait_s: float = 60,
        guided: bool = False,
    ) -> AsyncGenerator[Progress, None]:
        """Each step of an enrolment at a reader; the last has the `result`. Leaving the loop abandons it."""
        begin = protocol.BeginEnrolment(person, finger_named(finger), replace, reader, wait_s, guided)
        progress = await self._ask(begin, Progress)
        yield progress
        while progress.stage != Stage.DONE:
            step = progress.step
            progress = await self._ask(protocol.ContinueEnrolment(progress.lease, step), Progress)
            if progress.step != step:
                yield progress

    async def cancel_enrolment(self, lease: str) -> Enrolment | None:
        """Frees the reader at once. Returns None, or the result if it was too late to cancel."""
        progress = await self._ask(protocol.CancelEnrolment(lease), Progress)
        return progress.result

    async def promote(self, *, force: bool = False) -> protocol.ReplicationStatus | None:
        """Makes this board its site's primary. Without the setting `nats`, it leaves the site."""
        kind: Any = protocol.ReplicationStatus | None
        status: protocol.ReplicationStatus | None = await self._ask(protocol.Promote(force), kind)
        return status

    async def forget_reader(self, reader: str) -> list[ReaderStatus]:
        """Removes a reader that is gone for good from the known ones. Returns those that remain."""
        return await self._ask(protocol.ForgetReader(reader), list[ReaderStatus])

    async def explain(self, image: Image, dpi: float = 500) -> Explanation:
        """An image's verdict, each expert's vote, and a sheet that draws every stage. It takes seconds."""
        with naming_files([image]):
            return await self._ask(protocol.Explain(as_bytes(image), dpi), Explanation)

    async def unlock(self, reader: str) -> None:
        """Opens that reader's door as a match would. Raises `Unavailable` if no output can."""
        await self._unlock(protocol.Unlock, reader)

    def acting_for(self, operator: str) -> Self:
        """A client on the same connections, whose changes the audit log credits to that person."""
        client = copy.copy(self)
        client._requester = self._requester.acting_for(operator)
        return client

    async def _ask(self, request: protocol.Request, result_type: type[T]) -> T:
        return await self._requester.ask(request, result_type)

    async def _unlock(self, kind: type[protocol.Unlock], reader: str) -> None:
        ping = await self._ask(protocol.Ping(), Heartbeat)
        await self._ask(kind(reader, ping.epoch, ping.clock), bool)

    async def _write_backup(self, path: Path) -> Census:
        return await transfers.download_backup(self._requester, path)

    async def _read_backup(self, path: Path, replace: bool) -> Restoration:
        return await transfers.upload_backup(self._requester, path, replace)

    async def _warn_if_unknown(self, reader: str) -> None:
        """It is no error, since a new reader may yet connect."""
        with suppress(Busy, TimedOut, Unavailable):
            status = await self.status()
            known = [each.reader for each in status.readers]
            if reader not in known:
                logger.warning(
                    "No reader named %r is known yet. Known: %s.", reader, ", ".join(known) or "none"
                )
