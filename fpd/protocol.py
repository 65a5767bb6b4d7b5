"""What clients ask of the matcher and what it answers: one struct a message, one JSON frame on the wire."""

import time
from collections.abc import Callable, Sequence
from datetime import date
from enum import StrEnum
from numbers import Integral, Real
from typing import Annotated, ClassVar

from msgspec import UNSET, DecodeError, Meta, Raw, Struct, UnsetType, json

from fpd.access import MAX_CHANGES, MAX_HOURS, PersonChange
from fpd.attendance import LONGEST_SHIFT_H, Direction
from fpd.events import AlarmKind, AnyEvent, DoorState, Published, ScannerState, Withheld, decode_published
from fpd.open_enum import OpenEnum
from fpd.results import DEFAULT_FINGER, MAX_IMPRESSIONS, BadRequest, Census, Enrolment, Finger, Record

VERSION = 1
MAX_MESSAGE_BYTES = 12 << 20  # images of 8 MiB in base64, and the fields around them
MAX_FRAMES = 3  # the JSON, and before it the two frames that a REQ socket can add
MAX_WAIT_S = 300.0
HEARTBEAT_S = 1.0
SILENCE_S = 5.0  # a peer not heard from for this long is gone, and so is its lease
CHUNK_BYTES = 1 << 20  # of a gallery on its way to or from a client
MAX_BEFORE_ATTACHMENT = 4096  # bytes of JSON
MAX_PAGE = 1000  # people or events in one reply
MAX_READERS = 64
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}\Z"  # of readers and keys
UNREADABLE = (DecodeError, UnicodeDecodeError, RecursionError)  # all that decoding a message can raise

Name = Annotated[str, Meta(pattern=NAME_PATTERN)]
Id = Annotated[str, Meta(max_length=64)]
Count = Annotated[int, Meta(ge=0, le=1 << 53)]  # as far as JavaScript counts
Seconds = Annotated[float, Meta(gt=0, le=MAX_WAIT_S)]
Moment = Annotated[float, Meta(ge=-1e11, le=1e11)]  # seconds since 1970
PageSize = Annotated[int, Meta(ge=1, le=MAX_PAGE)]


def now() -> float:
    """Seconds on a clock that is never set, and that runs on while the board sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Right(StrEnum):
    LISTEN = "listen"
    QUERY = "query"
    READER = "reader"
    OUTPUT = "output"
    ADMIN = "admin"


class Request(Struct, frozen=True, kw_only=True, tag_field="type", forbid_unknown_fields=True):
    right: ClassVar[Right | None] = Right.ADMIN  # None: any right will do
    is_change: ClassVar[bool] = False  # to the gallery, which only a site's primary takes
    id: Id = ""
    version: int = VERSION
    operator: Annotated[str, Meta(max_length=128)] | UnsetType = UNSET  # for whom the sender acts

    @property
    def queue(self) -> str:
        """Requests of one queue share its limits, so that a flood of one kind holds up no other."""
        return self.right or "any"

    @property
    def waits_s(self) -> float:
        """How much longer than usual its answer may take, as when it waits for a finger."""
        return 0.0


class Ping(Request, frozen=True, tag="ping"):
    right = None


class GetStatus(Request, frozen=True, tag="status"):
    right = None


class Replay(Request, frozen=True, tag="replay"):
    right = Right.LISTEN
    after: Count = 0


class FindEvents(Request, frozen=True, kw_only=True, tag="find_events"):
    """By the time when they happened, from `since` to just before `until`."""

    right = Right.LISTEN
    person: str | None = None
    reader: Name | None = None
    outcomes: Annotated[tuple[Id, ...], Meta(max_length=64)] = ()
    since: Moment | None = None
    until: Moment | None = None
    newest_first: bool = False
    after: Id | None = None  # the `next` of the page before
    limit: PageSize = MAX_PAGE


class GetActivity(Request, frozen=True, tag="activity"):
    right = Right.LISTEN
    since: Moment
    until: Moment | None = None


class Question(Request, frozen=True):
    """Changes nothing, so it is dropped when its client has gone."""

    right = Right.QUERY


class PrintRequest(Question, frozen=True, kw_only=True):
    """About `image`, as if it were at `reader`; or without an image about the next touch there."""

    image: bytes | None = None
    dpi: float = 500.0
    reader: Name | None = None
    wait_s: Seconds = 30.0

    @property
    def waits_s(self) -> float:
        return self.wait_s if self.image is None else 0.0


class Classify(PrintRequest, frozen=True, tag="classify"):
    pass


class Identify(PrintRequest, frozen=True, tag="identify"):
    exhaustive: bool = False


class Verify(PrintRequest, frozen=True, tag="verify"):
    person: str


class Extract(Question, frozen=True, tag="extract"):
    image: bytes
    dpi: float = 500.0


class Explain(Question, frozen=True, tag="explain"):
    image: bytes
    dpi: float = 500.0


class Compare(Question, frozen=True, tag="compare"):
    images: tuple[bytes, bytes]
    dpi: float = 500.0


class Enrol(Request, frozen=True, tag="enrol"):
    is_change = True
    person: str
    images: Annotated[list[bytes], Meta(min_length=1, max_length=MAX_IMPRESSIONS)]
    finger: Finger = DEFAULT_FINGER
    dpi: float = 500.0
    replace: bool = False


class BeginEnrolment(Request, frozen=True, tag="begin_enrolment"):
    is_change = True
    person: str
    finger: Finger = DEFAULT_FINGER
    replace: bool = False
    reader: Name | None = None
    wait_s: Seconds = 60.0  # for each good impression
    guided: bool = False  # the client shows each `hint`, so a small sensor may ask for more touches


class ContinueEnrolment(Request, frozen=True, tag="continue_enrolment"):
    lease: Id
    step: Count = 0  # of the last `Progress` seen


class CancelEnrolment(Request, frozen=True, tag="cancel_enrolment"):
    lease: Id


class Withdrawal(Request, frozen=True):
    """Takes a right away, and so waits behind nothing else."""

    is_change = True
    person: str

    @property
    def queue(self) -> str:
        return "withdrawal"


class Delete(Withdrawal, frozen=True, tag="delete"):
    finger: Finger | None = None


class Suspend(Withdrawal, frozen=True, tag="suspend"):
    pass


class Reinstate(Request, frozen=True, tag="reinstate"):
    is_change = True
    person: str


class GetPerson(Request, frozen=True, tag="person"):
    person: str


class ListPeople(Request, frozen=True, tag="people"):
    after: Id | None = None


class FindPeople(Request, frozen=True, tag="find_people"):
    search: Annotated[str, Meta(max_length=256)] = ""
    group: str | None = None
    offset: Count = 0
    limit: PageSize = 50


class RuleChange(Request, frozen=True):
    """May take a right away, and so waits behind no import."""

    is_change = True

    @property
    def queue(self) -> str:
        return "rules"


class EditPerson(RuleChange, frozen=True, tag="edit"):
    change: PersonChange
    exists: bool | None = None  # whether the person must be known already, or must be new


class EditPeople(Request, frozen=True, tag="edit_people"):
    is_change = True
    changes: Annotated[list[PersonChange], Meta(max_length=MAX_CHANGES)]
    dry_run: bool = False

    @property
    def waits_s(self) -> float:
        return len(self.changes) / 200  # several times what a small board needs


class ListGroups(Request, frozen=True, tag="groups"):
    pass


class SetGroup(RuleChange, frozen=True, tag="set_group"):
    """What is None stays as it is."""

    name: str
    readers: Annotated[tuple[Name, ...], Meta(max_length=MAX_READERS)] | None = None
    hours: Annotated[tuple[str, ...], Meta(max_length=MAX_HOURS)] | None = None


class DeleteGroup(RuleChange, frozen=True, tag="delete_group"):
    name: str


class ListDirections(Request, frozen=True, tag="directions"):
    pass


class SetDirection(Request, frozen=True, tag="set_direction"):
    is_change = True
    reader: Name
    direction: Direction


class GetAttendance(Request, frozen=True, tag="attendance"):
    first: date
    last: date
    person: str | None = None
    longest_shift_h: Annotated[float, Meta(ge=1, le=72)] = LONGEST_SHIFT_H
    after: Id | None = None  # the `next` of the page before


class ConfirmClock(Request, frozen=True, tag="confirm_clock"):
    pass


class ListAudit(Request, frozen=True, tag="audit"):
    after: Count = 0


class LatestAudit(Request, frozen=True, tag="latest_audit"):
    before: Count | None = None
    limit: PageSize = 50


class Import(Request, frozen=True, tag="import"):
    is_change = True
    person: str
    records: Annotated[list[Record], Meta(min_length=1, max_length=len(Finger) * MAX_IMPRESSIONS)]
    replace: bool = False


class Export(Request, frozen=True, tag="export"):
    person: str


class ExportPeople(Request, frozen=True, tag="export_people"):
    people: Annotated[list[str], Meta(min_length=1, max_length=MAX_PAGE)]


class ForgetReader(Request, frozen=True, tag="forget_reader"):
    reader: Name


class Promote(Request, frozen=True, tag="promote"):
    force: bool = False

    @property
    def waits_s(self) -> float:
        return MAX_WAIT_S  # a replica first catches up


class Unlock(Request, frozen=True, tag="unlock"):
    """With the `epoch` and `clock` of a ping, it grows old from then on, wherever it waits."""

    reader: Name
    epoch: Id | None = None
    clock: float = 0.0

    @property
    def queue(self) -> str:
        return "unlock"


class OutputStatus(Struct, frozen=True, kw_only=True):
    """`unlocks` names the readers whose doors it opens."""

    output: Id
    works: bool
    detail: Annotated[str, Meta(max_length=1024)] = ""
    unlocks: Annotated[tuple[Name, ...], Meta(max_length=MAX_READERS)] = ()


class OutputRequest(Request, frozen=True):
    right = Right.OUTPUT


class ReportOutputs(OutputRequest, frozen=True, tag="report_outputs"):
    outputs: Annotated[tuple[OutputStatus, ...], Meta(max_length=4 * MAX_READERS)]


class ReportDoor(OutputRequest, frozen=True, tag="report_door"):
    reader: Name
    state: DoorState


class RaiseAlarm(OutputRequest, frozen=True, tag="raise_alarm"):
    reader: Name
    kind: AlarmKind
    detail: Annotated[str, Meta(max_length=1024)] = ""


class PassUnlock(Unlock, frozen=True, tag="pass_unlock"):
    """An unlock that reached an output, as over MQTT."""

    right = Right.OUTPUT


class ShowSignal(OutputRequest, frozen=True, tag="show_signal"):
    reader: Name
    signal: Id
    for_s: Seconds = 2.0


class GetCard(OutputRequest, frozen=True, tag="card"):
    person: str


class Backup(Request, frozen=True, tag="backup"):
    transfer: Id
    in_parts: bool = False  # as fpd.dump has them, and not as a file


class Download(Request, frozen=True, tag="download"):
    transfer: Id
    offset: Count
    attached: bool = False  # the chunk is to follow the reply's JSON, and not lie in it as Base64


class Upload(Request, frozen=True, tag="upload"):
    is_change = True
    transfer: Id
    offset: Count
    data: bytes = b""  # unless it is attached


class Discard(Request, frozen=True, tag="discard"):
    transfer: Id


class Restore(Request, frozen=True, tag="restore"):
    is_change = True
    transfer: Id
    replace: bool = False


def _plain_number(value: object) -> float:
    """For a dpi that numpy has computed."""
    if not isinstance(value, Real):
        raise TypeError(f"it cannot hold a {type(value).__name__}")
    return int(value) if isinstance(value, Integral) else float(value)


def encode_request(request: Request, encode: Callable[..., bytes] = json.encode) -> bytes:
    try:
        return encode(request, enc_hook=_plain_number)
    except UnicodeEncodeError:
        raise BadRequest("Names must be valid UTF-8.") from None
    except TypeError as error:
        raise BadRequest(f"Not a request: {error}") from None


class Attachment(Struct, frozen=True):
    """Bytes that follow a message's JSON in its frame, after a zero byte. JSON itself never has one."""

    data: bytes | memoryview

    def after(self, message: bytes) -> bytes:
        return b"\0".join((message, self.data))


def detach(frame: bytes | memoryview) -> tuple[memoryview, memoryview | None]:
    """A message's JSON, and its attachment if it has one."""
    view = memoryview(frame)
    end = bytes(view[:MAX_BEFORE_ATTACHMENT]).find(0)
    return (view, None) if end < 0 else (view[:end], view[end + 1 :])


class Failure(Struct, frozen=True):
    code: str
    message: str


class Reply(Struct, frozen=True, omit_defaults=True):
    """Has a `result` or an `error`. `id` is None if the request's could not be read."""

    id: str | None
    result: Raw = Raw()
    error: Failure | None = None


class Page(Struct, frozen=True):
    events: Sequence[AnyEvent | Withheld]
    next: str | None = None  # of a search that has more


class RawPage(Struct, frozen=True):
    """A `Page` as a client reads it, since it may hold events of kinds that the client does not know."""

    events: list[Raw]
    next: str | None = None

    def decode(self) -> list[Published]:
        return [decode_published(event) for event in self.events]


class Stage(OpenEnum):
    STARTING = "starting"  # the reader has yet to confirm the lease
    PLACE = "place"
    LIFT = "lift"
    CHECKING = "checking"  # the next `continue_enrolment` commits
    DONE = "done"


class Progress(Struct, frozen=True, kw_only=True):
    """A live enrolment. `reason`, `advice`, `quality` and `outline` are those of the last touch."""

    lease: str
    reader: str
    step: int = 0
    stage: Stage = Stage.STARTING
    taken: int = 0
    needed: int = 3
    hint: str | None = None  # which part of the finger to show next
    reason: str | None = None
    advice: str | None = None
    quality: int | None = None
    outline: tuple[str, ...] = ()  # rows of square cells, "#" where the finger lay
    result: Enrolment | None = None


class Latency(Struct, frozen=True):
    median_ms: float
    p99_ms: float


class ReaderStatus(Struct, frozen=True, kw_only=True):
    reader: str
    state: ScannerState
    detail: str
    model: str = ""
    enrolling: bool = False
    touches: int = 0
    dropped: int = 0
    paused_s: float = 0.0  # what is left of a pause
    outcomes: dict[str, int] = {}  # of its touches since the matcher started
    answer: Latency | None = None  # from touch to answer


class ClockStatus(Struct, frozen=True, kw_only=True):
    """While there is a `problem`, rules that depend on the time refuse."""

    time: float  # seconds since 1970
    time_zone: str | None = None  # None for the board's own
    problem: str | None = None


class Role(OpenEnum):
    PRIMARY = "primary"
    REPLICA = "replica"
    FENCED = "fenced"  # a primary that was replaced or set back, and whose gallery the site cannot use
    CANDIDATE = "candidate"  # holds a site's backup, and publishes nothing until it is promoted


class ReplicaStatus(Struct, frozen=True, kw_only=True):
    """A replica as its primary sees it. `readers` and `problem` are from its last contact."""

    board: str
    last_contact_s: float
    behind: int = 0  # about how many changes it lacks
    lag_s: float = 0.0  # since it last had them all
    events_waiting: int = 0  # about how many have yet to reach the primary's log
    readers: list[ReaderStatus] = []
    problem: str | None = None

    @property
    def is_away(self) -> bool:
        return self.last_contact_s > SILENCE_S


class ReplicationStatus(Struct, frozen=True, kw_only=True):
    """This board's place in a site with several."""

    role: Role
    board: str
    primary: str | None = None
    connected: bool = False  # to NATS
    problem: str | None = None
    out_of_date: bool = False  # if so, it lets nobody in
    behind: int = 0  # changes that a primary has yet to send, or a replica to apply
    last_contact_s: float | None = None  # since a replica last knew that it had the primary's rights
    offline_s: float | None = None  # the limit on that
    events_waiting: int = 0
    replicas: list[ReplicaStatus] = []


class ServiceStatus(Struct, frozen=True, kw_only=True):
    """An `Engine` gives only the gallery's part."""

    epoch: str = ""
    uptime_s: float = 0.0
    readers: list[ReaderStatus] = []
    gallery: Census
    gallery_file: str  # on the matcher's machine
    counters: dict[str, int] = {}
    latencies: dict[str, Latency] = {}
    sequence: int = 0
    log_failure: str | None = None
    tcp: str | None = None  # where it listens
    keys: int = 0  # that it knows
    clock: ClockStatus | None = None
    outputs: list[OutputStatus] = []
    replication: ReplicationStatus | None = None

    @property
    def reader_names(self) -> list[str]:
        """Of the whole site, as far as this board knows it."""
        replicas = self.replication.replicas if self.replication else []
        elsewhere = [reader for replica in replicas for reader in replica.readers]
        return sorted({each.reader for each in (*self.readers, *elsewhere)})
