"""Sends a request and gets its result, over connections that are replaced when they break."""

import asyncio
import copy
import os
import secrets
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple, TypeVar

import msgspec
import zmq
import zmq.asyncio
from zmq.utils.monitor import parse_monitor_message

from fpd.address import Address
from fpd.errors import Busy, Denied, TimedOut, TooLarge, Unavailable, error_for
from fpd.protocol import MAX_MESSAGE_BYTES, Attachment, Reply, Request, detach, encode_request, now

T = TypeVar("T")
PAUSE_S = 0.1  # before a request is sent again
MAX_AT_ONCE = 64  # calls of one queue: half of what the matcher takes from all clients
MAX_IDLE = 16  # connections that are kept to one socket


class Broken(Exception):
    """The matcher closed the connection, or went away."""


class Answer(NamedTuple):
    result: bytes  # JSON
    attachment: memoryview | None


class Connection:
    """A socket to the matcher that notices when the matcher hangs up, which ZeroMQ would hide."""

    def __init__(self, address: Address, channel: str, kind: int) -> None:
        address.check(channel)
        self._address = address
        self.socket = zmq.asyncio.Context.instance().socket(kind)
        self._monitor = self.socket.get_monitor_socket(
            zmq.EVENT_DISCONNECTED | zmq.EVENT_HANDSHAKE_FAILED_AUTH, f"inproc://{secrets.token_hex(8)}"
        )
        if kind == zmq.SUB:
            self.socket.subscribe(b"")
        else:
            self.socket.set(zmq.IMMEDIATE, 1)  # no request may wait in a queue for a matcher yet to come
        address.connect(self.socket, channel)

    async def wait_for(self, wanted: int, deadline: float) -> bool:
        """Whether the socket gets zmq.POLLIN or zmq.POLLOUT in time. Raises `Broken` or `Denied`."""
        poller = zmq.asyncio.Poller()
        poller.register(self.socket, wanted)
        poller.register(self._monitor, zmq.POLLIN)
        ready = dict(await poller.poll(max(0.0, 1000 * (deadline - now()))))
        has_message = wanted == zmq.POLLIN and self.socket in ready  # what came before a break still counts
        if self._monitor in ready and not has_message:
            news = parse_monitor_message(await self._monitor.recv_multipart())
            if news["event"] == zmq.EVENT_DISCONNECTED:
                raise Broken
            raise Denied(f"{self._address.place} does not know this key, or it lacks the right for this.")
        return self.socket in ready

    def close(self) -> None:
        if not self.socket.closed:
            self.socket.disable_monitor()
            self._monitor.close(0)
            self.socket.close(0)


class Requester:
    """Each request has a connection to itself, so tasks can share one requester."""

    def __init__(self, address: Address, timeout_s: float, connect_s: float) -> None:
        self.address = address
        self._timeout_s = timeout_s
        self._connect_s = connect_s
        self._idle: defaultdict[tuple[int, str], list[Connection]] = defaultdict(list)
        self._under_way: Counter[str] = Counter()  # by queue
        self._operator: str | msgspec.UnsetType = msgspec.UNSET

    def acting_for(self, operator: str) -> "Requester":
        """It shares this one's connections and limits."""
        requester = copy.copy(self)
        requester._operator = operator
        return requester

    async def ask(self, request: Request, result_type: type[T], extra_s: float = 0.0) -> T:
        """Sends the request again, under the same id, if the matcher restarts or is busy."""
        result, _ = await self.ask_with_attachment(request, None, extra_s)
        return msgspec.json.decode(result, type=result_type)

    async def ask_with_attachment(
        self, request: Request, attachment: Attachment | None, extra_s: float
    ) -> Answer:
        id = request.id or secrets.token_hex(16)
        message = encode_request(msgspec.structs.replace(request, id=id, operator=self._operator))
        if attachment:
            message = attachment.after(message)
        if len(message) > MAX_MESSAGE_BYTES:
            raise TooLarge(
                f"A request holds at most {MAX_MESSAGE_BYTES >> 20} MiB, "
                "which is about 8 MiB of images or the details of 80,000 people. Split it."
            )
        deadline = now() + self._timeout_s + request.waits_s + extra_s
        async with self._turn(request.queue, deadline):
            return await self._retry(self.address.channel_for(request.right), message, deadline)

    def close(self) -> None:
        for (process_id, _), connections in self._idle.items():
            while connections and process_id == os.getpid():
                connections.pop().close()

    @asynccontextmanager
    async def _turn(self, queue: str, deadline: float) -> AsyncIterator[None]:
        """A counter, since a semaphore would tie the client to one event loop."""
        while self._under_way[queue] >= MAX_AT_ONCE:
            if now() >= deadline:
                raise Busy(f"This client has {MAX_AT_ONCE} other calls under way. Nothing was sent.")
            await asyncio.sleep(PAUSE_S)
        self._under_way[queue] += 1
        try:
            yield
        finally:
            self._under_way[queue] -= 1

    async def _retry(self, channel: str, message: bytes, deadline: float) -> Answer:
        connect_by = min(deadline, now() + self._connect_s)
        while True:
            try:
                return await self._exchange(channel, message, connect_by, deadline)
            except Busy:
                if now() + PAUSE_S >= deadline:
                    raise
            except Broken:
                if now() >= deadline:
                    raise Unavailable(
                        f"{self.address.place} keeps hanging up. Its log may say why. "
                        "Over TCP, check that it is the matcher that made this key."
                    ) from None
            connect_by = deadline  # it was there a moment ago, so it is probably restarting
            await asyncio.sleep(PAUSE_S)

    async def _exchange(self, channel: str, message: bytes, connect_by: float, deadline: float) -> Answer:
        idle = self._idle[os.getpid(), channel]  # a forked child cannot use its parent's
        connection = idle.pop() if idle else Connection(self.address, channel, zmq.DEALER)
        try:
            text, attachment = detach(await self._send_and_receive(connection, message, connect_by, deadline))
            reply = msgspec.json.decode(text, type=Reply)
        except BaseException:
            connection.close()  # so that a late reply is never taken for the next one
            raise
        if len(idle) < MAX_IDLE:
            idle.append(connection)
        else:
            connection.close()
        if reply.error:
            raise error_for(reply.error.code, reply.error.message)
        return Answer(bytes(reply.result), attachment)

    async def _send_and_receive(
        self, connection: Connection, message: bytes, connect_by: float, deadline: float
    ) -> bytes:
        if not await connection.wait_for(zmq.POLLOUT, connect_by):
            raise Unavailable(
                f"No fpd service answers at {self.address.place}. "
                "Start it with `fpd run`, or say where it is with --runtime-dir."
            )
        try:
            await connection.socket.send(message, zmq.DONTWAIT)
        except zmq.Again:
            raise Broken from None
        if not await connection.wait_for(zmq.POLLIN, deadline):
            raise TimedOut("The service did not answer in time. It may still carry out the request.")
        return await connection.socket.recv()
