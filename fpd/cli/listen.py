"""`fpd watch` and `fpd status`: what the running service sees."""

import signal
from contextlib import suppress
from datetime import timedelta
from typing import Annotated

import typer

from fpd.cli.event_lines import show
from fpd.cli.opening import open_client
from fpd.cli.options import ConfigFile, Json, RuntimeDir
from fpd.cli.output import emit, safe, say, table
from fpd.cli.site import warn_of_unknown_readers
from fpd.protocol import ReaderStatus, ServiceStatus
from fpd.troubles import lag_of, span, summary, troubles

STAGES = {"verdict": "Touch to verdict", "search": "Search", "answer": "Touch to answer"}


def watch(
    as_json: Json = False,
    runtime_dir: RuntimeDir = None,
    config: ConfigFile = None,
    after: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Begin with the stored events after this number.")
    ] = None,
    late: Annotated[bool, typer.Option("--late", help="Also show matches too old to open a door.")] = False,
) -> None:
    """Show events as they happen. It waits for the service, and outlasts its restarts."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), open_client(None, runtime_dir, config) as client:
        if not as_json:
            typer.echo(f"Waiting for events from {safe(client.place)}. Ctrl-C stops.", err=True)
        for event in client.events(after=after, late=late):
            if as_json:
                emit(event)
            else:
                show(event, "%H:%M:%S")


def status(as_json: Json = False, runtime_dir: RuntimeDir = None, config: ConfigFile = None) -> None:
    """Show the readers, the gallery by partition, counters and latencies."""
    from fpd.client import Client
    from fpd.config import load_config

    with Client(config=load_config(config, runtime_dir=runtime_dir), connect_s=2) as client:
        found = client.status()
    if as_json:
        emit(found)
        return
    gallery = found.gallery
    uptime = timedelta(seconds=round(found.uptime_s))
    say(f"Matcher: up {uptime} at {client.place}; last event {found.sequence}")
    contents = f"people {gallery.people}, fingers {gallery.fingers}, templates {gallery.templates}"
    say(f"Gallery: {contents} in {found.gallery_file}")
    say("Partitions: " + ", ".join(f"{henry} {count}" for henry, count in gallery.partitions.items()))
    say("Counters: " + (", ".join(f"{name} {n}" for name, n in sorted(found.counters.items())) or "none yet"))
    for stage, latency in found.latencies.items():
        times = f"median {latency.median_ms:.1f} ms, 99th percentile {latency.p99_ms:.1f} ms"
        say(f"{STAGES.get(stage, stage)}: {times}")
    if found.log_failure:
        say(f"Events are not being stored: {found.log_failure}", "red")
    if found.clock and found.clock.problem:
        say(f"Rules with hours or dates refuse everyone. {found.clock.problem}", "red")
    for output in found.outputs:
        state = "works" if output.works else "failing"
        say(f"Output {output.output}: {state}. {output.detail}".strip(), None if output.works else "red")
    _show_site(found)
    if not found.readers:
        say("No classifier is connected. Start one with `fpd classifier`.", "yellow")
        return
    say("")
    table(
        ("Reader", "State", "Touches", "Dropped", "Scanner"),
        [(r.reader, _state_of(r), r.touches, r.dropped, r.detail) for r in found.readers],
    )


def unlock(
    reader: Annotated[str, typer.Argument(metavar="READER", help="The one at the door.")],
    runtime_dir: RuntimeDir = None,
    config: ConfigFile = None,
) -> None:
    """Open a door as a match would. The audit log says who did."""
    with open_client(None, runtime_dir, config) as client:
        warn_of_unknown_readers(client.status(), [reader])
        client.unlock(reader)
    say(f"Unlocked {reader}.")


def forget_reader(
    reader: Annotated[str, typer.Argument(metavar="NAME", help="As `fpd status` shows it.")],
    runtime_dir: RuntimeDir = None,
    config: ConfigFile = None,
) -> None:
    """Remove a reader or replica that is gone for good, so that it is no longer reported as offline."""
    with open_client(None, runtime_dir, config) as client:
        client.forget_reader(reader)
    say(f"Forgot {reader}. It is known again if it connects.")


def _show_site(found: ServiceStatus) -> None:
    if not found.replication:
        return
    say(f"Site: {summary(found)}")
    for trouble in troubles(found):
        say(f"{trouble.title}. {trouble.remedy}", "red" if trouble.is_grave else "yellow")
    rows = [
        (
            each.board,
            f"{span(each.last_contact_s)} ago",
            lag_of(each),
            each.events_waiting,
            ", ".join(f"{reader.reader} ({_state_of(reader)})" for reader in each.readers),
        )
        for each in found.replication.replicas
    ]
    if rows:
        say("")
        table(("Replica", "Last contact", "Lag", "Events waiting", "Readers"), rows)


def _state_of(reader: ReaderStatus) -> str:
    if reader.paused_s:
        return f"paused for {reader.paused_s:.0f} s"
    return "enrolling" if reader.enrolling else reader.state
