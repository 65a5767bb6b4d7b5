"""What the matcher publishes to listeners, and what the client tells them about the stream itself."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, TypeGuard, get_args

import msgspec
from msgspec import Struct, defstruct
from msgspec.structs import fields, replace

from fpd.open_enum import OpenEnum
from fpd.results import Finger, Identification, Outcome
from fpd.verdict import HenryClass, Reason, Status


class ScannerState(OpenEnum):
    STARTING = "starting"
    READY = "ready"
    ON_REQUEST = "on_request"  # well, but not looking until a client asks
    RESTING = "resting"
    UNAVAILABLE = "unavailable"
    NO_SCANNER = "no_scanner"  # none is configured
    OFFLINE = "offline"  # the classifier itself is gone


class Heartbeat(Struct, frozen=True, kw_only=True, tag_field="event", tag="heartbeat"):
    """`epoch` names this run of the matcher, `clock` counts its seconds, `sequence` is its last event's."""

    version: int
    epoch: str
    clock: float
    sequence: int
    withdrawn: tuple[int, ...] = ()  # matches that have not expired, but whose person has lost the right


class Event(Struct, frozen=True, kw_only=True, tag_field="event"):
    """`time` is the time of day in seconds since 1970, which can jump. Only `clock` tells age."""

    sequence: int = 0
    epoch: str = ""
    clock: float = 0.0
    time: float = 0.0
    replayed: bool = False
    board: str | None = None  # the replica that forwarded it; None for this board's own
    reader: str


class ReaderChanged(Event, frozen=True, kw_only=True, tag="reader"):
    state: ScannerState
    detail: str


class TouchesLost(Event, frozen=True, kw_only=True, tag="lost"):
    """The reader had no room to keep them while the matcher was away."""

    count: int


class AlarmKind(OpenEnum):
    GUESSING = "guessing"  # many unknown fingers in a row, for which the reader is paused
    FORCED = "forced"  # the door was opened while locked
    HELD_OPEN = "held_open"


class Alarm(Event, frozen=True, kw_only=True, tag="alarm"):
    kind: AlarmKind
    detail: str


class DoorState(OpenEnum):
    OPENED = "opened"
    CLOSED = "closed"
    EXIT_BUTTON = "exit_button"


class DoorChanged(Event, frozen=True, kw_only=True, tag="door"):
    state: DoorState


class Unlocked(Event, frozen=True, kw_only=True, tag="unlock"):
    """A request from afar to open this reader's door. It is good until `clock` + `valid_s`."""

    valid_s: float


class TouchEvent(Event, frozen=True, kw_only=True):
    """All events of one touch have the same `touch` and `touched_at`."""

    touch: str
    touched_at: float | None = None  # seconds since 1970
    file: str | None = None


class Classified(TouchEvent, frozen=True, kw_only=True, tag="verdict"):
    status: Status
    label: HenryClass | None
    candidates: tuple[HenryClass, ...]
    probabilities: dict[HenryClass, float]
    reason: Reason | None
    quality: int | None = None
    enrolment: bool = False  # if so, no identification follows


class Expired(TouchEvent, frozen=True, kw_only=True, tag="expired"):
    """A touch that came too late to open a door. `person` and `finger` are set if it was recognised."""

    waited_s: float
    person: str | None = None
    name: str | None = None
    finger: Finger | None = None
    suspended: bool = False
    reason: Reason | None = None  # set if a rule would have denied them


class TouchFailed(TouchEvent, frozen=True, kw_only=True, tag="error"):
    status: str = "error"
    reason: str


if TYPE_CHECKING:

    class _IdentifiedFields(Identification, TouchEvent, frozen=True, kw_only=True): ...

else:  # a struct can have only one base with fields, so those of the other are copied
    _IdentifiedFields = defstruct(
        "_IdentifiedFields",
        [(each.name, each.type, each.default) for each in fields(TouchEvent)],
        bases=(Identification,),
        frozen=True,
        kw_only=True,
        tag_field="event",
    )


class Identified(_IdentifiedFields, frozen=True, kw_only=True, tag="identification"):
    """An `Identification` with the fields of a `TouchEvent`. It is good until `clock` + `valid_s`."""

    valid_s: float


class Withheld(Struct, frozen=True, kw_only=True, tag_field="event", tag="withheld"):
    """Keeps the place of an event from a reader that the listener's key does not cover."""

    sequence: int
    epoch: str


AnyEvent = (
    ReaderChanged
    | Classified
    | Identified
    | Expired
    | TouchFailed
    | TouchesLost
    | Alarm
    | DoorChanged
    | Unlocked
)
# What a search can ask for: an identification's status, or the kind of any other event.
OUTCOMES = (
    *Outcome,
    *(str(kind.__struct_config__.tag) for kind in get_args(AnyEvent) if kind is not Identified),
)


class UnknownEvent(Struct, frozen=True):
    """An event of a kind that a later matcher publishes, or one that is withheld from this listener."""

    event: str
    epoch: str
    sequence: int

    @property
    def is_unreadable(self) -> bool:
        """Its kind is known after all, so something in it is lost."""
        return any(self.event == kind.__struct_config__.tag for kind in get_args(AnyEvent))


Published = AnyEvent | Heartbeat | UnknownEvent
_decoder: msgspec.json.Decoder[AnyEvent | Heartbeat] = msgspec.json.Decoder(AnyEvent | Heartbeat)


def decode_published(frame: bytes | msgspec.Raw) -> Published:
    try:
        return _decoder.decode(frame)
    except msgspec.ValidationError:
        return msgspec.json.decode(frame, type=UnknownEvent)


def without_bystanders(event: AnyEvent) -> AnyEvent:
    """Listeners learn of the person who was recognised, and of nobody else's name or score."""
    if not isinstance(event, Identified):
        return event
    if event.status in (Outcome.MATCH, Outcome.SUSPENDED, Outcome.DENIED):
        return replace(event, ranking=event.ranking[:1])
    return replace(event, ranking=(), score=None)


def page_of(stored: Iterable[Mapping[str, object]]) -> list[AnyEvent]:
    """Events from the log, as a listener may see them."""
    events = msgspec.convert([{**event, "replayed": True} for event in stored], list[AnyEvent])
    return [without_bystanders(event) for event in events]


def time_of(event: AnyEvent) -> float:
    """A touch counts at the time when it was made, however late it came."""
    return getattr(event, "touched_at", None) or event.time


def is_match(event: object) -> TypeGuard[Identified]:
    return isinstance(event, Identified) and event.status == Outcome.MATCH


def opens_a_door(event: object) -> TypeGuard[Identified | Unlocked]:
    return is_match(event) or isinstance(event, Unlocked)


class Notice(Struct, frozen=True, tag_field="event"):
    """Made by the client. Every event up to `sequence` is accounted for."""

    sequence: int


class Connected(Notice, frozen=True, tag="connected"):
    epoch: str


class Disconnected(Notice, frozen=True, tag="disconnected"):
    pass


class Gap(Notice, frozen=True, tag="gap"):
    """Events may have been lost. `missed` is how many numbers were skipped, or 0 if the numbers went back."""

    missed: int


class Stale(Notice, frozen=True, tag="stale"):
    """Stands in for a match or unlock that is too old to act on, or a match that has been withdrawn."""

    reader: str
    board: str | None = None  # set if it happened at a replica
