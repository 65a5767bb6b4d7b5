"""The matcher's sockets: messages in, each with who sent it and what they may do; replies and events out."""

import asyncio
import errno
import logging
import pwd
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache

import msgspec
import zmq
import zmq.asyncio
from zmq.auth.asyncio import AsyncioAuthenticator

from fpd.address import EVENTS, runtime_dir, socket_path, tcp_endpoint
from fpd.config import Config
from fpd.errors import ConfigError
from fpd.keys import KeyRing, KnownKey
from fpd.protocol import MAX_FRAMES, MAX_MESSAGE_BYTES, Right
from fpd.service.runtime import bind_local, claimed

# ZeroMQ hangs up on a frame over its socket's limit. The slack lets a near miss get an error instead.
FRAME_LIMITS: dict[str, int] = {EVENTS: 1 << 10, Right.LISTEN: 64 << 10}
FRAME_LIMIT = MAX_MESSAGE_BYTES + (4 << 20)
MAX_ENVELOPE_BYTES = 255
QUEUED_REQUESTS, QUEUED_REPLIES, QUEUED_EVENTS = 2, 256, 1000  # for each connection

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Peer:
    """`actor` is vouched for by the kernel or by CURVE. `key` is the name of a TCP peer's key."""

    socket: zmq.asyncio.Socket
    envelope: tuple[bytes, ...]
    actor: str
    rights: tuple[Right, ...]
    key: str | None = None

    def send(self, message: object) -> bool:
        """False if the peer is gone or has stopped reading. Never waits."""
        frames = [*self.envelope, msgspec.json.encode(message)]
        return not self.socket.closed and _sent(self.socket.send_multipart(frames, zmq.DONTWAIT))


class Gate:
    """Over ipc each right has a socket, which a group may open. Over TCP the rights belong to keys."""

    def __init__(self, config: Config, context: zmq.asyncio.Context) -> None:
        self._config, self._context = config, context
        self._ring = KeyRing(config.known_keys)
        self._keys: dict[str, KnownKey] = {}  # by public key
        self._remote_stream: zmq.asyncio.Socket | None = None
        self._evict = False
        self.routers: dict[zmq.asyncio.Socket, Right | None] = {}  # None for TCP
        self.streams: list[zmq.asyncio.Socket] = []

    @classmethod
    @contextmanager
    def open(cls, config: Config) -> Iterator["Gate"]:
        folder = runtime_dir(config)
        groups = {right: getattr(config, f"{right}_group") for right in Right}
        with ExitStack() as stack:
            stack.enter_context(claimed(folder, shared=any(groups.values())))
            context = zmq.asyncio.Context()
            stack.callback(context.destroy, linger=0)
            gate = cls(config, context)
            bind_local(gate._stream(), socket_path(folder, EVENTS), groups[Right.LISTEN])
            for right in Right:
                bind_local(gate._router(right), socket_path(folder, right), groups[right])
            if config.tcp:
                stack.callback(gate._listen(config.tcp).stop)
            yield gate

    async def receive(self, router: zmq.asyncio.Socket) -> tuple[Peer, memoryview | None]:
        """The message is None if it has too many frames, or too long an envelope."""
        route, *envelope, body = await _frames(router)
        fits = len(envelope) < MAX_FRAMES and all(len(frame) <= MAX_ENVELOPE_BYTES for frame in envelope)
        address = (route.bytes, *(frame.bytes for frame in envelope if fits))
        message = body.buffer if fits else None
        if right := self.routers[router]:
            uid = int(str(body.get("Peer-Address")).split(":")[-3])  # ends in :uid:gid:pid
            return Peer(router, address, _user(uid), (right,)), message
        if key := self._keys.get(str(body.get("User-Id"))):
            return Peer(router, address, f"key {key.name}", key.rights, key.name), message
        return Peer(router, address, "a revoked key", ()), message

    def publish(self, event: object) -> None:
        """A subscriber that has stalled misses events, and finds the gap in their numbers."""
        frame = msgspec.json.encode(event)
        for stream in self.streams:
            _sent(stream.send(frame, zmq.DONTWAIT))

    def still_admits(self, peer: Peer, right: Right) -> bool:
        return not peer.key or any(k.name == peer.key and right in k.rights for k in self._keys.values())

    async def refresh_keys(self) -> None:
        """Listeners are only checked as they connect, so a revocation makes them all connect again."""
        if not (self._remote_stream and self._config.tcp):
            return
        self._read_keys()
        if self._evict:
            self._evict, endpoint = False, self._remote_stream.get_string(zmq.LAST_ENDPOINT)
            self._remote_stream.unbind(endpoint)
            while not _bound(self._remote_stream, endpoint):
                await asyncio.sleep(0.02)  # ZeroMQ's own thread has yet to close the port

    def callback(self, channel: str, public: bytes) -> bool:
        """Whether to admit a TCP connection; the authenticator calls it by this name."""
        self._read_keys()
        key = self._keys.get(public.decode())
        if key and (channel != EVENTS or Right.LISTEN in key.rights):
            return True
        logger.warning("Refused a connection by %s.", f"key {key.name}" if key else "an unknown key")
        return False

    def _read_keys(self) -> None:
        keys = {}
        for file in self._ring.files():
            try:
                key = self._ring.read(file)
                keys[key.public] = key
            except ConfigError as error:
                logger.warning("%s", error)
        self._evict |= any(Right.LISTEN in k.rights and keys.get(k.public) != k for k in self._keys.values())
        self._keys = keys

    def _listen(self, address: str) -> AsyncioAuthenticator:
        """CURVE alone would admit any key at all, so the authenticator is running before a port opens."""
        pair = self._ring.server()
        authenticator = AsyncioAuthenticator(self._context)
        authenticator.start()
        self._remote_stream = self._stream()
        for channel, socket in (("requests", self._router(None)), (EVENTS, self._remote_stream)):
            authenticator.configure_curve_callback(channel, self)
            socket.curve_server, socket.curve_secretkey = True, pair.secret.encode()
            socket.zap_domain, socket.ipv6, socket.tcp_keepalive = channel.encode(), "[" in address, 1
            try:
                socket.bind(endpoint := tcp_endpoint(address, channel))
            except zmq.ZMQError as error:
                authenticator.stop()
                raise OSError(error.errno, zmq.strerror(error.errno or 0), endpoint) from error
        return authenticator

    def _router(self, right: Right | None) -> zmq.asyncio.Socket:
        socket = self._context.socket(zmq.ROUTER)
        socket.linger, socket.router_mandatory = 0, True
        socket.maxmsgsize = FRAME_LIMITS.get(right or "", FRAME_LIMIT)
        socket.rcvhwm, socket.sndhwm = QUEUED_REQUESTS, QUEUED_REPLIES
        self.routers[socket] = right
        return socket

    def _stream(self) -> zmq.asyncio.Socket:
        socket = self._context.socket(zmq.XPUB)
        socket.linger, socket.xpub_verbose = 0, True
        socket.maxmsgsize, socket.sndhwm = FRAME_LIMITS[EVENTS], QUEUED_EVENTS
        self.streams.append(socket)
        return socket


async def _frames(router: zmq.asyncio.Socket) -> list[zmq.Frame]:
    """The route and the frames of one message. Of too many, one more than the limit is kept."""
    frames = [frame := await router.recv(copy=False)]
    while frame.more:
        frame = await router.recv(copy=False)
        if len(frames) <= MAX_FRAMES + 1:
            frames.append(frame)
        else:
            await asyncio.sleep(0)
    return frames


def _sent(sending: object) -> bool:
    """With DONTWAIT, pyzmq returns a future that is already done."""
    assert isinstance(sending, asyncio.Future)
    return sending.exception() is None


def _bound(socket: zmq.asyncio.Socket, endpoint: str) -> bool:
    try:
        socket.bind(endpoint)
    except zmq.ZMQError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    return True


@lru_cache(maxsize=256)
def _user(uid: int) -> str:
    with suppress(KeyError):
        return f"{pwd.getpwuid(uid).pw_name} (uid {uid})"
    return f"uid {uid}"
