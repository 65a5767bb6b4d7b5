"""Enrols a finger: at a reader, step by step and ending with a test touch, or from files."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from litestar import Response, get, post
from litestar.response import Stream
from msgspec import Struct
from msgspec.structs import replace

from fpd.client import AsyncClient
from fpd.errors import TimedOut
from fpd.events import ScannerState
from fpd.protocol import Progress, Stage
from fpd.results import DEFAULT_FINGER, BadImage, BadRequest, Enrolment, Finger, Outcome, Refusal, advice_for
from fpd.web.enrolling import enrol_live
from fpd.web.forms import Form, read_choice, read_dpi
from fpd.web.permissions import Permission
from fpd.web.protections import MAX_FORM_BYTES, MAX_PRINTS_BYTES
from fpd.web.rendering import done, link, page
from fpd.web.streams import json_lines
from fpd.web.visit import Visit
from fpd.web.wording import Tone, counted, is_down, words

TEST_TOUCHES = 5
TEST_WAIT_S = 60
EASIEST_FIRST = [
    Finger(f"{hand}-{finger}")
    for finger in ("index", "middle", "thumb", "ring", "little")
    for hand in ("right", "left")
]


class Step(Struct, frozen=True, kw_only=True):
    """What the page shows. `stage` is a `Stage` short of done, or else test, passed, stored or refused."""

    stage: str
    title: str
    advice: str = ""
    tone: Tone = "plain"
    taken: int = 0
    needed: int = 3
    quality: int | None = None
    outline: tuple[str, ...] = ()
    other_page: str | None = None  # of the person whose print it is already


@get("/enrol", needs=Permission.PEOPLE)
async def enrol_page(request: Visit) -> Response[str]:
    person = await request.fpd.person(request.asked("id"))
    enrolled = [each.finger for each in person.fingers]
    finger = next((each for each in EASIEST_FIRST if each not in enrolled), DEFAULT_FINGER)
    if request.asked("finger"):
        finger = read_choice(request.asked("finger"), Finger, "a finger")
    readers = [
        each for each in (await request.site.status()).readers if each.state != ScannerState.NO_SCANNER
    ]
    readers.sort(key=is_down)
    return page(request, "enrol", person=person, finger=finger, fingers=list(Finger), readers=readers)


@post("/enrol/live", needs=Permission.PEOPLE)
async def enrol_at_reader(request: Visit) -> Stream:
    """The reader is lent for as long as this response is being read."""
    form = await Form.of(request)
    finger = read_choice(form.text("finger"), Finger, "a finger")
    person = await request.fpd.person(request.asked("id"))  # or enrolling would bring a deleted one back
    steps = _steps(request.fpd, person.person, finger, "replace" in form, form.text("reader") or None)
    return json_lines(request, steps)


@post("/enrol/files", needs=Permission.PEOPLE, request_max_body_size=MAX_PRINTS_BYTES + MAX_FORM_BYTES)
async def enrol_from_files(request: Visit) -> Response[Any]:
    form = await Form.of(request)
    finger = read_choice(form.text("finger"), Finger, "a finger")
    names, images = zip(*await form.files("images", "at least one image"), strict=True)
    person = (await request.fpd.person(request.asked("id"))).person
    dpi = read_dpi(form.text("dpi"))
    try:
        result = await request.fpd.enrol(person, images, finger=finger, dpi=dpi, replace="replace" in form)
    except BadImage as error:
        named = re.sub(r"^image (\d+)", lambda found: names[int(found[1]) - 1], str(error))
        raise BadImage(named) from error
    if not result:
        refusal = await _refusal(request.fpd, result)
        raise BadRequest(f"{refusal.title}. {refusal.advice}")
    left_out = "".join(
        f" Left out {names[each.impression]}: {words(each.reason)}." for each in result.skipped
    )
    message = f"{words(finger)} enrolled from {counted(result.impressions, 'image')}.{left_out}"
    return done(request, link("/person", id=person), message)


async def _steps(
    fpd: AsyncClient, person: str, finger: Finger, replaces: bool, reader: str | None
) -> AsyncGenerator[Step, None]:
    async with aclosing(enrol_live(fpd, person, finger, replaces, reader, guided=True)) as steps:
        async for progress in steps:
            if progress.result is None:
                yield _instruction(progress)
    assert progress.result is not None
    if not progress.result:
        yield replace(await _refusal(fpd, progress.result), outline=progress.outline)
        return
    stored = replace(_instruction(progress), stage="test", title="Enrolled. Now try it", tone="good")
    async with aclosing(_test(fpd, progress.result, progress.reader, stored)) as test_steps:
        async for step in test_steps:
            yield step


def _instruction(progress: Progress) -> Step:
    titles = {
        Stage.STARTING: "Waking the scanner",
        Stage.PLACE: "Place the same finger again" if progress.taken else "Place the finger",
        Stage.LIFT: "Lift the finger",
    }
    return Step(
        stage=progress.stage,
        title=titles.get(progress.stage, "Checking for duplicates"),
        advice=" ".join(filter(None, [progress.advice, progress.hint])),
        tone="warn" if progress.advice else "good" if progress.taken else "plain",
        taken=progress.taken,
        needed=progress.needed,
        quality=progress.quality,
        outline=progress.outline,
    )


async def _test(fpd: AsyncClient, enrolled: Enrolment, reader: str, step: Step) -> AsyncGenerator[Step, None]:
    step = replace(step, advice="Touch once more, as on any other day.")
    for _ in range(TEST_TOUCHES):
        yield step
        try:
            found = await fpd.identify(reader=reader, wait_s=TEST_WAIT_S)
        except TimedOut:
            break
        if (found.person, found.finger) == (enrolled.person, enrolled.finger):
            why_not = words(found.reason or found.status).lower()
            advice = (
                "Recognised, and let in." if found else f"Recognised, but not let in here now: {why_not}."
            )
            yield replace(
                step, stage="passed", title="It works", advice=advice, tone="good", quality=found.quality
            )
            return
        advice = "That touch was not recognised as this finger. Try again."
        if found.status == Outcome.RETRY and found.reason:
            advice = found.reason.advice
        step = replace(step, advice=advice, tone="warn", quality=found.quality)
    advice = "No test touch was recognised. If the finger fails at the door, enrol it again."
    yield replace(step, stage="stored", title="Enrolled, but not tested", advice=advice, tone="warn")


async def _refusal(fpd: AsyncClient, result: Enrolment) -> Step:
    step = Step(stage="refused", title="Not enrolled", tone="bad")
    if result.duplicates and result.duplicates[0].person:
        other = await fpd.person(result.duplicates[0].person)
        who = f"{other.name} ({other.person})" if other.name not in (None, other.person) else other.person
        advice = f"It is the {words(result.duplicates[0].finger).lower()} of {who}. Nothing was stored."
        title = "This finger is enrolled already"
        return replace(step, title=title, advice=advice, other_page=link("/person", id=other.person))
    if result.reason == Refusal.ALREADY_ENROLLED:
        return replace(step, advice="That finger was enrolled meanwhile. Load the page again to replace it.")
    return replace(step, advice=advice_for(result.reason or ""))
