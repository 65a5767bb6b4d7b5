"""What the registry answers and how it fails, in the same types for the daemon, its clients and the CLI."""

import re
import unicodedata
from datetime import date
from enum import StrEnum
from typing import ClassVar

from msgspec import Struct

from fpd.open_enum import OpenEnum
from fpd.verdict import HenryClass, Reason

MAX_PERSON_CHARS = 128
MAX_IMPRESSIONS = 16  # of one finger; as many as an ISO 19794-2 record can number


class FpdError(Exception):
    """A failure whose message is written for the person at the device. `code` names it in the protocol."""

    code: ClassVar[str] = "error"


class BadRequest(FpdError):
    code = "bad_request"


class BadImage(FpdError):
    code = "bad_image"


class UnusablePrint(BadImage):
    """The image was read, but has no print to make a template of."""

    code = "unusable_print"


class BadRecord(FpdError):
    code = "bad_record"


class NotEnrolled(FpdError):
    code = "not_enrolled"


class GalleryError(FpdError):
    """The gallery's file cannot be used: missing, not ours, too new, or closed to this user."""

    code = "gallery"


class GalleryDamaged(GalleryError):
    code = "gallery_damaged"


class GalleryBusy(GalleryError):
    code = "gallery_busy"


class WrongKey(GalleryError):
    code = "wrong_key"


class DiskFull(GalleryError):
    code = "disk_full"


def person_id(text: str) -> str:
    """Any text names a person, exactly as given but for the two ways that Unicode has to write an accent."""
    if not text.strip():
        raise BadRequest("A person's id cannot be empty.")
    if len(text) > MAX_PERSON_CHARS:
        raise BadRequest(f"A person's id has at most {MAX_PERSON_CHARS} characters, not {len(text)}.")
    if re.search("[\ud800-\udfff]", text):
        raise BadRequest("A person's id must be valid UTF-8.")
    return unicodedata.normalize("NFC", text)


class Finger(StrEnum):
    """In the order of ISO 19794-2's finger positions, 1 to 10."""

    RIGHT_THUMB = "right-thumb"
    RIGHT_INDEX = "right-index"
    RIGHT_MIDDLE = "right-middle"
    RIGHT_RING = "right-ring"
    RIGHT_LITTLE = "right-little"
    LEFT_THUMB = "left-thumb"
    LEFT_INDEX = "left-index"
    LEFT_MIDDLE = "left-middle"
    LEFT_RING = "left-ring"
    LEFT_LITTLE = "left-little"

    @classmethod
    def _missing_(cls, value: object) -> "Finger | None":
        """`Right Index` and `RIGHT_INDEX` are the right index too."""
        return cls.__members__.get(re.sub(r"[-\s]+", "_", str(value).strip().upper()))

    @property
    def position(self) -> int:
        return _POSITIONS[self]


_POSITIONS = {finger: position for position, finger in enumerate(Finger, 1)}
DEFAULT_FINGER = Finger.RIGHT_INDEX


class Outcome(OpenEnum):
    MATCH = "match"  # the only one that may open a door
    NO_MATCH = "no_match"
    RETRY = "retry"  # no usable print; `reason` says why
    SUSPENDED = "suspended"  # the print is that of a suspended person
    DENIED = "denied"  # the person is recognised, but a rule refuses them; `reason` says which


class EnrolmentStatus(StrEnum):
    ENROLLED = "enrolled"
    DUPLICATE = "duplicate"
    REJECTED = "rejected"


class Refusal(StrEnum):
    """Why an enrolment is refused, besides the reasons for which a frame is."""

    ALREADY_ENROLLED = "already_enrolled"
    DIFFERENT_FINGERS = "different_fingers"
    DUPLICATE = "duplicate"

    @property
    def advice(self) -> str:
        return {
            Refusal.ALREADY_ENROLLED: "This person's finger is enrolled. Use --replace to enrol it anew.",
            Refusal.DIFFERENT_FINGERS: "The impressions do not match each other. Use one finger for all.",
            Refusal.DUPLICATE: "This print is enrolled as another person or finger.",
        }[self]


def advice_for(reason: str) -> str:
    """What to do about a `Reason` or a `Refusal`."""
    return (Refusal(reason) if reason in list(Refusal) else Reason(reason)).advice


class Candidate(Struct, frozen=True):
    """An enrolled finger, with the score of its best impression."""

    person: str | None  # None only in a stored event, once the person is deleted
    finger: Finger
    score: float


class Identification(Struct, frozen=True, kw_only=True):
    """Whose print it is. It is true only for a match.

    `person`, `name` and `finger` are those of whoever was recognised; `searched` and `total` count templates.
    """

    status: Outcome
    person: str | None = None
    name: str | None = None
    finger: Finger | None = None
    score: float | None = None
    threshold: float | None = None
    partitions: tuple[HenryClass, ...] = ()
    searched: int = 0
    total: int = 0
    ranking: tuple[Candidate, ...] = ()
    reason: Reason | None = None
    quality: int | None = None  # of the print, from 0 to 100

    def __bool__(self) -> bool:
        return self.status == Outcome.MATCH


class Verification(Struct, frozen=True, kw_only=True):
    """Whether it is this person's print. It is true only for a match.

    `person` is the one claimed, whatever the status; `finger` is theirs that matched.
    """

    status: Outcome
    person: str
    finger: Finger | None = None
    score: float | None = None
    threshold: float | None = None
    reason: Reason | None = None

    def __bool__(self) -> bool:
        return self.status == Outcome.MATCH


class Comparison(Struct, frozen=True, kw_only=True):
    """Whether two prints are of one finger. It is true only for a match."""

    status: Outcome
    score: float | None = None
    threshold: float
    reason: Reason | None = None

    def __bool__(self) -> bool:
        return self.status == Outcome.MATCH


class Skipped(Struct, frozen=True):
    """An impression too poor to keep. The first one given is number 0."""

    impression: int
    reason: Reason


class Enrolment(Struct, frozen=True, kw_only=True):
    """It is true only if the finger was enrolled.

    `reason` is the value of a `Reason` or a `Refusal`; `impressions` counts the templates stored.
    """

    status: EnrolmentStatus
    person: str
    finger: Finger
    partitions: tuple[HenryClass, ...] = ()
    duplicates: tuple[Candidate, ...] = ()
    reason: str | None = None
    impressions: int = 0
    skipped: tuple[Skipped, ...] = ()

    def __bool__(self) -> bool:
        return self.status == EnrolmentStatus.ENROLLED


class Deletion(Struct, frozen=True, kw_only=True):
    """`erased` is false while another program's read of the gallery keeps the old pages on disk."""

    person: str
    fingers: tuple[Finger, ...]
    templates: int
    erased: bool = True
    person_removed: bool = True  # false if they stay, with other fingers or with details


class Suspension(Struct, frozen=True, kw_only=True):
    person: str
    suspended: bool


class EnrolledFinger(Struct, frozen=True, kw_only=True):
    finger: Finger
    impressions: int
    partitions: tuple[HenryClass, ...]
    enrolled_at: float  # seconds since 1970


class Person(Struct, frozen=True, kw_only=True):
    """`opaque_id` stands for the person in the audit log."""

    person: str
    opaque_id: str
    suspended: bool
    fingers: tuple[EnrolledFinger, ...]
    name: str | None = None
    card: str | None = None
    groups: tuple[str, ...] = ()
    valid_from: date | None = None
    valid_until: date | None = None  # the last day on which they may enter


class Record(Struct, frozen=True):
    """A standard record of minutiae or of images. `finger`, if set, overrides the position in `data`."""

    data: bytes
    finger: Finger | None = None


class Action(OpenEnum):
    ENROL = "enrol"
    REPLACE = "replace"
    DELETE = "delete"
    SUSPEND = "suspend"
    REINSTATE = "reinstate"
    IMPORT = "import"
    EXPORT = "export"
    BACKUP = "backup"
    RESTORE = "restore"
    CHANGE_KEY = "change_key"
    ADD = "add"
    EDIT = "edit"
    SET_GROUP = "set_group"
    DELETE_GROUP = "delete_group"
    SET_DIRECTION = "set_direction"
    CONFIRM_CLOCK = "confirm_clock"
    UNLOCK = "unlock"
    PROMOTE = "promote"


class AuditEntry(Struct, frozen=True, kw_only=True):
    """`person` is looked up when the log is read, and is None once they are deleted."""

    number: int
    time: float  # seconds since 1970
    actor: str
    action: Action
    opaque_id: str | None = None
    person: str | None = None
    finger: Finger | None = None
    detail: str | None = None  # which fields, group or reader; never a person's own data


class Census(Struct, frozen=True, kw_only=True):
    """A template filed under several classes counts in each of their `partitions`."""

    people: int
    fingers: int
    templates: int
    partitions: dict[HenryClass, int]
    encrypted: bool


class Restoration(Census, frozen=True, kw_only=True):
    """The gallery after a restore, and what else the restore did."""

    suspended: tuple[str, ...] = ()  # active in the backup, but suspended or deleted since
    groups_kept: tuple[str, ...] = ()  # narrowed or deleted since the backup, and left so
    changes_known: bool = True  # false on a gallery that cannot know what was changed since the backup
    events: int = 0  # added to the log
    events_set_aside: str | None = None  # the file that has this board's own earlier events
    keys: tuple[str, ...] = ()  # the TCP keys that are admitted again
    keys_left_out: tuple[str, ...] = ()  # since this matcher has keys of its own that they would lock out
