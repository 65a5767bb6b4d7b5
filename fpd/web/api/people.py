"""People, their fingers and their records."""

from collections.abc import AsyncGenerator
from datetime import date

from litestar import delete, get, patch, post
from litestar.datastructures import UploadFile
from litestar.openapi import ResponseSpec
from litestar.params import FromQuery, JSONBody, MultipartBody
from litestar.response import Stream
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import asdict

from fpd.access import Edit, Edits, PeoplePage, PersonChange
from fpd.protocol import MAX_MESSAGE_BYTES, Progress
from fpd.results import DEFAULT_FINGER, Deletion, Enrolment, Finger, Person, Record, Suspension
from fpd.web.api.parameters import Count, Limit, PersonId, RequestId, WaitS
from fpd.web.enrolling import enrol_live
from fpd.web.permissions import Permission
from fpd.web.protections import MAX_FORM_BYTES, MAX_PRINTS_BYTES
from fpd.web.streams import JSON_LINES, json_lines
from fpd.web.visit import Visit


class Details(Struct, forbid_unknown_fields=True):
    """A field that is left out stays as it is, and null clears one. No groups means every door."""

    rename: str | UnsetType = UNSET
    name: str | UnsetType | None = UNSET
    card: str | UnsetType | None = UNSET
    groups: list[str] | UnsetType = UNSET
    valid_from: date | UnsetType | None = UNSET
    valid_until: date | UnsetType | None = UNSET


class Exported(Struct):
    person: str
    records: list[Record]


class Impressions(Struct, forbid_unknown_fields=True):
    image: list[UploadFile]


@get("/people", needs=Permission.VIEW)
async def find_people(
    request: Visit,
    search: FromQuery[str] = "",
    group: FromQuery[str | None] = None,
    offset: Count = 0,
    limit: Limit = 50,
) -> PeoplePage:
    """A page of those whose id, name or card has every word of `search`, in the order of their names."""
    return await request.fpd.find_people(search, group=group, offset=offset, limit=limit)


@get(
    "/people/all",
    needs=Permission.VIEW,
    responses={200: ResponseSpec(Person, False, "One person a line.", JSON_LINES)},
)
async def people(request: Visit) -> Stream:
    """Everyone, in no useful order."""
    await request.site.status()  # a service that is away fails here, with a status of its own
    return json_lines(request, request.fpd.people())


@patch("/people", needs=Permission.PEOPLE, request_max_body_size=MAX_MESSAGE_BYTES)
async def edit_people(
    request: Visit, data: JSONBody[list[PersonChange]], dry_run: FromQuery[bool] = False
) -> Edits:
    """Makes many changes or, if one has a problem, none. See `applied`."""
    return await request.fpd.edit_people(data, dry_run=dry_run)


@get("/person", needs=Permission.VIEW)
async def person(request: Visit, who: PersonId) -> Person:
    """One person and their fingers."""
    return await request.fpd.person(who)


@patch("/person", needs=Permission.PEOPLE)
async def edit(
    request: Visit, who: PersonId, data: JSONBody[Details], exists: FromQuery[bool | None] = None
) -> Edit:
    """Changes a person, or adds an unknown one. `exists` requires that they are known, or new."""
    return await request.fpd.edit(who, exists=exists, **asdict(data))


@delete("/person", needs=Permission.PEOPLE, status_code=200, operation_id="delete")
async def delete_person(
    request: Visit, who: PersonId, finger: FromQuery[Finger | None] = None, request_id: RequestId = ""
) -> Deletion:
    """Erases a person, or one of their fingers."""
    return await request.fpd.delete(who, finger, request_id=request_id)


@post("/person/suspend", needs=Permission.PEOPLE, status_code=200)
async def suspend(request: Visit, who: PersonId) -> Suspension:
    """From now on their prints are reported as `suspended`, never as a match."""
    return await request.fpd.suspend(who)


@post("/person/reinstate", needs=Permission.PEOPLE, status_code=200)
async def reinstate(request: Visit, who: PersonId) -> Suspension:
    """Undoes a suspension."""
    return await request.fpd.reinstate(who)


@post(
    "/person/enrol",
    needs=Permission.PEOPLE,
    status_code=200,
    request_max_body_size=MAX_PRINTS_BYTES + MAX_FORM_BYTES,
)
async def enrol(
    request: Visit,
    who: PersonId,
    data: MultipartBody[Impressions],
    finger: FromQuery[Finger] = DEFAULT_FINGER,
    dpi: FromQuery[float] = 500,
    replace: FromQuery[bool] = False,
    request_id: RequestId = "",
) -> Enrolment:
    """Enrols images of one finger. They were stored only if the status is `enrolled`."""
    images = [await image.read() for image in data.image]
    return await request.fpd.enrol(
        who, images, finger=finger, dpi=dpi, replace=replace, request_id=request_id
    )


@post(
    "/person/enrol-live",
    needs=Permission.PEOPLE,
    status_code=200,
    operation_id="enrol_live",
    responses={200: ResponseSpec(Progress, False, "One step a line; the last has the result.", JSON_LINES)},
)
async def enrol_at_reader(
    request: Visit,
    who: PersonId,
    finger: FromQuery[Finger] = DEFAULT_FINGER,
    replace: FromQuery[bool] = False,
    reader: FromQuery[str | None] = None,
    wait_s: WaitS = 60,
    guided: FromQuery[bool] = False,
) -> Stream:
    """Enrols a finger at a reader. Closing the connection cancels it."""
    return json_lines(request, enrol_live(request.fpd, who, finger, replace, reader, guided, wait_s))


@delete("/enrolment", needs=Permission.PEOPLE, status_code=200)
async def cancel_enrolment(request: Visit, lease: FromQuery[str]) -> Enrolment | None:
    """Frees the reader at once. Gives null, or the result if it was too late to cancel."""
    return await request.fpd.cancel_enrolment(lease)


@post(
    "/person/records/import",
    needs=Permission.PEOPLE,
    status_code=200,
    request_max_body_size=MAX_MESSAGE_BYTES,
)
async def import_records(
    request: Visit,
    who: PersonId,
    data: JSONBody[list[Record]],
    replace: FromQuery[bool] = False,
    request_id: RequestId = "",
) -> list[Enrolment]:
    """Enrols one person from standard records of minutiae or of images, in base64."""
    return await request.fpd.import_records(who, data, replace, request_id=request_id)


@post("/person/records/export", needs=Permission.ADMIN, status_code=200)
async def export_records(request: Visit, who: PersonId) -> list[Record]:
    """One person's templates as ISO 19794-2 records in base64."""
    return await request.fpd.export_records(who)


@post(
    "/people/records/export",
    needs=Permission.ADMIN,
    status_code=200,
    responses={200: ResponseSpec(Exported, False, "One person a line.", JSON_LINES)},
)
async def export_people(request: Visit, data: JSONBody[list[str]]) -> Stream:
    """The records of each of these people, in order. Someone who is not enrolled has none."""

    async def exported() -> AsyncGenerator[Exported, None]:
        async for who, records in request.fpd.export_people(data):
            yield Exported(who, records)

    return json_lines(request, exported())
