"""`fpd events`, `attendance` and `direction`: what the event log says of the past."""

import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import groupby
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from fpd.attendance import LONGEST_SHIFT_H, Direction, Shift, WorkDay, days_of_month
from fpd.cli.event_lines import show
from fpd.cli.opening import open_fpd
from fpd.cli.options import AnyPersonId, ConfigFile, Csv, GalleryFile, Json, KeyFile, RuntimeDir, Separator
from fpd.cli.output import emit, safe, say, table, warn
from fpd.cli.site import site_zone, warn_of_unknown_readers
from fpd.errors import Denied
from fpd.events import OUTCOMES
from fpd.results import BadRequest
from fpd.spreadsheets.cells import BYTE_ORDER_MARK, csv_lines
from fpd.spreadsheets.dates import read_date
from fpd.spreadsheets.logs import attendance_rows, event_rows
from fpd.time_zones import local_time, start_of

UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def events(
    since: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="A date or time (2031-05-17T08:00), or an age (30m, 12h, 7d)."),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Likewise. A date counts to the end of that day.")
    ] = None,
    person: AnyPersonId = None,
    reader: Annotated[str | None, typer.Option(metavar="NAME", help="Only this reader's.")] = None,
    outcome: Annotated[
        list[str] | None,
        typer.Option(metavar="WHAT", help=f"Any of {', '.join(OUTCOMES)}. It may be repeated."),
    ] = None,
    after: Annotated[int, typer.Option(metavar="N", min=0, help="Only events after this number.")] = 0,
    as_csv: Csv = False,
    as_json: Json = False,
    gallery: GalleryFile = None,
    key_file: KeyFile = None,
    runtime_dir: RuntimeDir = None,
    config: ConfigFile = None,
) -> None:
    """Export the stored events: all by their numbers, or those that fit by their times."""
    if as_csv and as_json:
        raise BadRequest("Choose --csv or --json.")
    with open_fpd(gallery, key_file, runtime_dir, config, "read") as fpd:
        status = fpd.status()  # asked first, so that a missing service leaves no header behind
        if gallery is None and after > status.sequence:
            raise BadRequest(
                f"The last event is number {status.sequence}, so this is not the log that had number {after}."
            )
        zone = site_zone(status)
        warn_of_unknown_readers(status, [reader] if reader else [])
        if since or until or person or reader or outcome:
            found = fpd.find_events(
                person=person,
                reader=reader,
                outcomes=[re.sub("[ -]", "_", each.lower()) for each in outcome or ()],
                since=_moment(since, zone, days_later=0) if since else None,
                until=_moment(until, zone, days_later=1) if until else None,
            )
            stored = (event for event in found if event.sequence > after)
        else:
            stored = fpd.history(after)
        if as_csv:
            _write_csv(event_rows(stored, zone))
            return
        event = None
        for event in stored:
            if as_json:
                emit(event)
            else:
                show(event, "%Y-%m-%d %H:%M:%S", zone)
        if event is None and not as_json:
            typer.echo("No such events are stored.", err=True)
        if event is None and person:
            with suppress(Denied):  # a listener may not ask who is enrolled
                fpd.person(person)


def attendance(
    month: Annotated[
        str | None, typer.Option(metavar="YYYY-MM", show_default="this month", help="The period.")
    ] = None,
    first: Annotated[str | None, typer.Option("--from", metavar="DATE", help="Or its first day.")] = None,
    last: Annotated[
        str | None, typer.Option("--until", metavar="DATE", show_default="today", help="And its last.")
    ] = None,
    person: AnyPersonId = None,
    longest_shift: Annotated[
        float,
        typer.Option(metavar="HOURS", min=1, max=72, help="An out that comes later is another shift's."),
    ] = LONGEST_SHIFT_H,
    as_csv: Csv = False,
    separator: Separator = ",",
    as_json: Json = False,
    gallery: GalleryFile = None,
    key_file: KeyFile = None,
    runtime_dir: RuntimeDir = None,
    config: ConfigFile = None,
) -> None:
    """Show each person's ins, outs and hours for each day."""
    if as_csv and as_json:
        raise BadRequest("Choose --csv or --json.")
    if (month and (first or last)) or (last and not first):
        raise BadRequest("Give --month, or --from and perhaps --until.")
    with open_fpd(gallery, key_file, runtime_dir, config, "read") as fpd:
        today = local_time(time.time(), site_zone(fpd.status())).date()
        if first:
            period = read_date(first), read_date(last) if last else today
        else:
            period = days_of_month(month or f"{today:%Y-%m}")
        found = fpd.attendance(*period, person=person, longest_shift_h=longest_shift)
    if as_csv:
        sys.stdout.write(BYTE_ORDER_MARK)
        _write_csv(attendance_rows(found), separator)
    elif as_json:
        for day in found.days:
            emit(day)
    elif found.days:
        table(("Person", "Name", "Day", "In", "Out", "Hours", "Flag"), _table_rows(found.days))
    else:
        say(f"Nobody came from {period[0]} to {period[1]}.")
    for note in found.notes:
        warn(note)


def direction(
    reader: Annotated[str | None, typer.Argument(metavar="READER", help="Without it, list them.")] = None,
    way: Annotated[
        Direction | None,
        typer.Argument(
            metavar="DIRECTION", case_sensitive=False, help="in, out, both, or none for an inner door."
        ),
    ] = None,
    gallery: GalleryFile = None,
    key_file: KeyFile = None,
    runtime_dir: RuntimeDir = None,
    config: ConfigFile = None,
) -> None:
    """Say whether a reader clocks people in, out or both, which is the default."""
    with open_fpd(gallery, key_file, runtime_dir, config, "write" if way else "read") as fpd:
        status = fpd.status()
        directions = fpd.set_direction(reader, way) if reader and way else fpd.directions()
    warn_of_unknown_readers(status, [reader] if reader else [])
    names = [reader] if reader else sorted({*directions, *status.reader_names})
    table(("Reader", "Direction"), [(name, directions.get(name, Direction.BOTH)) for name in names])


def _moment(text: str, zone: ZoneInfo | None, days_later: int) -> float:
    """A date stands for the midnight that is `days_later` than its beginning."""
    text = text.strip()
    if age := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.lower()):
        return max(0.0, time.time() - float(age[1]) * UNITS_S[age[2]])
    try:
        if not re.fullmatch(r"\d{1,7}|.*\d[:T]\d.*|[\d-]{10} \d\d", text):  # neither a number nor a time
            return start_of(read_date(text) + timedelta(days=days_later), zone)
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    except (BadRequest, ValueError, OverflowError):
        raise BadRequest(
            "--since and --until take a date like 2031-05-17, a time like 2031-05-17T08:00 "
            f"or an age like 12h, not {text}. For an event's number use --after."
        ) from None


def _write_csv(rows: Iterable[Sequence[object]], separator: str = ",") -> None:
    printable = ([safe(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    sys.stdout.writelines(csv_lines(printable, separator))


def _table_rows(days: Iterable[WorkDay]) -> Iterator[Sequence[object]]:
    for _, of_one_person in groupby(days, lambda day: day.opaque_id):
        total = 0.0
        for day in of_one_person:
            who = day.person or "(deleted)", day.name or ""
            for shift in day.shifts:
                yield *who, f"{day.day} {day.day:%a}", *_shift_cells(shift, day.day)
            total += day.hours
        yield *who, "total", "", "", f"{total:.2f}", ""


def _shift_cells(shift: Shift, day: date) -> tuple[str, str, str, str]:
    came = f"{shift.came:%H:%M}" if shift.came else ""
    left = f"{shift.left:%H:%M}" if shift.left else ""
    if shift.left and shift.left.date() != day:
        left += f" {shift.left:%a}"
    if shift.lack:
        return came, left, "", shift.lack.replace("_", " ")
    return came, left, f"{shift.hours:.2f}", ""
