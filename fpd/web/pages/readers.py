"""How well each reader works, and what an administrator can do with one."""

import time
from typing import Any

from litestar import Response, get, post

from fpd.attendance import Direction
from fpd.protocol import ReaderStatus, ServiceStatus
from fpd.reports import ReaderActivity
from fpd.results import BadRequest, Outcome
from fpd.web.forms import Form, read_choice, read_count
from fpd.web.permissions import Permission
from fpd.web.rendering import done, page
from fpd.web.site import Site
from fpd.web.tallies import Tally
from fpd.web.visit import Visit
from fpd.web.wording import OUTCOME_NAMES, words

PERIODS = {1: "24 hours", 7: "7 days", 30: "30 days"}
DEFAULT_DAYS = 7
DIRECTIONS = {
    Direction.BOTH: "In and out by turns",
    Direction.IN: "Clocks in",
    Direction.OUT: "Clocks out",
    Direction.NONE: "Not counted",
}
WITHOUT_REASONS = (Outcome.NO_MATCH, Outcome.SUSPENDED, "expired", "error")


@get("/readers", needs=Permission.VIEW)
async def readers(request: Visit) -> Response[str]:
    days = read_count(request.asked("days"), "The period") or DEFAULT_DAYS
    if days not in PERIODS:
        raise BadRequest(f"The period is one of {', '.join(PERIODS.values())}.")
    facts = await request.site.shared(("readers", days), lambda: _gather(request.site, days))
    return page(request, "readers", days=days, periods=PERIODS, direction_names=DIRECTIONS, **facts)


@post("/reader/unlock", needs=Permission.ADMIN)
async def unlock(request: Visit) -> Response[Any]:
    await request.fpd.unlock(request.asked("name"))
    back = "/" if request.asked("back") == "overview" else "/readers"
    return done(request, back, f"The door at {request.asked('name')} was told to open.")


@post("/reader/direction", needs=Permission.ADMIN)
async def set_direction(request: Visit) -> Response[Any]:
    direction = read_choice((await Form.of(request)).text("direction"), Direction, "a direction")
    await request.fpd.set_direction(request.asked("name"), direction)
    return done(request, "/readers", f"{request.asked('name')}: {DIRECTIONS[direction].lower()}.")


@post("/reader/forget", needs=Permission.ADMIN)
async def forget(request: Visit) -> Response[Any]:
    await request.fpd.forget_reader(request.asked("name"))
    return done(request, "/readers", f"{request.asked('name')} is forgotten.")


async def _gather(site: Site, days: int) -> dict[str, object]:
    status = await site.status()
    activity = await site.client.activity(time.time() - days * 86_400)
    counted = {name: ReaderActivity(reader=name, outcomes={}, reasons={}) for name in status.reader_names}
    counted |= {each.reader: each for each in activity.readers}
    return {
        "status": status,
        "readers": _with_boards(status),
        "tallies": {name: Tally.of([each]) for name, each in counted.items()},
        "failures": {name: _failures(each) for name, each in counted.items()},
        "second_tries": activity.second_tries,
        "directions": await site.client.directions(),
    }


def _with_boards(status: ServiceStatus) -> list[tuple[ReaderStatus, str | None]]:
    """Each of the site's readers, with its replica's name unless it is this board's own."""
    found: dict[str, tuple[ReaderStatus, str | None]] = {each.reader: (each, None) for each in status.readers}
    for replica in status.replication.replicas if status.replication else ():
        for reader in replica.readers:
            found.setdefault(reader.reader, (reader, replica.board))
    return list(found.values())


def _failures(activity: ReaderActivity) -> list[tuple[str, int]]:
    """Why touches let nobody in, the commonest first."""
    counts = [(words(reason), count) for reason, count in activity.reasons.items()]
    counts += [
        (OUTCOME_NAMES[each], activity.outcomes[each])
        for each in WITHOUT_REASONS
        if each in activity.outcomes
    ]
    return sorted(counts, key=lambda pair: -pair[1])
