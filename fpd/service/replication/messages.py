"""What boards tell each other, and how the site key seals it."""

import hashlib
import os
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from msgspec import Struct

from fpd.attendance import Direction
from fpd.gallery.cipher import NONCE_BYTES, Cipher
from fpd.gallery.groups import GroupRow
from fpd.gallery.people import PersonRow
from fpd.gallery.sharing import Tallies, Version
from fpd.gallery.templates import Features, Partitions
from fpd.protocol import Id, Name, ReaderStatus
from fpd.results import Finger

T = TypeVar("T")
PADDING_BYTES = 256  # so that a message's size tells neither a name's length nor a touch's outcome
LENGTH_BYTES = 4


class Head(Struct, frozen=True, kw_only=True):
    """Says who the primary is. The fields are those of its `Membership`."""

    site: str
    claim: str
    term: int
    store: str
    primary: str
    start: int  # the sequence from which the stream has this store's messages
    is_complete: bool = False  # every item has been sent since


class PersonCopy(Struct, frozen=True, tag=True):
    row: PersonRow
    fingers: dict[Finger, float]  # when each was enrolled, which tells it from an earlier enrolment


class TemplateCopy(Struct, frozen=True):
    partitions: Partitions
    model: str | None
    enrolled_at: float
    features: Features
    entry_version: str
    entry: bytes  # saves a replica of the same release from deriving it


class PrintsCopy(Struct, frozen=True, tag=True):
    """It brings its owner, since people and prints are read side by side."""

    owner: PersonCopy
    owner_version: Version
    templates: list[TemplateCopy]


class GroupCopy(Struct, frozen=True, tag=True):
    row: GroupRow


class SettingsCopy(Struct, frozen=True, tag=True):
    directions: dict[str, Direction]
    time_zone: str | None


Copy = PersonCopy | PrintsCopy | GroupCopy | SettingsCopy


class Change(Struct, frozen=True):
    """An item's whole state, so that only its latest message matters."""

    site: str
    item: str
    version: Version
    copy: Copy | None  # None once it is deleted


class Broadcast(Struct, frozen=True):
    """Changes that may take a right away, and that JetStream has yet to take."""

    changes: list[Change]


class EventBatch(Struct, frozen=True):
    """A replica's events with the numbers from `after` to `last`, as they lie in its log."""

    site: str
    id: Id
    board: Name
    after: int
    last: int
    events: list[dict[str, Any]]


class Report(Struct, frozen=True, kw_only=True):
    """A replica sends one each second."""

    nonce: bytes  # the answer repeats it, so an old answer proves nothing
    site: str
    id: Id
    board: Name
    store: str
    tallies: Tallies
    pending: int  # messages that JetStream holds for it
    last_event: int
    readers: list[ReaderStatus]
    problem: str | None
    wants_everything: bool
    newest: int  # the highest number of a version that it has
    kept: list[str]  # some of its `Membership.kept`


class Answer(Struct, frozen=True, kw_only=True):
    nonce: bytes
    time: float
    site: str
    store: str
    tallies: Tallies
    has_sent_all: bool
    last_event: int  # of this replica, up to which the primary's log has them all
    has_read_events: bool


class SiteKey:
    """A message opens only under the subject that it was sealed for."""

    def __init__(self, secret: bytes) -> None:
        cipher = Cipher(b"fpd site 1", secret)
        self._aead = ChaCha20Poly1305(cipher.derive(b"seal"))
        self._naming_key = cipher.derive(b"subjects")

    def token(self, name: str) -> str:
        """Stands for the name in a subject."""
        return hashlib.blake2b(name.encode(), key=self._naming_key, digest_size=12).hexdigest()

    def seal(self, subject: str, message: Struct) -> bytes:
        content = msgspec.msgpack.encode(message)
        padded = len(content).to_bytes(LENGTH_BYTES) + content + bytes(-len(content) % PADDING_BYTES)
        nonce = os.urandom(NONCE_BYTES)
        return nonce + self._aead.encrypt(nonce, padded, subject.encode())

    def open(self, subject: str, sealed: bytes, kind: type[T]) -> T | None:
        """None if it has another key, or was altered."""
        with suppress(InvalidTag, ValueError, msgspec.DecodeError):
            padded = self._aead.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], subject.encode())
            length = int.from_bytes(padded[:LENGTH_BYTES])
            return msgspec.msgpack.decode(memoryview(padded)[LENGTH_BYTES : LENGTH_BYTES + length], type=kind)
        return None
