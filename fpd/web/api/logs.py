"""Live and stored events, attendance, and the audit log. Times are seconds since 1970."""

from datetime import date
from typing import Annotated

from litestar import get
from litestar.openapi import ResponseSpec
from litestar.params import FromQuery, HeaderParameter, QueryParameter
from litestar.response import ServerSentEvent, Stream

from fpd.attendance import LONGEST_SHIFT_H, Attendance
from fpd.events import AnyEvent, Connected, Disconnected, Gap, Identified, Stale
from fpd.reports import Activity
from fpd.results import AuditEntry
from fpd.web.api.attendance_stream import attendance_stream
from fpd.web.api.parameters import Count, Limit
from fpd.web.event_lists import first_of
from fpd.web.permissions import Permission
from fpd.web.streams import server_events
from fpd.web.visit import Visit

EVENT_STREAM = "text/event-stream"
Streamed = AnyEvent | Connected | Disconnected | Gap | Stale


@get(
    "/events/stream",
    needs=Permission.VIEW,
    responses={200: ResponseSpec(Streamed, False, "Server-sent events.", EVENT_STREAM)},
)
async def events(
    request: Visit,
    after: Annotated[int | None, QueryParameter(ge=0, le=1 << 53)] = None,
    late: FromQuery[bool] = False,
    last_seen: Annotated[int | None, HeaderParameter(name="Last-Event-ID", ge=0, le=1 << 53)] = None,
) -> ServerSentEvent:
    """Events as they happen. With `after`, the stored ones since that number come first."""
    position = after if last_seen is None else last_seen
    return server_events(request, request.fpd.events(after=position, late=late))


@get(
    "/matches/stream",
    needs=Permission.VIEW,
    responses={200: ResponseSpec(Identified, False, "Server-sent events.", EVENT_STREAM)},
)
async def matches(request: Visit, reader: FromQuery[str | None] = None) -> ServerSentEvent:
    """Only the matches that were fresh when they were sent."""
    return server_events(request, request.fpd.matches(reader))


@get("/events", needs=Permission.VIEW)
async def find_events(
    request: Visit,
    person: FromQuery[str | None] = None,
    reader: FromQuery[str | None] = None,
    outcome: FromQuery[list[str] | None] = None,
    since: FromQuery[float | None] = None,
    until: FromQuery[float | None] = None,
    newest_first: FromQuery[bool] = False,
    limit: Limit = 100,
) -> list[AnyEvent]:
    """The first stored events that fit. An outcome is an identification's status, or another event's kind."""
    found = request.fpd.find_events(
        person=person,
        reader=reader,
        outcomes=outcome or (),
        since=since,
        until=until,
        newest_first=newest_first,
    )
    return await first_of(found, limit)


@get("/history", needs=Permission.VIEW)
async def history(request: Visit, after: Count = 0, limit: Limit = 100) -> list[AnyEvent]:
    """The stored events after that number."""
    return await first_of(request.fpd.history(after), limit)


@get("/activity", needs=Permission.VIEW)
async def activity(
    request: Visit, since: FromQuery[float], until: FromQuery[float | None] = None
) -> Activity:
    """A period's touches by reader, outcome and reason, and who often needs a second try."""
    return await request.fpd.activity(since, until)


@get("/attendance", needs=Permission.VIEW, responses={200: ResponseSpec(Attendance, False, "The days.")})
async def attendance(
    request: Visit,
    first: FromQuery[date],
    last: FromQuery[date],
    person: FromQuery[str | None] = None,
    longest_shift_h: FromQuery[float] = LONGEST_SHIFT_H,
) -> Stream:
    """Each person's ins, outs and hours on each of these days. Each 20,000 or so are sorted by name."""
    pages = request.fpd.attendance_pages(first, last, person=person, longest_shift_h=longest_shift_h)
    return await attendance_stream(pages)


@get("/audit", needs=Permission.ADMIN)
async def audit(request: Visit, after: Count = 0, limit: Limit = 100) -> list[AuditEntry]:
    """Who changed or exported what, oldest first."""
    return await first_of(request.fpd.audit(after), limit)


@get("/audit/latest", needs=Permission.ADMIN)
async def latest_audit(
    request: Visit, before: FromQuery[int | None] = None, limit: Limit = 50
) -> list[AuditEntry]:
    """A page of the audit log, newest first."""
    return await request.fpd.latest_audit(before, limit)
