"""What is wrong between a site's boards, in the words that `status`, `doctor` and the console all use."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from fpd.events import ScannerState
from fpd.protocol import ReplicaStatus, Role, ServiceStatus

LAG_S = 10.0  # a replica that is behind for longer is worth a word
DOWN = (ScannerState.OFFLINE, ScannerState.UNAVAILABLE)
UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))


class Trouble(NamedTuple):
    is_grave: bool
    title: str
    remedy: str


def span(seconds: float) -> str:
    for unit, length in UNITS:
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}s"
    return f"{seconds:.0f} s"


def lag_of(replica: ReplicaStatus) -> str:
    return f"{replica.behind:,} behind for {span(replica.lag_s)}" if replica.behind else "up to date"


def summary(status: ServiceStatus) -> str | None:
    """One line about this board's place in its site."""
    site = status.replication
    if site is None:
        return None
    name = site.board or "this board"
    if site.role is Role.PRIMARY:
        return f"{name} is the primary; replicas: {len(site.replicas)}; changes to send: {site.behind:,}"
    if site.role is not Role.REPLICA:
        return f"{name} is {site.role}" if site.role is Role.FENCED else f"{name} is a {site.role}"
    contact = "none yet" if site.last_contact_s is None else f"{span(site.last_contact_s)} ago"
    of = f" of {site.primary}" if site.primary else ""
    return f"{name} is a replica{of}; last contact: {contact}; changes to apply: {site.behind:,}"


def troubles(status: ServiceStatus) -> Iterator[Trouble]:
    site = status.replication
    if site is None:
        return
    if site.out_of_date:
        yield Trouble(
            True, "This board lets nobody in", site.problem or "It is catching up with the primary."
        )
    elif site.problem and site.offline_s and site.last_contact_s is not None:
        left = span(site.offline_s - site.last_contact_s)
        yield Trouble(
            True, "This replica is cut off", f"{site.problem} It lets people in for about {left} more."
        )
    elif site.problem:
        yield Trouble(True, "Changes do not reach the replicas", site.problem)
    elif site.last_contact_s and site.last_contact_s > LAG_S:
        yield Trouble(
            False, f"This replica has been behind for {span(site.last_contact_s)}", "It is catching up."
        )
    if site.replicas and not site.problem and all(replica.is_away for replica in site.replicas):
        remedy = "If one was promoted on another NATS server, set `nats` here to that server, and restart."
        yield Trouble(False, "No replica is heard", remedy)
    for replica in site.replicas:
        yield from _of_replica(replica)
    boards = defaultdict(list)
    for board, readers in [
        (site.board, status.readers),
        *((each.board, each.readers) for each in site.replicas),
    ]:
        for reader in readers:
            boards[reader.reader].append(board)
    for name, owners in sorted(boards.items()):
        if len(owners) > 1:
            remedy = (
                "Rules and history cannot tell them apart. Give each its own name with the setting `reader`."
            )
            yield Trouble(False, f"A reader is named {name} on each of {', '.join(owners)}", remedy)


def _of_replica(replica: ReplicaStatus) -> Iterator[Trouble]:
    name = replica.board
    if replica.is_away:
        remedy = (
            "It hears of no suspension until it is back. Run `fpd doctor` there. "
            f"If it is gone for good, run `fpd forget-reader {name}`."
        )
        yield Trouble(True, f"The replica {name} was last heard {span(replica.last_contact_s)} ago", remedy)
    elif replica.problem:
        yield Trouble(True, f"The replica {name} has a problem", replica.problem)
    elif down := [each.reader for each in replica.readers if each.state in DOWN]:
        yield Trouble(
            True, f"On the replica {name}, a reader is down: {', '.join(down)}", "Run `fpd doctor` there."
        )
    elif replica.lag_s > LAG_S:
        yield Trouble(False, f"The replica {name} is {lag_of(replica)}", "It should catch up by itself.")
