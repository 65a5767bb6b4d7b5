"""Brings the replicas' events from JetStream into the primary's log, each once."""

import asyncio
import logging

import msgspec
from nats.aio.msg import Msg

from fpd.events import page_of
from fpd.gallery.event_rows import FILED_AT, Event
from fpd.protocol import Count, Id, Moment, Name
from fpd.results import GalleryError
from fpd.service.replication.lane import Lane
from fpd.service.replication.member import Member
from fpd.service.replication.messages import EventBatch
from fpd.service.replication.store import EVENTS, EVENTS_SUBJECT, Store

POSITION = "events read"
RETRY_S = 5.0

logger = logging.getLogger(__name__)


class Collector:
    """For one connection. What it has read is noted in the log, so a power cut takes back both or neither."""

    def __init__(self, member: Member, store: Store) -> None:
        self._member = member
        self._store = store
        self._log = member.publisher.log
        self._lane: Lane | None = None

    @property
    def is_drained(self) -> bool:
        return self._lane is not None and self._lane.drained.is_set()

    def last_event_of(self, replica: str) -> int:
        """The log has all of that replica's events up to this number."""
        return self._log.recall(f"events of {replica}", int) or 0

    async def run(self) -> None:
        position = self._log.recall(POSITION, int) or 0
        if position > (await self._store.last_sequence(EVENTS) or 0):  # the stream was wiped or set back
            position = 0
        self._lane = await Lane.open(self._store, EVENTS, EVENTS_SUBJECT, position)
        await self._lane.follow(self._add_all)

    async def _add_all(self, messages: list[Msg]) -> None:
        """A full disk holds up the events, and no change."""
        site = self._member.membership().site
        for message in messages:
            batch = self._store.key.open(EVENTS_SUBJECT, message.data, EventBatch)
            while batch and batch.site == site and batch.id != self._member.id:
                try:
                    self._add(batch, message.metadata.sequence.stream)
                    break
                except GalleryError as error:
                    logger.warning("The replicas' events wait in NATS. %s", error)
                    await asyncio.sleep(RETRY_S)
            await asyncio.sleep(0)  # for touches

    def _add(self, batch: EventBatch, sequence: int) -> None:
        notes = {POSITION: sequence}
        if batch.after <= self.last_event_of(batch.id) < batch.last:
            notes[f"events of {batch.id}"] = batch.last
        self._member.publisher.publish_forwarded(batch.board, list(filter(is_sound, batch.events)), notes)


class _Place(msgspec.Struct):
    """What the log's searches rely on."""

    epoch: Id
    sequence: Count
    reader: Name
    time: Moment
    touched_at: Moment | None = None
    filed_at: Moment | None = msgspec.field(default=None, name=FILED_AT)


def is_sound(event: Event) -> bool:
    """One event that cannot be read would spoil every page of the log that has it."""
    try:
        msgspec.convert(event, _Place)
        page_of([event])
    except msgspec.ValidationError as error:
        logger.warning("A replica's event is left out, as from a later release: %s", error)
        return False
    return True
