"""Threads for the work that would hold up the matcher's loop, so that no kind waits for another."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from fpd.engine.handlers import Work

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
# Several, so that one slow call holds up no other. Each other kind has one thread, which keeps it in order.
THREADS = {Work.SEARCH: 2, Work.READ: 2, Work.REPORT: 2, Work.UPKEEP: 2, Work.REPLICATION: 4}


class Executors:
    def __init__(self) -> None:
        self._executors = {work: ThreadPoolExecutor(THREADS.get(work, 1), work.name.lower()) for work in Work}

    async def run(self, work: Work, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await asyncio.wrap_future(self._executors[work].submit(function, *arguments))

    def close(self) -> None:
        """Work that has begun is finished, so that the gallery is closed at rest."""
        for executor in self._executors.values():
            executor.shutdown(cancel_futures=True)
