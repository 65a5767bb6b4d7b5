"""The list of people, and one person's page with its forms."""

from typing import Any

import msgspec
from litestar import Response, get, post

from fpd.results import BadRequest, Finger, Person
from fpd.web.event_lists import LISTED_OUTCOMES, first_of
from fpd.web.forms import Form, read_choice, read_count, read_day
from fpd.web.permissions import Permission
from fpd.web.rendering import done, link, page
from fpd.web.visit import Visit
from fpd.web.wording import words

PAGE_PEOPLE = 50
LATEST_TOUCHES = 8
DETAILS = ("name", "card", "groups", "valid_from", "valid_until")
NOBODY = Person(person="", opaque_id="", suspended=False, fingers=())


@get("/people", needs=Permission.VIEW)
async def people(request: Visit) -> Response[str]:
    offset = read_count(request.asked("offset"), "The offset")
    group = request.asked("group") or None
    found = await request.fpd.find_people(request.asked("q"), group=group, offset=offset, limit=PAGE_PEOPLE)
    groups = await request.site.groups()
    status = await request.site.status()
    return page(
        request, "people", status=status, found=found, groups=groups, offset=offset, page_size=PAGE_PEOPLE
    )


@get("/people/new", needs=Permission.PEOPLE)
async def new_person(request: Visit) -> Response[str]:
    return page(request, "person_form", person=NOBODY, shown=None, groups=await request.site.groups())


@post("/people/new", needs=Permission.PEOPLE)
async def add_person(request: Visit) -> Response[Any]:
    form = await Form.of(request)
    person = form.text("id").strip() or " ".join(form.text("name").split())
    if not person:
        raise BadRequest("Give a name or an id.")
    added = await request.fpd.edit(person, exists=False, **_details(form))
    return done(request, link("/enrol", id=added.person), f"{form.text('name') or person} is added.")


@get("/person", needs=Permission.VIEW)
async def person_page(request: Visit) -> Response[str]:
    person = await request.fpd.person(request.asked("id"))
    touches = request.fpd.find_events(person=person.person, outcomes=LISTED_OUTCOMES, newest_first=True)
    groups = [group for group in await request.site.groups() if group.name in person.groups]
    events = await first_of(touches, LATEST_TOUCHES)
    status = await request.site.status()
    return page(request, "person", status=status, person=person, groups=groups, events=events)


@get("/person/edit", needs=Permission.PEOPLE)
async def edit_page(request: Visit) -> Response[str]:
    person = await request.fpd.person(request.asked("id"))
    shown = msgspec.json.encode({field: getattr(person, field) for field in DETAILS}).decode()
    return page(request, "person_form", person=person, shown=shown, groups=await request.site.groups())


@post("/person/edit", needs=Permission.PEOPLE)
async def edit_person(request: Visit) -> Response[Any]:
    """Sends only what the operator changed, so that a form that lay open undoes nobody else's change."""
    form = await Form.of(request)
    try:
        shown = msgspec.json.decode(form.text("shown"), type=dict[str, str | frozenset[str] | None])
    except msgspec.DecodeError:
        raise BadRequest("This form is incomplete. Load the page again.") from None
    changed = {field: new for field, new in _details(form).items() if _as_shown(new) != shown.get(field)}
    edit = await request.fpd.edit(request.asked("id"), exists=True, **changed)
    return done(
        request, link("/person", id=edit.person), "Saved." if edit.differences else "Nothing changed."
    )


@post("/person/rename", needs=Permission.PEOPLE)
async def rename_person(request: Visit) -> Response[Any]:
    form = await Form.of(request)
    edit = await request.fpd.edit(request.asked("id"), rename=form.text("rename").strip(), exists=True)
    return done(request, link("/person", id=edit.person), f"The id is now {edit.person}.")


@post("/person/suspend", needs=Permission.PEOPLE)
async def suspend(request: Visit) -> Response[Any]:
    result = await request.fpd.suspend(request.asked("id"))
    return done(request, link("/person", id=result.person), "Suspended. No door opens for them now.")


@post("/person/reinstate", needs=Permission.PEOPLE)
async def reinstate(request: Visit) -> Response[Any]:
    result = await request.fpd.reinstate(request.asked("id"))
    return done(request, link("/person", id=result.person), "Reinstated.")


@post("/person/delete", needs=Permission.PEOPLE)
async def delete_person(request: Visit) -> Response[Any]:
    result = await request.fpd.delete(request.asked("id"))
    note = "" if result.erased else " Their prints stay on the disk until another program stops reading it."
    return done(request, "/people", f"{result.person} is deleted.{note}")


@post("/person/delete-finger", needs=Permission.PEOPLE)
async def delete_finger(request: Visit) -> Response[Any]:
    finger = read_choice(request.asked("finger"), Finger, "a finger")
    result = await request.fpd.delete(request.asked("id"), finger)
    if result.person_removed:
        return done(
            request, "/people", f"{result.person} had only that finger and no details, and is deleted."
        )
    return done(request, link("/person", id=result.person), f"{words(finger)} removed.")


def _details(form: Form) -> dict[str, Any]:
    """A field that is missing from the form stays as it is, and an empty one is cleared."""
    details: dict[str, Any] = {
        "name": form.text("name") or None,
        "card": form.text("card") or None,
        "valid_from": read_day(form.text("valid_from"), "The first day"),
        "valid_until": read_day(form.text("valid_until"), "The last day"),
    }
    return {field: value for field, value in details.items() if field in form} | {"groups": _groups(form)}


def _groups(form: Form) -> tuple[str, ...]:
    """No groups means access everywhere, which must be asked for in so many words."""
    if form.text("access") == "everywhere":
        return ()
    if not form.texts("groups"):
        raise BadRequest("Tick at least one group, or choose “Every door, at any time”.")
    return tuple(form.texts("groups"))


def _as_shown(value: object) -> str | frozenset[str] | None:
    if isinstance(value, tuple):
        return frozenset(value)
    return None if value is None else str(value)
