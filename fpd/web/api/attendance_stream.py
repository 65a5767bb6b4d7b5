"""Writes an `Attendance` as JSON while its pages arrive, so that a large site's needs little memory."""

from collections.abc import AsyncGenerator, AsyncIterator

import msgspec
from litestar.response import Stream

from fpd.attendance import Attendance, WorkDay, by_person

SORTED_DAYS = 20_000  # that are held at once


async def attendance_stream(pages: AsyncIterator[Attendance]) -> Stream:
    """The first days are awaited here, so that a failure can still have its status."""
    notes: dict[str, None] = {}

    async def next_days() -> bytes:
        days: list[WorkDay] = []
        async for page in pages:
            days += page.days
            notes.update(dict.fromkeys(page.notes))
            if len(days) >= SORTED_DAYS:
                break
        return msgspec.json.encode(sorted(days, key=by_person))[1:-1]

    first = await next_days()

    async def pieces() -> AsyncGenerator[bytes, None]:
        yield b'{"days":[' + first
        while days := await next_days():
            yield b"," + days
        yield b'],"notes":' + msgspec.json.encode(list(notes)) + b',"next":null}'

    return Stream(pieces(), media_type="application/json")
