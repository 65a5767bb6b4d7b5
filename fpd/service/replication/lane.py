"""Reads some of a stream's subjects in order and without a gap, a batch at a time."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from nats.aio.msg import Msg
from nats.js import api

from fpd.service.replication.store import REQUEST_S, StartOver, Store, is_wanted, wait_for

BATCH = 256  # messages on their way at once
IDLE_S = 1.0  # after which the server is asked whether it still has the consumer
QUICK_TRIES = 4  # at making a consumer, before a patient one
QUICK_TRY_S = 1.0
ABANDONED_S = 20.0
ACK_WAIT_S = 600.0  # so that nothing is delivered twice; a lost message is noticed by its number


class Lane:
    """A consumer that lasts for one connection. The position is the caller's to keep."""

    def __init__(self, store: Store, stream: str) -> None:
        self._store = store
        self._stream = stream
        self._name = ""
        self._arrived: list[Msg] = []
        self._has_arrived = asyncio.Event()
        self._taken = 0
        self.pending = 0
        self.drained = asyncio.Event()  # set while everything that the server has is applied

    @classmethod
    async def open(cls, store: Store, stream: str, subjects: str, after: int) -> "Lane":
        """A cluster puts a consumer on any server, even one that it has lost, and then gives no answer."""
        for _ in range(QUICK_TRIES):
            with suppress(TimeoutError):
                return await cls._try_open(store, stream, subjects, after, QUICK_TRY_S)
        return await cls._try_open(store, stream, subjects, after, REQUEST_S)

    @classmethod
    async def _try_open(
        cls, store: Store, stream: str, subjects: str, after: int, timeout_s: float
    ) -> "Lane":
        lane = cls(store, stream)
        inbox = store.client.new_inbox()
        subscription = await store.client.subscribe(inbox, cb=lane._receive)
        config = api.ConsumerConfig(
            deliver_subject=inbox,
            filter_subject=subjects,
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=after + 1,
            ack_policy=api.AckPolicy.ALL,
            ack_wait=ACK_WAIT_S,
            max_ack_pending=BATCH,
            inactive_threshold=ABANDONED_S,
            num_replicas=1,
            mem_storage=True,
        )
        try:
            info = await store.jetstream.add_consumer(stream, config, timeout_s)
        except TimeoutError:
            await subscription.unsubscribe()  # so that a late consumer counts as abandoned
            raise
        lane._name = info.name
        lane.pending = (info.num_pending or 0) + (info.delivered.consumer_seq if info.delivered else 0)
        if not lane.pending:
            lane.drained.set()
        return lane

    async def follow(self, apply: Callable[[list[Msg]], Awaitable[None]]) -> None:
        missed = 0
        while is_wanted():
            if await wait_for(self._has_arrived, IDLE_S):
                missed = 0
                await self._take(apply)
                continue
            info = await self._store.jetstream.consumer_info(self._stream, self._name)
            delivered = info.delivered.consumer_seq if info.delivered else 0
            self.pending = (info.num_pending or 0) + delivered - self._taken
            missed = missed + 1 if self.pending else 0
            if not self.pending:
                self.drained.set()
            elif missed > 2:
                raise StartOver

    async def _take(self, apply: Callable[[list[Msg]], Awaitable[None]]) -> None:
        batch = self._arrived
        self._arrived = []
        self._has_arrived.clear()
        self.drained.clear()
        last = batch[-1].metadata
        self._taken += len(batch)
        if last.sequence.consumer != self._taken:
            raise StartOver
        await apply(batch)
        await batch[-1].ack()
        self.pending = last.num_pending
        if not self.pending and not self._arrived:
            self.drained.set()

    async def _receive(self, message: Msg) -> None:
        if message.reply:  # or it is a notice from the server
            self._arrived.append(message)
            self._has_arrived.set()
