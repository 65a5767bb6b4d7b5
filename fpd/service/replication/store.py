"""One connection to NATS, and the two streams that a site has there.

Nothing is retried here. After any failure the caller connects anew, and goes on from what its disk says.
"""

import asyncio
import random
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

import nats.errors
from nats.aio.client import Client
from nats.js import api
from nats.js.errors import APIError, NotFoundError

from fpd.gallery.sharing import PRINTS
from fpd.service.replication.messages import Change, Head, SiteKey
from fpd.service.replication.settings import Settings, shown

GALLERY = "FPD_GALLERY"
EVENTS = "FPD_EVENTS"
HEAD_SUBJECT = "fpd.gallery.rights.primary"  # among the rights, so that a replica reads it in its place
RIGHTS_SUBJECTS = "fpd.gallery.rights.*"
PRINTS_SUBJECTS = "fpd.gallery.prints.*"
EVENTS_SUBJECT = "fpd.events"
REPORTS_SUBJECT = "fpd.reports"
WITHDRAWALS_SUBJECT = "fpd.withdrawals"
CONNECT_S = 2
REQUEST_S = 5.0
CLOSE_S = 0.5
COPIES = 3  # in a cluster
CLAIM_CHARS = 16
EVENTS_KEPT_S = 30 * 86_400.0  # the replicas' own logs have the rest
EVENT_BATCHES_KEPT = 200_000
_NOT_A_CLUSTER = 10074
STREAMS = (
    api.StreamConfig(name=GALLERY, subjects=["fpd.gallery.>"], max_msgs_per_subject=1),
    api.StreamConfig(
        name=EVENTS, subjects=[EVENTS_SUBJECT], max_age=EVENTS_KEPT_S, max_msgs=EVENT_BATCHES_KEPT
    ),
)
NATS_FAILURES = (nats.errors.Error, OSError)  # a timeout is an OSError


class Obstacle(Exception):
    """Keeps a board from publishing or following for now. Its message is for the operator."""


class StartOver(Exception):
    """The site has changed in a way that a new connection will take into account."""


class FoundHead(NamedTuple):
    claim: str  # in the clear, so that a primary knows its own after a change of key
    head: Head | None  # None if the site key does not open it


class Store:
    def __init__(self, client: Client, key: SiteKey) -> None:
        self.client = client
        self.jetstream = client.jetstream(timeout=REQUEST_S)
        self.key = key

    async def create_streams(self) -> None:
        for stream in STREAMS:
            if await self.last_sequence(str(stream.name)) is None:
                try:
                    await self.jetstream.add_stream(stream, num_replicas=COPIES)
                except APIError as error:
                    if error.err_code != _NOT_A_CLUSTER:
                        raise
                    await self.jetstream.add_stream(stream)

    async def last_sequence(self, stream: str = GALLERY) -> int | None:
        """None if the stream does not exist."""
        try:
            return (await self.jetstream.stream_info(stream)).state.last_seq
        except NotFoundError:
            return None

    async def find_head(self) -> FoundHead | None:
        try:
            data = (await self.jetstream.get_last_msg(GALLERY, HEAD_SUBJECT)).data or b""
        except NotFoundError:
            return None
        return FoundHead(data[:CLAIM_CHARS].decode("latin-1"), self.open_head(data))

    def open_head(self, data: bytes) -> Head | None:
        return self.key.open(HEAD_SUBJECT, data[CLAIM_CHARS:], Head)

    async def change_at(self, sequence: int) -> Change | None:
        try:
            message = await self.jetstream.get_msg(GALLERY, sequence)
        except NotFoundError:
            return None
        return self.key.open(message.subject or "", message.data or b"", Change)

    def seal(self, change: Change) -> tuple[str, bytes]:
        lane = PRINTS_SUBJECTS if change.item.startswith(PRINTS) else RIGHTS_SUBJECTS
        subject = lane.replace("*", self.key.token(change.item))
        return subject, self.key.seal(subject, change)

    async def publish_head(self, head: Head, after: int) -> int:
        return await self.publish(
            [(HEAD_SUBJECT, head.claim.encode() + self.key.seal(HEAD_SUBJECT, head))], after
        )

    async def publish(self, messages: Sequence[tuple[str, bytes]], after: int) -> int:
        """Gives the last one's sequence. JetStream refuses them if anyone else has written since `after`."""
        receipts = [
            await self.jetstream.publish_async(
                subject, data, headers={api.Header.EXPECTED_LAST_SEQUENCE.value: str(expected)}
            )
            for expected, (subject, data) in enumerate(messages, after)
        ]
        try:
            for receipt in receipts:
                async with asyncio.timeout(REQUEST_S):
                    await receipt
        finally:
            for receipt in receipts:
                if not receipt.cancel() and not receipt.cancelled():
                    receipt.exception()  # or asyncio would log each
        return after + len(messages)


@asynccontextmanager
async def connected(settings: Settings) -> AsyncIterator[Store]:
    """To any one of the servers. Every failure of NATS in the block becomes an `Obstacle`."""
    complaints: list[Exception] = []

    async def note(error: Exception) -> None:
        complaints[:] = [error]

    causes = []
    for url in random.sample(settings.servers, len(settings.servers)):
        client = Client()
        complaints.clear()
        try:
            try:
                await client.connect(
                    url,
                    error_cb=note,
                    name=f"fpd {settings.role}",
                    allow_reconnect=False,
                    max_reconnect_attempts=1,
                    reconnect_time_wait=0,
                    connect_timeout=CONNECT_S,
                    **settings.options,
                )
            except (*NATS_FAILURES, ValueError) as error:
                causes.append(f"{shown(url)}: {_explained(complaints[0] if complaints else error)}")
                continue
            try:
                yield Store(client, SiteKey(settings.site_key))
            except* NATS_FAILURES as group:
                cause = _explained(complaints[0] if complaints else group.exceptions[0])
                raise Obstacle(f"NATS at {shown(url)} failed: {cause}.") from None
            return
        finally:
            with suppress(Exception):
                async with asyncio.timeout(CLOSE_S):
                    await client.close()
    raise Obstacle(f"Cannot reach NATS at {'; '.join(sorted(causes))}.")


def is_wanted() -> bool:
    """The condition of every loop, since nats-py can swallow the cancellation of the task that calls it."""
    task = asyncio.current_task()
    if task and task.cancelling():
        raise asyncio.CancelledError
    return True


async def wait_for(event: asyncio.Event, timeout_s: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout_s):
            await event.wait()
    return event.is_set()


def _explained(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return _explained(error.exceptions[0])
    if isinstance(error, APIError):
        return (
            error.description or "JetStream does not answer. Is it switched on in the server's configuration?"
        )
    if isinstance(error, TimeoutError):
        return "no answer"
    if isinstance(error, ConnectionRefusedError):
        return "connection refused"
    text = str(error).removeprefix("nats: ").strip("'.") or type(error).__name__
    if "authorization violation" in text.lower():
        return f"{text}. Check `nats_login` against the server's users"
    if "permissions violation" in text:
        return (
            f"{text}. A primary's user must have no `permissions` in the server's configuration. "
            "Remove them there, and run `systemctl reload nats-server`"
        )
    return text
