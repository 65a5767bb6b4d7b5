"""The blocking client, which runs an `AsyncClient` on an event loop in a thread of its own."""

import asyncio
import copy
import os
import sys
import threading
from collections.abc import Coroutine
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

from fpd.client.async_client import AsyncClient
from fpd.config import Config
from fpd.operations import Operations, blocking, iterating

T = TypeVar("T")
UNWINDING_S = 5.0  # for an interrupted call to close its connection and remove its drafts

_starting = threading.Lock()


class Client(Operations):
    """Talks to a running service. Threads may share one."""

    def __init__(
        self,
        runtime_dir: Path | str | None = None,
        *,
        server: str | None = None,
        key: Path | str | None = None,
        timeout_s: float = 30.0,
        connect_s: float = 5.0,
        config: Config | None = None,
    ) -> None:
        """What is not given comes from the environment or the configuration file."""
        self._operations = AsyncClient(
            runtime_dir, server=server, key=key, timeout_s=timeout_s, connect_s=connect_s, config=config
        )
        self.place: Path | str = self._operations.place  # the runtime directory, or the server

    events = iterating(AsyncClient.events)
    matches = iterating(AsyncClient.matches)
    enrol_live = iterating(AsyncClient.enrol_live)
    cancel_enrolment = blocking(AsyncClient.cancel_enrolment)
    promote = blocking(AsyncClient.promote)
    forget_reader = blocking(AsyncClient.forget_reader)
    explain = blocking(AsyncClient.explain)
    unlock = blocking(AsyncClient.unlock)

    def acting_for(self, operator: str) -> Self:
        """A client on the same connections, whose changes the audit log credits to that person."""
        client = copy.copy(self)
        client._operations = self._operations.acting_for(operator)
        return client

    def close(self) -> None:
        """Closes the connections that are idle. A later call opens new ones."""
        if not sys.is_finalizing():  # by then the loop's thread has stopped
            self._run(self._operations.__aexit__())

    def _run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        ended = threading.Event()

        async def run() -> T:
            try:
                return await coroutine
            finally:
                ended.set()

        with _starting:
            loop = _background_loop(os.getpid())
        future = asyncio.run_coroutine_threadsafe(run(), loop)
        try:
            return future.result()
        finally:
            if future.cancel():  # by Ctrl-C, or by another signal's handler
                ended.wait(UNWINDING_S)


@cache
def _background_loop(process_id: int) -> asyncio.AbstractEventLoop:
    """One for each process, since a child does not inherit the thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="fpd client", daemon=True).start()
    return loop
