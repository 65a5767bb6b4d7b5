"""The event log, newest first, with filters and as a spreadsheet."""

import math
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import timedelta

from litestar import Response, get
from litestar.response import Stream

from fpd.events import AnyEvent, time_of
from fpd.results import BadRequest
from fpd.spreadsheets.logs import event_rows
from fpd.time_zones import start_of
from fpd.web.downloads import batches, spreadsheet
from fpd.web.event_lists import LISTED_OUTCOMES, first_of
from fpd.web.forms import read_logged_day
from fpd.web.permissions import Permission
from fpd.web.rendering import page
from fpd.web.visit import Visit
from fpd.web.wording import OUTCOME_NAMES, REFUSALS

PAGE_EVENTS = 50
NAMESAKES = 8  # offered when a name is typed in place of an id
FILTERS = ("person", "reader", "outcome", "from", "until")
Position = tuple[float, int]  # an event's time, and its number for those of the same time


@get("/history", needs=Permission.VIEW)
async def history(request: Visit) -> Response[str]:
    status = await request.site.status()
    filters = {name: request.asked(name) for name in FILTERS}
    before = _position(request.asked("before"))
    events = await request.site.shared(
        ("history", before, *filters.values()), lambda: first_of(_older(request, before), PAGE_EVENTS + 1)
    )
    shown = events[:PAGE_EVENTS]
    namesakes = []
    if filters["person"] and not shown:
        found = await request.fpd.find_people(filters["person"], limit=NAMESAKES)
        namesakes = [one for one in found.people if one.person != filters["person"]]
    return page(
        request,
        "history",
        events=shown,
        older=f"{time_of(shown[-1])!r}_{shown[-1].sequence}" if len(events) > PAGE_EVENTS else None,
        filters=filters,
        namesakes=namesakes,
        readers=sorted({*status.reader_names, filters["reader"]} - {""}),
        outcomes={"refused": "Any refusal"} | OUTCOME_NAMES,
    )


@get("/history.csv", needs=Permission.VIEW)
async def export_history(request: Visit) -> Stream:
    await request.site.status()  # for the time zone
    events = _search(request, math.inf, newest_first=False)
    tables = (event_rows(batch, request.site.zone) async for batch in batches(events))
    return await spreadsheet(request, f"history-{request.site.today()}", tables)


async def _older(request: Visit, before: Position) -> AsyncGenerator[AnyEvent, None]:
    async with aclosing(_search(request, math.nextafter(before[0], math.inf), newest_first=True)) as events:
        async for event in events:
            was_shown = time_of(event) == before[0] and event.sequence >= before[1]
            if not was_shown:
                yield event


def _search(request: Visit, until: float, newest_first: bool) -> AsyncGenerator[AnyEvent, None]:
    zone = request.site.zone
    first = read_logged_day(request.asked("from"), "The first day")
    last = read_logged_day(request.asked("until"), "The last day")
    if first and last and last < first:
        raise BadRequest("The last day is before the first.")
    if last:
        until = min(until, start_of(last + timedelta(days=1), zone))
    outcome = request.asked("outcome")
    return request.fpd.find_events(
        person=request.asked("person") or None,
        reader=request.asked("reader") or None,
        outcomes=REFUSALS if outcome == "refused" else outcome or LISTED_OUTCOMES,
        since=start_of(first, zone) if first else None,
        until=until if math.isfinite(until) else None,
        newest_first=newest_first,
    )


def _position(text: str) -> Position:
    if not text:
        return math.inf, 0
    if found := re.fullmatch(r"(\d{1,11}\.\d+)_(\d{1,16})", text):
        return float(found[1]), int(found[2])
    raise BadRequest("This address does not name a page of the history.")
