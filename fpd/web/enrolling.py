"""A live enrolment that frees its reader as soon as nobody follows it."""

from collections.abc import AsyncGenerator
from contextlib import suppress

from fpd.client import AsyncClient
from fpd.protocol import Progress, Stage
from fpd.results import Finger, FpdError


async def enrol_live(
    fpd: AsyncClient,
    person: str,
    finger: Finger,
    replace: bool,
    reader: str | None,
    guided: bool,
    wait_s: float = 60,
) -> AsyncGenerator[Progress, None]:
    progress = None
    try:
        async for progress in fpd.enrol_live(
            person, finger=finger, replace=replace, reader=reader, wait_s=wait_s, guided=guided
        ):
            yield progress
    except FpdError:
        progress = None  # the matcher has ended it, or is away
        raise
    finally:
        if progress and progress.stage != Stage.DONE:
            with suppress(FpdError):  # the lease ends by itself anyway
                await fpd.cancel_enrolment(progress.lease)
