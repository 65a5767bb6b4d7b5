"""A listening socket in; for each peer that connects, a ZeroMQ socket of its own behind a conduit out."""

import asyncio
import logging
import resource
import secrets
import socket
import struct
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import zmq
import zmq.asyncio

from fpd.protocol import now
from fpd.service.conduit import WINDOW, Allowance, Conduit, HangUp

MAX_CONNECTIONS = 1000
SPARE_FILES = 100  # that connections leave to the gallery, and to ZeroMQ, which aborts when it finds none
COMPLAINT_PAUSE_S = 10.0
_CREDENTIALS = struct.Struct("iII")  # pid, uid, gid

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Connection:
    socket: zmq.asyncio.Socket
    conduit: Conduit
    uid: int | None  # as the kernel reports it; None over TCP

    def reply(self, frames: Sequence[bytes]) -> bool:
        """False if the peer is gone or has stopped reading. Never waits."""
        if self.socket.closed or not self.conduit.has_room_for_reply():
            return False
        sending = self.socket.send_multipart(frames, zmq.DONTWAIT)
        assert isinstance(sending, asyncio.Future)  # which DONTWAIT has already finished
        if sent := sending.exception() is None:
            self.conduit.note_sent([len(frame) for frame in frames[1:]])
        return sent


class Door:
    """`prepare` makes a ZeroMQ socket for one peer, and `take` gets each message that comes from it."""

    def __init__(
        self,
        listener: socket.socket,
        allowance: Allowance,
        folder: Path,
        prepare: Callable[[], zmq.asyncio.Socket],
        take: Callable[[Connection, list[zmq.Frame]], None],
    ) -> None:
        self._listener, self._allowance, self._folder = listener, allowance, folder
        self._prepare, self._take = prepare, take
        self._quiet_until = 0.0
        self.connections: dict[Connection, asyncio.Task[None]] = {}  # oldest first

    async def run(self) -> None:
        self._listener.setblocking(False)
        async with asyncio.TaskGroup() as tasks:
            while True:
                try:
                    outer, _ = await asyncio.get_running_loop().sock_accept(self._listener)
                    self._admit(outer, tasks)
                except (HangUp, OSError, zmq.ZMQError) as error:
                    self._complain(f"Refused a connection: {error}.")
                    await asyncio.sleep(0.01)
                await asyncio.sleep(0)

    def hang_up(self) -> None:
        for task in self.connections.values():
            task.cancel()

    def _admit(self, outer: socket.socket, tasks: asyncio.TaskGroup) -> None:
        with ExitStack() as stack:
            stack.enter_context(outer)
            self._make_room(outer)
            connection = self._connect(outer, stack)
            self.connections[connection] = task = tasks.create_task(self._serve(connection))
            stack.callback(self.connections.pop, connection)
            opened = stack.pop_all()
        task.add_done_callback(lambda _: opened.close())  # even if it is cancelled before it starts

    def _make_room(self, outer: socket.socket) -> None:
        """Strangers who connect and say nothing give way to the next comer."""
        files_left = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - outer.fileno()
        if len(self.connections) < MAX_CONNECTIONS and files_left > SPARE_FILES:
            return
        silent = (task for each, task in self.connections.items() if not each.conduit.greeted.is_set())
        if not (oldest := next((task for task in silent if not task.cancelling()), None)):
            raise HangUp(f"{len(self.connections)} are open to that socket already")
        oldest.cancel()

    def _connect(self, outer: socket.socket, stack: ExitStack) -> Connection:
        """The inner socket has a name only for this instant, and the daemon's umask closes it to others."""
        server = stack.enter_context(self._prepare())
        server.linger, server.rcvhwm = 0, WINDOW
        inner = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK))
        path = self._folder / secrets.token_hex(5)
        server.bind(f"ipc://{path}")
        try:
            inner.connect(str(path))
        finally:
            path.unlink()
        uid = None
        if outer.family == socket.AF_UNIX:
            credentials = outer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
            _, uid, _ = _CREDENTIALS.unpack(credentials)
        return Connection(server, Conduit(outer, inner, self._allowance), uid)

    async def _serve(self, connection: Connection) -> None:
        receiving = asyncio.create_task(self._receive(connection))
        try:
            await connection.conduit.run()
        except HangUp as reason:
            peer = "a TCP peer" if connection.uid is None else f"uid {connection.uid}"
            self._complain(f"Hung up on {peer}: {reason}.")
        finally:
            receiving.cancel()

    async def _receive(self, connection: Connection) -> None:
        while True:
            self._take(connection, await connection.socket.recv_multipart(copy=False))
            await asyncio.sleep(0)  # a socket that is never empty must not starve the others

    def _complain(self, text: str) -> None:
        """A flood of connections must not become a flood in the log."""
        if now() >= self._quiet_until:
            self._quiet_until = now() + COMPLAINT_PAUSE_S
            logger.warning("%s", text)
