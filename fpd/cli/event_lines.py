"""An event as one line for a person to read."""

import time
from zoneinfo import ZoneInfo

from fpd import events as kinds
from fpd.cli.output import OUTCOME_COLOURS, say
from fpd.results import Outcome
from fpd.time_zones import local_time


def show(event: kinds.AnyEvent | kinds.Notice, time_format: str, zone: ZoneInfo | None = None) -> None:
    seconds = time.time() if isinstance(event, kinds.Notice) else kinds.time_of(event)
    moment = local_time(seconds, zone).strftime(time_format)
    colour = OUTCOME_COLOURS.get(event.status) if isinstance(event, kinds.Identified) else None
    reader = getattr(event, "reader", None)
    board = getattr(event, "board", None)
    place = f" {reader} on {board}:" if board not in (None, reader) else f" {reader}:" if reader else ""
    say(f"{moment}{place} {describe(event)}", colour)


def describe(event: kinds.AnyEvent | kinds.Notice) -> str:
    match event:
        case kinds.Classified(label=None):
            return f"rejected ({event.reason})"
        case kinds.Classified():
            chances = (
                f"{c.name.lower().replace('_', ' ')} {event.probabilities[c]:.0%}" for c in event.candidates
            )
            purpose = ", for an enrolment" if event.enrolment else ""
            return " or ".join(chances) + purpose
        case kinds.Identified(status=Outcome.RETRY):
            return f"retry. {event.reason.advice if event.reason else ''}"
        case kinds.Identified():
            who = (
                f" {event.person or '(deleted)'}, {event.finger}, score {event.score:.0f}"
                if event.finger
                else ""
            )
            share = f" ({event.searched / event.total:.0%})" if event.total else ""
            searched = f"searched {event.searched} of {event.total}{share} in {' '.join(event.partitions)}"
            why = f" ({event.reason.replace('_', ' ')})" if event.reason else ""
            return f"{event.status.replace('_', ' ')}{why}{who}; {searched}"
        case kinds.Alarm():
            return f"alarm: {event.kind.replace('_', ' ')}. {event.detail}".strip()
        case kinds.DoorChanged():
            return f"door: {event.state.replace('_', ' ')}"
        case kinds.Unlocked():
            return "unlocked on request; `fpd audit` says whose"
        case kinds.TouchFailed():
            return f"error: {event.reason}"
        case kinds.Expired():
            who = f" by {event.person or '(deleted)'}" if event.finger else ""
            standing = " (suspended)" if event.suspended else " (denied)" if event.reason else ""
            return f"a touch{who}{standing} expired after waiting {event.waited_s:.1f} s"
        case kinds.TouchesLost():
            return f"{event.count} touches were lost while the matcher was away"
        case kinds.ReaderChanged():
            return f"{event.state.replace('_', ' ')} {event.detail and f'({event.detail})'}".rstrip()
        case kinds.Gap():
            return (
                f"missed up to {event.missed} events"
                if event.missed
                else "may have missed events: this log is new"
            )
        case kinds.Stale(board=str()):
            return "a match at a replica, which opens nothing here; --late shows it"
        case kinds.Stale():
            return "a match too old to act on, or withdrawn; --late shows it"
    return "connected" if isinstance(event, kinds.Connected) else "disconnected; waiting for the service"
