"""Numbers, stores and publishes events, and keeps the figures that `fpd status` shows."""

import asyncio
import secrets
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from fpd.events import (
    AnyEvent,
    Expired,
    Heartbeat,
    Identified,
    TouchFailed,
    Withheld,
    is_match,
    page_of,
    without_bystanders,
)
from fpd.gallery.event_rows import FILED_AT, ORIGIN, Columns, Event, origin_of
from fpd.gallery.events import EventLog
from fpd.protocol import VERSION, Page, now
from fpd.registry.site_clock import SiteClock
from fpd.service.matcher.timings import Timings
from fpd.service.transport import Transport


class OpenMatch(NamedTuple):
    """A match that has not expired. Times are by the matcher's clock."""

    sequence: int
    person: str | None
    searched_at: float
    ends_at: float


class Publisher:
    def __init__(self, transport: Transport, log: EventLog, site_clock: SiteClock, valid_s: float) -> None:
        self._site_clock = site_clock
        self._valid_s = valid_s
        self._open_matches: deque[OpenMatch] = deque()
        self._withdrawn_at: dict[str | None, float] = {}  # by person, oldest first; None is everyone
        self._transport = transport
        self.log = log
        self.epoch = secrets.token_hex(8)
        self._started = now()
        self.published = asyncio.Event()  # set by each event of this board
        self.counters: Counter[str] = Counter()
        self.outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by reader
        self.stage_times = Timings()
        self.reader_times = Timings()

    def clock(self) -> float:
        return now() - self._started

    def heartbeat(self) -> Heartbeat:
        clock = self.clock()
        self._forget_expired(clock)
        return Heartbeat(
            version=VERSION,
            epoch=self.epoch,
            clock=clock,
            sequence=self.log.latest,
            withdrawn=self._withdrawn(),
        )

    def publish(self, event: AnyEvent, searched_at: float = 0.0) -> None:
        """`searched_at` is when the search for a match began."""
        event = replace(without_bystanders(event), epoch=self.epoch, clock=self.clock(), time=time.time())
        stored = msgspec.to_builtins(event)
        # A file may be named after its person, and nothing of a deleted person may stay in the log.
        if (file := stored.pop("file", None)) and isinstance(event, TouchFailed):
            stored["reason"] = event.reason.replace(file, "a file")
        if self._site_clock.problem():
            stored[FILED_AT] = self._site_clock.latest_trusted()
        event = replace(event, sequence=self.log.append(stored))
        if isinstance(event, Identified | Expired | TouchFailed):
            self.outcomes[event.reader][Columns.of(stored).outcome] += 1
        if is_match(event):
            ends_at = event.clock + event.valid_s
            self._open_matches.append(OpenMatch(event.sequence, event.person, searched_at, ends_at))
        self._transport.publish(event)
        self.published.set()

    def publish_forwarded(self, board: str, events: Sequence[Event], notes: Mapping[str, object]) -> None:
        """A replica's stored events keep their time. They come replayed and expired, so they open nothing."""
        here = {"board": board, "epoch": self.epoch, "clock": self.clock(), "replayed": True}
        stored = []
        for event in events:
            expired = {"valid_s": 0.0} if "valid_s" in event else {}
            stored.append(event | here | expired | {ORIGIN: origin_of(event)})
        for published in page_of(self.log.append_forwarded(stored, notes)):
            self._transport.publish(published)

    def withdraw(self, person: str | None) -> None:
        """Takes back the matches of this person, or of everyone, that a listener has yet to act on."""
        self._withdrawn_at.pop(person, None)
        self._withdrawn_at[person] = self.clock()

    def withdrawer_of_all(self) -> Callable[[], object]:
        """A function that another thread can call to withdraw everyone's matches."""
        loop = asyncio.get_running_loop()
        return lambda: loop.call_soon_threadsafe(self.withdraw, None)

    def page(self, after: int, covers: Callable[[str], bool]) -> Page:
        """Reads the disk."""
        return Page(
            [
                event if covers(event.reader) else Withheld(sequence=event.sequence, epoch=event.epoch)
                for event in page_of(self.log.since(after))
            ]
        )

    def _withdrawn(self) -> tuple[int, ...]:
        if not self._withdrawn_at:
            return ()
        everyone = self._withdrawn_at.get(None, -1.0)
        return tuple(
            match.sequence
            for match in self._open_matches
            if match.searched_at <= max(everyone, self._withdrawn_at.get(match.person, -1.0))
        )

    def _forget_expired(self, clock: float) -> None:
        while self._open_matches and self._open_matches[0].ends_at < clock:
            self._open_matches.popleft()
        while self._withdrawn_at:
            oldest = next(iter(self._withdrawn_at))
            if self._withdrawn_at[oldest] + self._valid_s >= clock:
                break
            del self._withdrawn_at[oldest]
