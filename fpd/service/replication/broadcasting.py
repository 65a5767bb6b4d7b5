"""Sends withdrawals from the primary to the replicas on a plain subject too, through every server at once.

When a cluster loses a server, JetStream stops until the others have elected a leader. A plain subject needs
none. It stores nothing, so JetStream still carries every change, and the versions make the repeat harmless.
"""

import asyncio
import dataclasses
import logging
from collections import deque
from contextlib import suppress

from nats.aio.msg import Msg

from fpd.gallery.cipher import NONCE_BYTES
from fpd.gallery.sharing import Urgency, Version
from fpd.protocol import Role, now
from fpd.results import FpdError
from fpd.service.replication.applying import Applier
from fpd.service.replication.copies import change_of
from fpd.service.replication.member import Member
from fpd.service.replication.messages import Broadcast, SiteKey
from fpd.service.replication.store import WITHDRAWALS_SUBJECT, connected, is_wanted, wait_for

LATEST = 200  # withdrawals of the outbox; any more wait for JetStream
CHANGES_A_MESSAGE = 25  # the largest groups then fit in NATS's 1 MiB
REPEAT_S = 1.0  # while JetStream has not taken them, for a replica that has just connected
PING_S = 2.0
RETRY_S = 2.0
REMEMBERED = 64  # messages, since each comes by every pair of connections

logger = logging.getLogger(__name__)


class Broadcaster:
    """Both ends, since a board's role can change. It outlasts the connections that use JetStream."""

    def __init__(self, member: Member) -> None:
        self._member = member
        self._registry = member.registry
        self._key = SiteKey(member.settings.site_key)
        self._outgoing: dict[str, asyncio.Queue[bytes]] = {}  # by server, so that none waits for a silent one
        self._sent: set[tuple[str, Version]] = set()
        self._heard: deque[bytes] = deque(maxlen=REMEMBERED)
        self._has_warned = False
        self.claim: str | None = None  # that JetStream has accepted from this board since it started

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for url in set(self._member.settings.servers):
                tasks.create_task(self._stay_connected(url))
            tasks.create_task(self._keep_sending())

    async def send_new(self) -> None:
        """Call it before anything leaves the outbox."""
        if self.claim is None or self._member.contested:
            return
        self._sent, messages = await self._member.run(self._read_outbox, self._sent)
        for queue in self._outgoing.values():
            for message in messages:
                queue.put_nowait(message)

    async def _keep_sending(self) -> None:
        repeated_at = now()
        with self._member.watching_writes() as changed:
            while is_wanted():
                await wait_for(changed, REPEAT_S)
                changed.clear()
                if now() - repeated_at >= REPEAT_S:
                    repeated_at = now()
                    self._sent = set()
                with suppress(FpdError):
                    await self.send_new()

    def _read_outbox(self, sent: set[tuple[str, Version]]) -> tuple[set[tuple[str, Version]], list[bytes]]:
        with self._registry.gallery.reading() as transaction:
            membership = transaction.sharing.membership()
            if not membership or membership.role is not Role.PRIMARY or membership.claim != self.claim:
                return set(), []
            items = transaction.sharing.unsent(LATEST, up_to=Urgency.EDIT)
            changes = [change_of(transaction, membership, *each) for each in items if each not in sent]
        starts = range(0, len(changes), CHANGES_A_MESSAGE)
        broadcasts = (Broadcast(changes[start : start + CHANGES_A_MESSAGE]) for start in starts)
        return set(items), [self._key.seal(WITHDRAWALS_SUBJECT, each) for each in broadcasts]

    async def _stay_connected(self, url: str) -> None:
        """Whatever fails here also fails in JetStream's connection, which reports it."""
        while is_wanted():
            try:
                await self._use_server(url)
            except* Exception:
                logger.debug("No withdrawals pass through one server.", exc_info=True)
            finally:
                self._outgoing.pop(url, None)
            await asyncio.sleep(RETRY_S)

    async def _use_server(self, url: str) -> None:
        async with connected(dataclasses.replace(self._member.settings, servers=[url])) as store:
            client = store.client
            await client.subscribe(WITHDRAWALS_SUBJECT, cb=self._receive)
            queue = self._outgoing[url] = asyncio.Queue()
            while is_wanted():
                message = await _next_within(queue, PING_S)
                async with asyncio.timeout(PING_S):
                    if message:
                        await client.publish(WITHDRAWALS_SUBJECT, message)
                    if queue.empty():
                        await client.flush()
                if "permissions violation" in str(client.last_error):
                    self._warn_of_refusal()
                    return

    def _warn_of_refusal(self) -> None:
        if not self._has_warned:
            logger.warning(
                "NATS does not let this board use %s, so withdrawals wait whenever JetStream does. "
                "Add it to `subscribe` in this user's `permissions`.",
                WITHDRAWALS_SUBJECT,
            )
        self._has_warned = True

    async def _receive(self, message: Msg) -> None:
        nonce = message.data[:NONCE_BYTES]
        if nonce in self._heard or self._member.membership().role is not Role.REPLICA:
            return
        self._heard.append(nonce)
        if broadcast := self._key.open(WITHDRAWALS_SUBJECT, message.data, Broadcast):
            withdrawn = await self._member.run(
                self._registry.reserve.spend_on, lambda: self._apply(broadcast)
            )
            for person in withdrawn:
                self._member.publisher.withdraw(person)

    def _apply(self, broadcast: Broadcast) -> set[str | None]:
        with self._registry.gallery_index.changing() as indexed:
            sharing = indexed.transaction.sharing
            membership = sharing.membership()
            if not membership or membership.role is not Role.REPLICA:
                return set()
            applier = Applier(indexed, membership)
            for change in broadcast.changes:
                if applier.gives_no_right(change):
                    applier.apply(change)
            if applier.membership != membership:
                sharing.save(applier.membership)
        return applier.withdrawn


async def _next_within(queue: asyncio.Queue[bytes], timeout_s: float) -> bytes | None:
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout_s):
            return await queue.get()
    return None
