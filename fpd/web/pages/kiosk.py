"""A screen beside one reader. It is told what to show, and learns nothing else."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from litestar import Response, get
from litestar.exceptions import NotAuthorizedException
from litestar.response import Redirect, ServerSentEvent
from msgspec import Struct

from fpd import events
from fpd.protocol import NAME_PATTERN
from fpd.results import BadRequest, FpdError, Outcome
from fpd.web.authentication import OPEN
from fpd.web.permissions import Permission
from fpd.web.rendering import page
from fpd.web.site import Site
from fpd.web.streams import server_events
from fpd.web.visit import Visit
from fpd.web.wording import Tone, is_down

COOKIE_KEPT_S = 400 * 86_400  # the most that browsers allow; each showing renews it


class Screen(Struct, frozen=True):
    """An answer is shown for a moment. Anything else stays until the next that is no answer."""

    title: str
    advice: str = ""
    tone: Tone = "plain"
    is_answer: bool = True


READY = Screen("Place your finger", is_answer=False)
OUT_OF_ORDER = Screen("Out of order", "Please ask the staff.", "warn", is_answer=False)
TRY_AGAIN = Screen("Try again", "Lift your finger, and place it again.", "warn")


@get("/kiosk/open", needs=OPEN)
async def open_kiosk(request: Visit) -> Response[Any]:
    """Moves the token from the address to a cookie, and signs out whoever set the screen up."""
    token = request.console.accounts.token(request.asked("key"))
    if token is None or Permission.KIOSK not in token.permissions:
        raise NotAuthorizedException("This kiosk link has been revoked, or is incomplete.")
    request.clear_session()
    return _keeping(request, request.asked("key"), Redirect("/kiosk", status_code=303))


@get("/kiosk", needs=Permission.KIOSK)
async def kiosk(request: Visit) -> Response[Any]:
    response = page(request, "kiosk", reader=_reader(request))
    secret = request.cookies.get(request.console.cookie_name("kiosk"))
    return _keeping(request, secret, response) if secret else response


@get("/kiosk/screens", needs=Permission.KIOSK, skip_session=True)
async def screens(request: Visit) -> ServerSentEvent:
    return server_events(request, _screens(request.site, _reader(request)))


def answer_to(event: events.AnyEvent) -> Screen | None:
    """A refusal names nobody, since others can see the screen."""
    match event:
        case events.Identified(status=Outcome.MATCH):
            return Screen("Welcome", event.name or event.person or "", "good")
        case events.Identified(status=Outcome.RETRY):
            return Screen("Try again", event.reason.advice if event.reason else "", "warn")
        case events.Identified(status=Outcome.NO_MATCH):
            return Screen("Not recognised", "Try again, or ask the staff.", "bad")
        case events.Identified():
            return Screen("No entry", event.reason.advice if event.reason else "Please ask the staff.", "bad")
        case events.Unlocked():
            return Screen("Come in", tone="good")
        case events.Expired() | events.TouchFailed():
            return TRY_AGAIN
    return None


async def _screens(site: Site, reader: str) -> AsyncGenerator[Screen, None]:
    async with aclosing(site.events()) as news:
        first = asyncio.ensure_future(anext(news))  # so that no touch is missed while the state is asked for
        try:
            yield await _resting_screen(site, reader)
            event = await first
        finally:
            first.cancel()
            await asyncio.wait([first])
        while True:
            is_here = getattr(event, "reader", reader) == reader and not getattr(event, "board", None)
            if is_here and isinstance(event, events.Stale):
                yield TRY_AGAIN
            elif is_here and isinstance(event, events.Notice | events.ReaderChanged):
                yield await _resting_screen(site, reader)
            elif is_here and isinstance(event, events.AnyEvent) and (answer := answer_to(event)):
                yield answer
            event = await anext(news)


async def _resting_screen(site: Site, reader: str) -> Screen:
    try:
        readers = (await site.status()).readers
    except FpdError:
        return OUT_OF_ORDER
    return READY if any(each.reader == reader and not is_down(each) for each in readers) else OUT_OF_ORDER


def _reader(request: Visit) -> str:
    """A token's own. An operator may look at any."""
    reader = request.user.reader or request.asked("reader")
    if not re.match(NAME_PATTERN, reader):
        raise BadRequest("Open a kiosk view from the Readers page.")
    return reader


def _keeping(request: Visit, secret: str, response: Response[Any]) -> Response[Any]:
    name = request.console.cookie_name("kiosk")
    secure = request.console.settings.uses_tls
    response.set_cookie(name, secret, max_age=COOKIE_KEPT_S, secure=secure, httponly=True, samesite="lax")
    return response
