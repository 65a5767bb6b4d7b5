"""Events in; numbered, stored and published events out, and the figures that `fpd status` shows."""

import secrets
import time
from collections import Counter, defaultdict, deque

import msgspec
from msgspec.structs import replace

from fpd.events import AnyEvent, Heartbeat, TouchFailed
from fpd.gallery.events import EventLog
from fpd.protocol import VERSION, Latency, Page, now
from fpd.service.gate import Gate

PAGE_EVENTS = 200
TIMED_TOUCHES = 1000  # latencies are those of the latest


class Publisher:
    def __init__(self, gate: Gate, log: EventLog) -> None:
        self._gate, self.log = gate, log
        self.epoch, self._started = secrets.token_hex(8), now()
        self.counters: Counter[str] = Counter()
        self._timings: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=TIMED_TOUCHES))

    def clock(self) -> float:
        return now() - self._started

    def heartbeat(self) -> Heartbeat:
        return Heartbeat(version=VERSION, epoch=self.epoch, clock=self.clock(), sequence=self.log.latest)

    def publish(self, event: AnyEvent) -> None:
        event = replace(event, epoch=self.epoch, clock=self.clock(), time=time.time())
        stored = msgspec.to_builtins(event)
        # A file may be named after its person, and nothing of a deleted person may stay in the log.
        if (file := stored.pop("file", None)) and isinstance(event, TouchFailed):
            stored["reason"] = event.reason.replace(file, "a file")
        self._gate.publish(replace(event, sequence=self.log.append(stored)))

    def page(self, after: int) -> Page:
        """Reads the disk."""
        stored = [event | {"replayed": True} for event in self.log.since(after, PAGE_EVENTS)]
        return Page(msgspec.convert(stored, list[AnyEvent]))

    def time(self, stage: str, seconds: float) -> None:
        self._timings[stage].append(1000 * seconds)

    def latencies(self) -> dict[str, Latency]:
        ordered = {stage: sorted(times) for stage, times in self._timings.items()}
        return {stage: Latency(ms[len(ms) // 2], ms[len(ms) * 99 // 100]) for stage, ms in ordered.items()}
