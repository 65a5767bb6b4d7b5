"""Groups, with their hours on a weekly grid."""

import re
from collections.abc import Iterable
from typing import Any

from litestar import Response, get, post

from fpd.access import MAX_HOURS, Group, group_name
from fpd.hours import DAY_MINUTES, DAYS, read_hours
from fpd.results import BadRequest
from fpd.web.forms import Form
from fpd.web.permissions import Permission
from fpd.web.rendering import done, page
from fpd.web.visit import Visit

Span = tuple[int, int, int]  # a day, from Monday as 0, and its first minute and the one after its last
OFFICE_HOURS = ("Mon-Fri 08:00-18:00",)


@get("/groups", needs=Permission.VIEW)
async def groups(request: Visit) -> Response[str]:
    status = await request.site.status()
    return page(
        request, "groups", status=status, groups=await request.site.groups(), spans_of=spans_of, days=DAYS
    )


@get("/group", needs=Permission.ADMIN)
async def group_page(request: Visit) -> Response[str]:
    name = request.asked("name")
    group = await _existing(request, name) if name else Group(name="", hours=OFFICE_HOURS)
    known = (await request.site.status()).reader_names
    readers = sorted({*known, *group.readers})
    spans = spans_of(group.hours)
    return page(
        request, "group", group=group, readers=readers, known=known, spans=spans, shown=_rule_of(group)
    )


@post("/group/hours", needs=Permission.ADMIN)
async def read_typed_hours(request: Visit) -> Response[list[Span]]:
    """For the grid, when the hours are typed."""
    return Response(spans_of(_lines(await Form.of(request))), status_code=200)


@post("/group", needs=Permission.ADMIN)
async def save_group(request: Visit) -> Response[Any]:
    """To the service an empty list means no limit, so that must be asked for in so many words."""
    form = await Form.of(request)
    if request.asked("name"):
        group = await _existing(request, request.asked("name"))
        if "shown" in form and form.text("shown") != _rule_of(group):
            raise BadRequest("Someone has changed this group since this page was loaded. Load it again.")
        name = group.name
    else:
        name = group_name(form.text("name"))
        if await _named(request, name):
            raise BadRequest(f"There is a group named “{name}” already.")
    is_everywhere = form.text("where") == "everywhere"
    is_always = form.text("when") == "always"
    if not (is_everywhere or form.texts("readers")):
        raise BadRequest("Tick at least one reader, or choose “Every reader”.")
    if not (is_always or _lines(form)):
        raise BadRequest("Mark some hours on the grid, or choose “Any time”.")
    readers = () if is_everywhere else form.texts("readers")
    await request.fpd.set_group(name, readers=readers, hours=() if is_always else _lines(form))
    return done(request, "/groups", f"{name} is saved.")


@post("/group/delete", needs=Permission.ADMIN)
async def delete_group(request: Visit) -> Response[Any]:
    group = await request.fpd.delete_group(request.asked("name"))
    return done(request, "/groups", f"{group.name} is deleted.")


def spans_of(lines: Iterable[str]) -> list[Span]:
    """Hours that run overnight become two spans."""
    spans = []
    for hours in map(read_hours, lines):
        end = hours.start_minute + hours.length_minutes
        for day in hours.days:
            spans.append((day, hours.start_minute, min(end, DAY_MINUTES)))
            if end > DAY_MINUTES:
                spans.append(((day + 1) % len(DAYS), 0, end - DAY_MINUTES))
    return spans


def _rule_of(group: Group) -> str:
    return " ".join((*group.readers, *group.hours))


def _lines(form: Form) -> list[str]:
    lines = re.findall(r"\S.*", form.text("hours").replace("\r", ""))
    if len(lines) > MAX_HOURS:
        raise BadRequest(f"A group has at most {MAX_HOURS} lines of hours.")
    return lines


async def _named(request: Visit, name: str) -> Group | None:
    return next(
        (each for each in await request.site.groups() if each.name.casefold() == name.casefold()), None
    )


async def _existing(request: Visit, name: str) -> Group:
    if group := await _named(request, name):
        return group
    raise BadRequest(f"There is no group “{name}”. It may have been deleted.")
