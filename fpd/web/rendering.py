"""Fills the templates, which escape everything that they are given."""

import hashlib
import re
import zlib
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from litestar import MediaType, Response
from litestar.response import Redirect
from litestar.utils.scope.state import ScopeState
from markupsafe import Markup, escape

import fpd
from fpd import troubles
from fpd.access import DELETED_GROUP
from fpd.time_zones import local_time
from fpd.web import wording
from fpd.web.authentication import leave_message, take_message
from fpd.web.visit import Visit

STATIC = Path(__file__).with_name("static")
AVATAR_COLOURS = 6  # as in the style sheet


def link(path: str, /, **parameters: object) -> str:
    """Ids go in the query, since one may hold any character. What is None or empty is left out."""
    query = urlencode({name: value for name, value in parameters.items() if value not in (None, "")})
    return f"{path}?{query}" if query else path


def page(request: Visit, template: str, status: int = 200, /, **values: object) -> Response[str]:
    token = ScopeState.from_scope(request.scope).csrf_token
    html = _templates.get_template(f"{template}.html").render(
        visitor=request.scope.get("user"),
        path=request.url.path,
        asked=request.asked,
        csrf_token=token if isinstance(token, str) else "",
        message=None if request.is_from_script else take_message(request),
        demo=request.console.demo,
        zone=request.site.zone,
        today=request.site.today(),
        **values,
    )
    return Response(html, media_type=MediaType.HTML, status_code=status)


def done(request: Visit, next_page: str, message: str | None = None) -> Response[Any]:
    """The answer to a form that did its job. A script goes to the next page by itself."""
    request.site.forget_answers()
    if message:
        leave_message(request, message)
    if request.is_from_script:
        return Response(None, status_code=204, headers={"location": next_page})
    return Redirect(next_page, status_code=303)


@jinja2.pass_context
def _clock(context: jinja2.runtime.Context, seconds: float) -> str:
    """With the day, unless that is today."""
    moment = local_time(seconds, context["zone"])
    day = "" if moment.date() == context["today"] else f"{_day(context, moment.date())}, "
    return f"{day}{moment:%H:%M:%S}"


@jinja2.pass_context
def _day(context: jinja2.runtime.Context, day: date | float) -> str:
    if not isinstance(day, date):
        day = local_time(day, context["zone"]).date()
    year = "" if day.year == context["today"].year else f" {day.year}"
    return f"{day.day} {day:%b}{year}"


def _with_code(text: str) -> Markup:
    """The service's messages put commands between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _initials(name: str) -> str:
    return "".join(word[0] for word in re.findall(r"[^\W_]+", name)[:2]).upper() or "?"


def _static_version() -> str:
    """Part of each static file's address, so that a browser may keep them until an upgrade."""
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(STATIC.iterdir()))).hexdigest()[:10]


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    link=link,
    version=fpd.__version__,
    static_version=_static_version(),
    DELETED_GROUP=DELETED_GROUP,
    describe=wording.describe,
    lag_of=troubles.lag_of,
    span=troubles.span,
    site_summary=troubles.summary,
    read_only_note=wording.read_only_note,
    replica_state=wording.replica_state,
    reader_state=wording.reader_state,
    standing=wording.standing,
)
_templates.filters.update(
    clock=_clock,
    day=_day,
    with_code=_with_code,
    initials=_initials,
    words=wording.words,
    with_words=lambda name: (name, wording.words(name)),
    duration=wording.duration,
    counted=wording.counted,
    number="{:,}".format,
    colour=lambda text: zlib.crc32(text.encode()) % AVATAR_COLOURS,
)


def compile_templates() -> None:
    """So that no page is slow the first time."""
    for name in _templates.list_templates():
        _templates.get_template(name)
