"""Sends a replica's events to JetStream. Its event log is the queue, so those made offline are not lost."""

import asyncio

from fpd.protocol import now
from fpd.results import GalleryError
from fpd.service.replication.member import Member
from fpd.service.replication.messages import Answer, EventBatch
from fpd.service.replication.store import EVENTS_SUBJECT, NATS_FAILURES, Store, is_wanted, wait_for

POSITION = "events sent"
BATCH = 50  # events, which is what a touch at the primary may wait for
RETRY_S = 1.0
GATHER_S = 0.05  # lets a touch's answer reach its door first, and joins its events
LOST_AFTER_S = 3.0


class Forwarder:
    def __init__(self, member: Member) -> None:
        self._member = member
        self._log = member.publisher.log
        self._position = self._log.recall(POSITION, int) or 0
        self._received = 0  # by the primary
        self._stuck_since: float | None = None

    def hear(self, answer: Answer) -> None:
        """Goes back for whatever the primary still lacks when it has read all that JetStream has."""
        is_stuck = answer.has_read_events and self._received == answer.last_event < self._position
        self._received = answer.last_event
        self._stuck_since = (self._stuck_since or now()) if is_stuck else None
        if self._stuck_since and now() - self._stuck_since > LOST_AFTER_S:
            self._position = answer.last_event
            self._stuck_since = None

    async def run(self, store: Store) -> None:
        """No failure here may hold up the changes that the replica follows."""
        published = self._member.publisher.published
        self._stuck_since = None
        while is_wanted():
            published.clear()
            try:
                is_done = not await self._send_some(store)
            except (*NATS_FAILURES, GalleryError):
                await asyncio.sleep(RETRY_S)
                continue
            if is_done and await wait_for(published, RETRY_S):
                await asyncio.sleep(GATHER_S)

    async def _send_some(self, store: Store) -> bool:
        after = self._position
        if after >= self._log.latest:
            return False
        last, events = await self._member.run(self._log.own_events, after, BATCH)
        if last == after:
            return False
        batch = EventBatch(
            self._member.membership().site, self._member.id, self._member.settings.board, after, last, events
        )
        await store.jetstream.publish(EVENTS_SUBJECT, store.key.seal(EVENTS_SUBJECT, batch))
        if self._position == after:
            self._position = last
        await self._member.run(self._log.note, {POSITION: self._position})
        return True
