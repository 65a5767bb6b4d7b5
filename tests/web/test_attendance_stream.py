import asyncio
from datetime import date

import msgspec
import pytest
from msgspec.structs import replace

from fpd.attendance import Attendance, WorkDay
from fpd.web.api import attendance_stream as module

DAY = WorkDay(day=date(2031, 5, 1), person=None, name=None, opaque_id="", hours=0.0, shifts=())


@pytest.mark.parametrize(("held", "order"), [(2, "cdab"), (100, "abcd")])
def test_pages_make_one_attendance_that_is_sorted_as_far_as_it_is_held(held, order, monkeypatch):
    async def pages():
        for names in ("", "dc", "b", "a", ""):
            days = tuple(replace(DAY, person=name) for name in names)
            yield Attendance(days=days, notes=("Some are left out.",))

    async def read():
        stream = await module.attendance_stream(pages())
        return b"".join([piece async for piece in stream.iterator])

    monkeypatch.setattr(module, "SORTED_DAYS", held)
    sheet = msgspec.json.decode(asyncio.run(read()), type=Attendance)
    assert ("".join(day.person for day in sheet.days), sheet.notes) == (order, ("Some are left out.",))
