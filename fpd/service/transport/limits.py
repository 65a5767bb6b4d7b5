"""Decodes a peer's message, and refuses it if the peer lacks the right or is past a limit."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import reduce
from operator import or_

import msgspec

from fpd.errors import Busy, Denied, TooLarge, UnsupportedVersion
from fpd.protocol import (
    MAX_FRAMES,
    MAX_MESSAGE_BYTES,
    UNREADABLE,
    VERSION,
    Id,
    Request,
    Upload,
    Withdrawal,
    detach,
    now,
)
from fpd.results import BadRequest
from fpd.service.reader_protocol import JobResult, ReaderReport
from fpd.service.transport.peer import Peer

MAX_PENDING = 128  # requests being worked on, for each queue
MAX_PENDING_BYTES = 2 * MAX_MESSAGE_BYTES


class _Heading(msgspec.Struct):
    id: Id | None = None
    version: int = VERSION


def _heading(message: memoryview | None) -> _Heading:
    try:
        return msgspec.json.decode(detach(message or b"")[0], type=_Heading)
    except UNREADABLE:
        return _Heading()


class RequestLimiter:
    def __init__(self, request_types: Iterable[type[Request]], requests_per_s: float) -> None:
        self._decoder: msgspec.json.Decoder[Request] = msgspec.json.Decoder(reduce(or_, request_types))
        self._rate = requests_per_s
        self._spent_until: dict[object, float] = {}  # by user and socket, or by key
        self._pending: Counter[str] = Counter()
        self._pending_bytes: Counter[str] = Counter()

    def admit(self, peer: Peer, message: memoryview | None) -> Request:
        if message is None:
            raise TooLarge(f"A request is one frame of JSON, after at most {MAX_FRAMES - 1} short ones.")
        if len(message) > MAX_MESSAGE_BYTES:
            raise TooLarge(f"A request holds at most {MAX_MESSAGE_BYTES >> 20} MiB.")
        message, attachment = detach(message)
        try:
            request = self._decoder.decode(message)
        except UNREADABLE as error:
            _check_version(_heading(message).version)
            raise BadRequest(f"Not a request: {str(error)[:200]}") from error
        _check_version(request.version)
        if attachment is not None:
            request = _with_attachment(request, attachment)
        if not request.id:
            raise BadRequest("A request needs an id.")
        if not peer.rights:
            raise Denied("This key has been revoked.")
        if request.right not in (None, *peer.rights):
            raise Denied(f"{peer.actor} lacks the {request.right} right on this connection.")
        reader = getattr(request, "reader", None)
        if reader and not isinstance(request, ReaderReport) and not peer.covers(reader):
            raise Denied(f"{peer.actor} is limited to the readers {', '.join(peer.readers)}.")
        if not isinstance(request, JobResult):  # the matcher asked for that one
            is_pulse = isinstance(request, ReaderReport) and not request.touch
            self._charge(peer, is_urgent=is_pulse or isinstance(request, Withdrawal))
        return request

    def id_of(self, message: memoryview | None) -> str | None:
        """So that even the refusal of a bad request can be paired with it."""
        return _heading(message).id

    def hold(self, request: Request, size: int) -> Callable[[object], None]:
        """Counts the request as pending until the function that this returns is called."""
        queue = request.queue
        if self._pending[queue] >= MAX_PENDING or self._pending_bytes[queue] + size > MAX_PENDING_BYTES:
            raise Busy("Too many requests are waiting. Try again shortly.")
        self._pending[queue] += 1
        self._pending_bytes[queue] += size

        def release(_: object) -> None:
            self._pending[queue] -= 1
            self._pending_bytes[queue] -= size

        return release

    def _charge(self, peer: Peer, is_urgent: bool) -> None:
        """Each request spends 1 / rate seconds, and a peer may be a second in debt.

        Urgent requests have an account of their own. Readers may share a user, and one's burst of touches
        must not make another seem gone; nor may an import hold up a suspension.
        """
        account = peer.actor, peer.rights, is_urgent
        clock = now()
        spent_until = max(clock, self._spent_until.get(account, clock))
        if spent_until - clock >= 1:
            raise Busy(f"More than {self._rate:g} requests a second. Try again shortly.")
        self._spent_until[account] = spent_until + 1 / self._rate


def _with_attachment(request: Request, attachment: memoryview) -> Request:
    if not isinstance(request, Upload) or request.data:
        raise BadRequest("Not a request: only an upload without `data` may have bytes after its JSON.")
    return msgspec.structs.replace(request, data=bytes(attachment))


def _check_version(version: int) -> None:
    if version != VERSION:
        raise UnsupportedVersion(f"This matcher speaks version {VERSION} of the protocol.")
