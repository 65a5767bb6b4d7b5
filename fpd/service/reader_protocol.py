"""The messages between a reader, which is a classifier daemon with a name, and the matcher."""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from fpd.engine.stored_probe import PackedProbe
from fpd.events import ScannerState
from fpd.protocol import Count, Failure, Id, Name, Request, Right
from fpd.reports import Explanation
from sensor.image_records.splitting import MAX_IMAGES

JOBS_AT_ONCE = 2  # so that one slow image holds up no other
MAX_TEXT_CHARS = 1024
SIGNAL_S = 2.0  # long enough to be seen once the finger is lifted
Text = Annotated[str, Meta(max_length=MAX_TEXT_CHARS)]
Outline = Annotated[tuple[Annotated[str, Meta(pattern=r"^[#.]{0,64}\Z")], ...], Meta(max_length=64)]


class ReportedTouch(Struct, frozen=True, kw_only=True):
    """Has a `probe`, or the `error` that took its place."""

    number: Count  # from 1 in each session
    clock: Annotated[float, Meta(ge=-1e9)]  # when it began: the matcher's clock on the wire, else `now()`
    lease: Id | None = None
    file: Text | None = None
    probe: PackedProbe | None = None
    error: Text | None = None
    outline: Outline = ()
    lost: Count = 0


class ReaderReport(Request, frozen=True, kw_only=True, tag="report"):
    """Sent on any change and each second. It repeats `touch` until a command says that it is answered."""

    right = Right.READER
    reader: Name
    session: Id  # new with each start of the classifier
    model: Id
    state: ScannerState
    detail: Text = ""
    finger_down: bool = False
    dropped: Count = 0
    epoch: Id | None = None  # this and `lease` are those of the last command
    lease: Id | None = None
    touch: ReportedTouch | None = None


class JobResult(Request, frozen=True, kw_only=True, tag="examined"):
    right = Right.READER
    job: Id
    probe: PackedProbe | None = None
    explanation: Explanation | UnsetType = UNSET
    positions: Annotated[list[int], Meta(min_length=1, max_length=MAX_IMAGES)] | UnsetType = UNSET
    error: Failure | None = None


class ReaderCommand(Struct, frozen=True, kw_only=True, tag="orders"):
    """Sent on any change and each second."""

    epoch: str
    clock: float
    answered: int
    wanted: bool  # a client is waiting for a touch
    lease: str | None
    signal: str | None = None  # a `Signal` to show. It is sent once, as a repeat would be about the past
    signal_s: float = SIGNAL_S  # for how long, unless another signal or a touch comes first


class Job(Struct, frozen=True, kw_only=True, tag="job"):
    """A client's image to examine, or a stored orientation field to classify anew."""

    job: str = ""
    image: bytes = b""
    dpi: float = 500.0
    flow: bytes | None = None
    verdict_only: bool = False  # the image needs no template
    explain: bool = False
    list_only: bool = False  # the image is an image record, and only its positions are wanted
    index: int | None = None  # which of an image record's images to examine


class Refused(Struct, frozen=True):
    error: Failure
