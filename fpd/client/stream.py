"""Follows the matcher's events in order, with gaps named and old matches held back."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import closing, suppress

import zmq

from fpd.address import EVENTS
from fpd.client.connection import PAUSE_S, Broken, Connection, Requester
from fpd.errors import Busy, TimedOut, Unavailable
from fpd.events import (
    AnyEvent,
    Connected,
    Disconnected,
    Gap,
    Heartbeat,
    Identified,
    Notice,
    Published,
    Stale,
    UnknownEvent,
    Unlocked,
    decode_published,
    opens_a_door,
)
from fpd.protocol import SILENCE_S, Ping, RawPage, Replay, now


class Stream:
    def __init__(self, requester: Requester, after: int | None, late: bool) -> None:
        self._requester = requester
        self._passes_late_matches = late
        self._replays = after is not None
        self._has_position = after is not None
        self._sequence = after or 0  # every event up to this one is accounted for
        self._epoch: str | None = None  # None while not connected
        # Once the numbers have gone back, a restore may yet bring the events that were seen before.
        self._seen_before = 0
        self._epochs_since: set[str] = set()
        self._last_ping: Heartbeat | None = None

    async def follow(self, deadline: float) -> AsyncGenerator[AnyEvent | Notice, None]:
        """Without end unless `deadline` is finite. A quiet or broken connection is replaced."""
        while True:
            connection = Connection(self._requester.address, EVENTS, zmq.SUB)
            with closing(connection), suppress(Broken, Busy, TimedOut, Unavailable):
                while now() < deadline and await connection.wait_for(
                    zmq.POLLIN, min(deadline, now() + SILENCE_S)
                ):
                    message = decode_published(await connection.socket.recv())
                    async for item in self._receive(message):
                        yield item
            if now() >= deadline:
                return
            if self._epoch:
                self._epoch = None
                yield Disconnected(self._sequence)
            await asyncio.sleep(PAUSE_S)

    async def _receive(self, message: Published) -> AsyncIterator[AnyEvent | Notice]:
        before = message.sequence if isinstance(message, Heartbeat) else message.sequence - 1
        if message.epoch != self._epoch:
            for notice in await self._connect(message.epoch, before):
                yield notice
        while self._replays and self._sequence < before:
            missed = [event for event in await self._page(self._sequence) if event.sequence <= before]
            if not missed:
                break
            for event in missed:
                was_seen = event.sequence <= self._seen_before and event.epoch not in self._epochs_since
                if was_seen:
                    self._sequence = event.sequence
                    continue
                async for item in self._hand_over(event, event.sequence - 1):
                    yield item
        async for item in self._hand_over(message, before):
            yield item

    async def _connect(self, epoch: str, latest: int) -> list[Notice]:
        """Numbers go back only on a new log. Of that, this run's events cannot have been seen."""
        went_back = self._sequence > latest
        if went_back:
            self._seen_before = self._sequence
            self._epochs_since.clear()
        self._epochs_since.add(epoch)
        if went_back and self._replays:
            self._sequence = await self._last_before(epoch)
        elif went_back or not self._has_position:
            self._sequence = latest
        self._has_position = True
        self._epoch = epoch
        connected = Connected(self._sequence, epoch)
        return [connected, Gap(self._sequence, missed=0)] if went_back else [connected]

    async def _last_before(self, epoch: str) -> int:
        last = 0
        while page := await self._page(last):
            for event in page:
                if event.epoch == epoch:
                    return last
                last = event.sequence
        return last

    async def _page(self, after: int) -> list[Published]:
        page = await self._requester.ask(Replay(after=after), RawPage)
        return page.decode()

    async def _hand_over(self, message: Published, before: int) -> AsyncIterator[AnyEvent | Notice]:
        """`before` is the number of the last event that should have come before this message."""
        if before > self._sequence:
            yield Gap(before, missed=before - self._sequence)
        self._sequence = message.sequence
        if isinstance(message, UnknownEvent) and message.is_unreadable:
            yield Gap(message.sequence, missed=1)
        elif opens_a_door(message) and not (self._passes_late_matches or await self._is_fresh(message)):
            yield Stale(message.sequence, message.reader, message.board)
        elif isinstance(message, AnyEvent):
            yield message

    async def _is_fresh(self, match: Identified | Unlocked) -> bool:
        """Only the matcher's clock can tell: ours may jump, and a message can wait in any buffer."""
        ends_at = match.clock + match.valid_s
        earlier = self._last_ping
        if match.replayed or (earlier and earlier.epoch == match.epoch and earlier.clock > ends_at):
            return False
        asked_at = now()
        try:
            ping = self._last_ping = await self._requester.ask(Ping(), Heartbeat)
        except (Busy, TimedOut, Unavailable):
            return False
        waited_s = now() - asked_at
        still_stands = ping.epoch == match.epoch and match.sequence not in ping.withdrawn
        return still_stands and ping.clock + waited_s <= ends_at
