"""Passes one connection's bytes on to ZeroMQ, but never lets more than a bounded amount lie unread.

ZeroMQ keeps all the frames of a message until the last has come, and has no limit on their number. So a
peer never reaches it directly. Only the frames' lengths are read here (ZMTP 3, RFC 23), which CURVE leaves
in the clear; the handshake, the keys and the contents stay ZeroMQ's business.
"""

import asyncio
import socket
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

WINDOW = 64  # units that a connection may have sent and the matcher not yet read
SHARED_BYTES = 32 << 20  # of a socket's large frames on their way in, and again of its unread replies
OWN_REPLY_BYTES = 64 << 10  # that a connection may have unread whatever the others do
SHORT_REPLY_BYTES = 1 << 10  # these always fit, as far as ZeroMQ's queue goes
HANDSHAKE_BYTES = 8 << 10
CHUNK_BYTES = 64 << 10
MAX_CHUNK_BYTES = 256 << 10  # about what a socket holds
FRAMES_A_TURN = 256  # more than all readers publish in a turn of the loop, or a prompt listener would lag
SILENCE_S = 10.0  # allowed for a handshake, and for each chunk of a large frame
UNFINISHED_S = 2.0  # after which frames that ZeroMQ still holds are taken for a message without end
SHORT_WAITS = 20  # into which that time is cut

GREETING_BYTES = 64
LONG_FLAG = 2
CURVE_BYTES = 33  # added to each frame
MAX_PONG_BYTES = 21


class HangUp(Exception):
    """The peer is past a limit."""


@dataclass(eq=False)
class BufferBudget:
    """What all the connections to one socket share."""

    frame_bytes: int
    unit_bytes: int  # a frame counts as one unit, and one more for each of these
    encrypted: bool
    serving: asyncio.Event  # until it is set, peers get no further than the handshake
    arriving_bytes: int = 0
    unsent_bytes: int = 0
    _freed: asyncio.Event = field(default_factory=asyncio.Event)

    def units(self, size: int) -> int:
        return 1 + size // self.unit_bytes

    @asynccontextmanager
    async def room_for(self, size: int) -> AsyncIterator[None]:
        while self.arriving_bytes + size > SHARED_BYTES:
            self._freed.clear()
            await self._freed.wait()
        self.arriving_bytes += size
        try:
            yield
        finally:
            self.arriving_bytes -= size
            self._freed.set()


class MeteredConnection:
    """`outer` leads to the peer, and `inner` to a ZeroMQ socket that serves it alone."""

    def __init__(self, outer: socket.socket, inner: socket.socket, budget: BufferBudget) -> None:
        self._outer = outer
        self._inner = inner
        self._budget = budget
        self._loop = asyncio.get_running_loop()
        self._padding = CURVE_BYTES if budget.encrypted else 0
        self._held = 0  # units
        self._turn_bytes = 0
        self._released = asyncio.Event()
        self._unsent: deque[int] = deque()  # lengths of the replies' frames
        self.unsent_bytes = 0
        self.is_open = True  # until the peer can take no more
        self.greeted = asyncio.Event()  # ZeroMQ has accepted the handshake

    async def run(self) -> None:
        """Returns when either side hangs up. Raises `HangUp` if this one does."""
        inwards = asyncio.create_task(self._carry_in())
        outwards = asyncio.create_task(self._carry_out())
        try:
            done, _ = await asyncio.wait((inwards, outwards), return_when=asyncio.FIRST_COMPLETED)
            with suppress(EOFError, OSError):  # time-outs too
                done.pop().result()
            with suppress(OSError):  # ZeroMQ reads what was sent before the end, and then closes its side
                self._inner.shutdown(socket.SHUT_WR)
            await asyncio.wait([outwards], timeout=UNFINISHED_S)
        finally:
            inwards.cancel()
            outwards.cancel()
            self.is_open = False
            self._count_unsent(-self.unsent_bytes)
            await asyncio.gather(inwards, outwards, return_exceptions=True)

    def note_read(self, sizes: Sequence[int]) -> None:
        """The matcher has taken frames of these lengths from ZeroMQ."""
        self._held = max(0, self._held - sum(map(self._budget.units, sizes)))
        self._released.set()

    def has_room_for_reply(self, size: int) -> bool:
        is_modest = size <= SHORT_REPLY_BYTES or self.unsent_bytes < OWN_REPLY_BYTES
        return is_modest or self._budget.unsent_bytes < SHARED_BYTES

    def note_sent(self, sizes: Sequence[int]) -> None:
        self._unsent.extend(sizes)
        self._count_unsent(sum(sizes))

    def _count_unsent(self, size: int) -> None:
        self.unsent_bytes += size
        self._budget.unsent_bytes += size

    async def _carry_in(self) -> None:
        async with asyncio.timeout(SILENCE_S):
            greeting = await self._pass_greeting(self._outer, self._inner)
            has_signature = greeting[0] == 0xFF and greeting[9] & 1
            major_version = greeting[10]
            if not has_signature or major_version < 3:
                raise HangUp("it does not speak ZMTP 3, as ZeroMQ 4 does")
            commands = 2 if self._budget.encrypted else 1  # HELLO and INITIATE, or else READY
            for _ in range(commands):
                header, size = await self._header(self._outer)
                if size > HANDSHAKE_BYTES:
                    raise HangUp("its handshake is too long")
                await self._write(self._inner, header + await self._read(self._outer, size))
            await self.greeted.wait()
        await self._budget.serving.wait()
        while True:
            await self._pass_frame_in()

    async def _pass_frame_in(self) -> None:
        header, size = await self._header(self._outer)
        if size - self._padding > self._budget.frame_bytes:
            raise HangUp(f"it began a frame of {size:,} bytes")
        units = self._budget.units(max(0, size - self._padding))
        if units <= WINDOW // 2:
            await self._await_reading(lambda: self._held + units <= WINDOW)
            self._held += units
            await self._write(self._inner, header + await self._read(self._outer, size))
            return
        async with self._budget.room_for(size):
            self._held += units
            await self._pass_on(self._outer, self._inner, header, size, SILENCE_S)
            await self._await_reading(lambda: self._held <= WINDOW // 2)  # only a last frame may be large

    async def _await_reading(self, is_enough: Callable[[], bool]) -> None:
        """In short waits, so that a pause of the whole process is not held against the peer."""
        waits_left = SHORT_WAITS
        while not is_enough():
            if not waits_left:
                raise HangUp("its message has too many frames")
            self._released.clear()
            try:
                async with asyncio.timeout(UNFINISHED_S / SHORT_WAITS):
                    await self._released.wait()
            except TimeoutError:
                waits_left -= 1

    async def _carry_out(self) -> None:
        await self._pass_greeting(self._inner, self._outer)
        while not self.greeted.is_set():
            header, size = await self._header(self._inner)
            command = await self._read(self._inner, size)
            await self._write(self._outer, header + command)
            if command.startswith(b"\x05READY"):
                self.greeted.set()
        while True:
            header, size = await self._header(self._inner)
            await self._pass_on(self._inner, self._outer, header, size, None)
            if self._unsent and self._unsent[0] == size - self._padding:
                self._count_unsent(-self._unsent.popleft())
            elif size - self._padding <= MAX_PONG_BYTES:
                self.note_read([0])  # ZeroMQ has answered one of its own heartbeats, which we never see

    async def _pass_greeting(self, source: socket.socket, sink: socket.socket) -> bytes:
        """Piece by piece, since each side holds back the rest until it has seen the other's start."""
        greeting = b""
        while len(greeting) < GREETING_BYTES:
            piece = await self._read_some(source, GREETING_BYTES - len(greeting))
            greeting += piece
            await self._write(sink, piece)
        return greeting

    async def _pass_on(
        self, source: socket.socket, sink: socket.socket, header: bytes, size: int, chunk_s: float | None
    ) -> None:
        left = size
        while left or header:
            async with asyncio.timeout(chunk_s):
                chunk = await self._read(source, min(CHUNK_BYTES, left), min(MAX_CHUNK_BYTES, left))
            await self._write(sink, header + chunk)
            header = b""
            left -= len(chunk)
            self._turn_bytes += max(len(chunk), CHUNK_BYTES // FRAMES_A_TURN)
            if self._turn_bytes >= CHUNK_BYTES:  # a socket that is always ready must not starve the others
                self._turn_bytes = 0
                await asyncio.sleep(0)

    async def _write(self, sink: socket.socket, data: bytes) -> None:
        """A peer that has gone needs no replies, but the requests that it left behind still count."""
        try:
            await self._loop.sock_sendall(sink, data)
        except OSError:
            self.is_open = False
            if sink is self._inner:
                raise

    async def _header(self, source: socket.socket) -> tuple[bytes, int]:
        header = await self._read(source, 2)
        if header[0] & LONG_FLAG:
            header += await self._read(source, 7)
        return header, int.from_bytes(header[1:])

    async def _read(self, source: socket.socket, size: int, most: int = 0) -> bytes:
        """It takes more than `size`, up to `most`, if that has come already."""
        most = max(size, most)
        first = await self._read_some(source, most) if size else b""
        if len(first) >= size:
            return first
        data = bytearray(first)
        while len(data) < size:
            data += await self._read_some(source, most - len(data))
        return bytes(data)

    async def _read_some(self, source: socket.socket, most: int) -> bytes:
        if not (piece := await self._loop.sock_recv(source, most)):
            raise EOFError
        return piece
