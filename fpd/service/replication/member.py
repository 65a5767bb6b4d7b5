"""What the primary's and the replica's work have in common: the parts of the matcher that they use."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar, TypeVarTuple

from msgspec.structs import replace

from fpd.engine.handlers import Work
from fpd.gallery.sharing import Membership, Tallies
from fpd.registry.registry import Registry
from fpd.service.matcher.executors import Executors
from fpd.service.matcher.publisher import Publisher
from fpd.service.matcher.readers import Readers
from fpd.service.replication.settings import Settings

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

logger = logging.getLogger(__name__)


@dataclass
class Member:
    settings: Settings
    registry: Registry
    executors: Executors
    publisher: Publisher
    readers: Readers
    has_own_time_zone: bool
    problem: str | None = "It has yet to reach NATS."
    contested: str | None = None  # why it must not act as the primary, until it learns better
    is_connected: bool = False
    started: asyncio.Event = field(default_factory=asyncio.Event)  # it has heard the site, or tried to
    _watchers: set[asyncio.Event] = field(default_factory=set)

    @property
    def id(self) -> str:
        """Stands for this board's series of event numbers."""
        return f"{self.publisher.log.identity[:16]} {self.settings.board[:40]}"

    async def run(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await self.executors.run(Work.REPLICATION, function, *arguments)

    @contextmanager
    def watching_writes(self) -> Iterator[asyncio.Event]:
        """Gives an event that each write to the gallery sets."""
        loop = asyncio.get_running_loop()
        changed = asyncio.Event()
        self._watchers.add(changed)
        self.registry.gallery.on_write = lambda: loop.call_soon_threadsafe(self._wake_watchers)
        try:
            yield changed
        finally:
            self._watchers.remove(changed)
            if not self._watchers:
                self.registry.gallery.on_write = None

    def state(self) -> tuple[Membership, Tallies]:
        """Quick enough for the event loop, since readers wait for nobody."""
        with self.registry.gallery.reading() as transaction:
            membership = transaction.sharing.membership()
            assert membership
            return membership, transaction.sharing.tallies()

    def membership(self) -> Membership:
        return self.state()[0]

    def update(self, **changes: object) -> None:
        with self.registry.gallery.writing() as transaction:
            membership = transaction.sharing.membership()
            assert membership
            transaction.sharing.save(replace(membership, **changes))

    def note_problem(self, problem: str | None) -> None:
        """Each is logged once."""
        if problem and (problem != self.problem or not self.started.is_set()):
            logger.warning("%s", problem)
        elif self.problem and not problem:
            logger.info("In touch with the site, as its %s.", self.membership().role)
        self.problem = problem
        if problem is None:
            self.contested = None

    def _wake_watchers(self) -> None:
        for changed in self._watchers:
            changed.set()
