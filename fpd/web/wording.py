"""Events, states and reasons in the words that the front desk sees."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from fpd import events
from fpd.access import DELETED_GROUP
from fpd.events import AlarmKind, DoorState, ScannerState
from fpd.protocol import ReaderStatus, ReplicaStatus, Role, ServiceStatus
from fpd.results import Outcome, Person
from fpd.verdict import Reason

Tone = Literal["good", "warn", "bad", "plain"]
OUTCOME_NAMES = {
    "match": "Let in",
    "no_match": "Unknown finger",
    "retry": "Try again",
    "denied": "Denied",
    "suspended": "Suspended",
    "expired": "Too late",
    "error": "Failed",
    "alarm": "Alarm",
    "door": "Door",
    "unlock": "Unlocked",
    "reader": "Reader",
    "lost": "Touches lost",
}
TOUCH_OUTCOMES = (*Outcome, "expired", "error")
REFUSALS = (Outcome.NO_MATCH, Outcome.DENIED, Outcome.SUSPENDED)
ALARMS = {
    AlarmKind.GUESSING: "Many unknown fingers",
    AlarmKind.FORCED: "Door forced open",
    AlarmKind.HELD_OPEN: "Door held open",
}
DOORS = {
    DoorState.OPENED: "Door opened",
    DoorState.CLOSED: "Door closed",
    DoorState.EXIT_BUTTON: "Exit button pressed",
}


@dataclass(frozen=True)
class Label:
    text: str
    tone: Tone


@dataclass(frozen=True)
class Line:
    """An event in a list. `subject` is the name of `person` if there is one."""

    time: float
    label: Label
    subject: str
    detail: str = ""
    person: str | None = None


STATES = {
    ScannerState.READY: Label("Ready", "good"),
    ScannerState.ON_REQUEST: Label("On request", "good"),
    ScannerState.STARTING: Label("Starting", "warn"),
    ScannerState.RESTING: Label("Resting", "warn"),
    ScannerState.NO_SCANNER: Label("No scanner", "plain"),
    ScannerState.UNAVAILABLE: Label("Scanner down", "bad"),
    ScannerState.OFFLINE: Label("Offline", "bad"),
}


def words(name: object) -> str:
    return str(name or "").replace("_", " ").replace("-", " ").capitalize()


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def duration(hours: float) -> str:
    whole, minutes = divmod(round(hours * 60), 60)
    return f"{whole}:{minutes:02}"


def is_down(reader: ReaderStatus) -> bool:
    return reader.state in (ScannerState.UNAVAILABLE, ScannerState.OFFLINE)


def reader_state(reader: ReaderStatus) -> Label:
    if reader.enrolling and not is_down(reader):
        return Label("Enrolling", "warn")
    if reader.paused_s and not is_down(reader):
        return Label("Paused", "warn")
    return STATES.get(reader.state, Label(words(reader.state), "plain"))


def read_only_note(status: ServiceStatus) -> str | None:
    """For a board that takes no changes, whose pages then offer none."""
    site = status.replication
    if site is None or site.role is Role.PRIMARY:
        return None
    if site.role is Role.REPLICA:
        primary = f"the primary, {site.primary}" if site.primary else "the primary"
        return f"This board is a replica. Make changes at {primary}."
    return "This board takes no changes. The overview says why."


def replica_state(replica: ReplicaStatus) -> Label:
    if replica.is_away or replica.problem:
        return Label("Away" if replica.is_away else "Problem", "bad")
    return Label("Behind", "warn") if replica.behind else Label("In step", "good")


def standing(person: Person, today: date) -> Label:
    if person.suspended:
        return Label("Suspended", "bad")
    if person.valid_until and person.valid_until < today:
        return Label("Access ended", "bad")
    if person.groups == (DELETED_GROUP,):
        return Label("No access", "bad")
    if not person.fingers:
        return Label("No finger yet", "warn")
    if person.valid_from and person.valid_from > today:
        return Label("Starts later", "warn")
    return Label("Active", "good")


def describe(event: events.AnyEvent) -> Line:
    time = events.time_of(event)
    match event:
        case events.Identified() | events.Expired():
            return _touch(event, time)
        case events.TouchFailed():
            return Line(time, Label("Failed", "bad"), "A touch was not read", event.reason)
        case events.Alarm():
            return Line(time, Label("Alarm", "bad"), ALARMS.get(event.kind, words(event.kind)), event.detail)
        case events.DoorChanged():
            return Line(time, Label("Door", "plain"), DOORS.get(event.state, words(event.state)))
        case events.Unlocked():
            return Line(time, Label("Unlocked", "good"), "Opened from afar")
        case events.TouchesLost():
            lost = counted(event.count, "touch", "touches")
            return Line(time, Label("Touches lost", "bad"), lost, "While the matcher was away")
        case events.ReaderChanged():
            state = STATES.get(event.state, Label(words(event.state), "plain"))
            return Line(
                time, Label("Reader", "bad" if state.tone == "bad" else "plain"), state.text, event.detail
            )
    return Line(time, Label("Classified", "plain"), words(event.label.name if event.label else event.reason))


def _touch(event: events.Identified | events.Expired, time: float) -> Line:
    nobody = "A deleted person" if event.finger else "Not recognised"
    subject = event.name or event.person or nobody
    if isinstance(event, events.Expired):
        return Line(time, Label("Too late", "warn"), subject, f"Waited {event.waited_s:.0f} s", event.person)
    if event.status == Outcome.RETRY:
        reason = event.reason or Reason.NO_FINGER
        return Line(time, Label("Try again", "warn"), "No usable print", words(reason))
    name = OUTCOME_NAMES.get(event.status, words(event.status))
    label = Label(name, "good" if event.status == Outcome.MATCH else "bad")
    return Line(time, label, subject, words(event.reason or event.finger), event.person)
