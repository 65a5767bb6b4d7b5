"""What needs attention at a site, and how to mend it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fpd.access import Group
from fpd.events import Alarm, AnyEvent, ScannerState
from fpd.protocol import OutputStatus, ReaderStatus, Role, ServiceStatus
from fpd.troubles import troubles
from fpd.web.wording import Tone, describe


@dataclass(frozen=True)
class Concern:
    tone: Tone
    title: str
    remedy: str
    time: float | None = None
    is_about_clock: bool = False


def concerns(status: ServiceStatus, alarms: Sequence[AnyEvent], groups: Sequence[Group]) -> list[Concern]:
    """The worst first."""
    found = [*_of_service(status), *(each for reader in status.readers for each in _of_reader(reader))]
    is_replica = status.replication is not None and status.replication.role is not Role.PRIMARY
    known = set() if is_replica else set(status.reader_names)  # a replica knows only its own
    for group in groups:
        if known and (unknown := sorted(set(group.readers) - known)):
            title = f"The group {group.name} names an unknown reader: {', '.join(unknown)}"
            found.append(Concern("warn", title, "If that is a slip, correct it under Groups."))
    latest = {(alarm.reader, alarm.kind): alarm for alarm in reversed(alarms) if isinstance(alarm, Alarm)}
    for alarm in latest.values():
        title = f"{describe(alarm).subject} at {alarm.reader}"
        found.append(Concern("warn", title, f"{_sentence(alarm.detail)} Go and look.", alarm.time))
    return sorted(found, key=lambda concern: concern.tone != "bad")


def _of_service(status: ServiceStatus) -> Iterator[Concern]:
    if status.clock and status.clock.problem:
        remedy = f"{status.clock.problem} Until then, people whose access depends on the time are refused."
        yield Concern("bad", "The clock may be wrong", remedy, status.clock.time, is_about_clock=True)
    if status.log_failure:
        remedy = f"{_sentence(status.log_failure)} Doors still open. Check the disk with `fpd doctor`."
        yield Concern("bad", "Touches are not being recorded", remedy)
    for trouble in troubles(status):
        yield Concern("bad" if trouble.is_grave else "warn", trouble.title, trouble.remedy)
    failing: defaultdict[str, list[OutputStatus]] = defaultdict(list)  # by cause
    for output in status.outputs:
        if not output.works:
            failing[output.detail].append(output)
    for cause, outputs in failing.items():
        doors = ", ".join(sorted({reader for output in outputs for reader in output.unlocks}))
        effect = f" No finger opens the door at {doors}." if doors else ""
        remedy = f"{_sentence(cause)}{effect} The log says more: `journalctl -u fpd-outputs`."
        yield Concern("bad", f"Not working: {', '.join(output.output for output in outputs)}", remedy)
    if not status.readers:
        remedy = "Plug a scanner in. On the board, `fpd scanners` finds it and `fpd doctor` checks it."
        yield Concern("warn", "No reader has connected yet", remedy)


def _of_reader(reader: ReaderStatus) -> Iterator[Concern]:
    name = reader.reader
    if reader.state == ScannerState.OFFLINE:
        remedy = "Check its board's power and network, and run `fpd doctor` there. If it is gone for good, "
        yield Concern("bad", f"{name} is offline", remedy + "forget it under Readers.")
    elif reader.state == ScannerState.UNAVAILABLE:
        remedy = f"{_sentence(reader.detail)} Check its cable. It comes back by itself."
        yield Concern("bad", f"The scanner of {name} is down", remedy)
    elif reader.state == ScannerState.NO_SCANNER:
        remedy = "Only files can be enrolled. On the board, `fpd scanners` says what to set."
        yield Concern("warn", f"{name} has no scanner", remedy)
    elif reader.paused_s:
        remedy = "Too many unknown fingers were tried in a row. It resumes by itself shortly."
        yield Concern("warn", f"{name} is paused", remedy)


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}." if text else ""
