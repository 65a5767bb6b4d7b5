"""Whoever sent a message: who they are, what they may do, and the way back to them."""

import asyncio
from dataclasses import dataclass

import msgspec

from fpd.errors import Busy
from fpd.protocol import Attachment, Failure, Reply, Right
from fpd.service.transport.listener import PeerConnection
from fpd.service.transport.metering import SHARED_BYTES

MAX_UNREAD_BYTES = 2 * SHARED_BYTES  # above the largest jobs that a reader can have waiting


@dataclass(frozen=True)
class Peer:
    """`actor` is vouched for by the kernel or by CURVE. `key` is the name of a TCP peer's key."""

    connection: PeerConnection
    envelope: tuple[bytes, ...]
    actor: str
    rights: tuple[Right, ...]
    key: str | None = None
    readers: tuple[str, ...] = ()  # that its key is limited to

    def covers(self, reader: str) -> bool:
        return not self.readers or reader in self.readers

    def send(self, message: object) -> bool:
        """To a reader, whatever others leave unread. False if it is gone or has stopped reading."""
        is_reading = self.connection.meter.unsent_bytes < MAX_UNREAD_BYTES
        return is_reading and self.connection.send([*self.envelope, msgspec.json.encode(message)])

    def reply(self, reply: Reply, attachment: Attachment | None = None) -> None:
        frame = msgspec.json.encode(reply)
        if attachment:
            frame = attachment.after(frame)
        if not self.connection.meter.has_room_for_reply(len(frame)):
            failure = Failure(Busy.code, "Too many replies are waiting to be read. Ask again shortly.")
            frame = msgspec.json.encode(Reply(reply.id, error=failure))
        self.connection.send([*self.envelope, frame])

    def cancel_when_gone(self, task: asyncio.Task[None]) -> None:
        self.connection.questions.add(task)
        task.add_done_callback(self.connection.questions.discard)
