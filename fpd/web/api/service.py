"""The service itself: its status, readers, doors, clock and backups."""

from litestar import delete, get, post
from litestar.params import FromQuery
from litestar.response import Stream

from fpd.protocol import ClockStatus, ReaderStatus, ReplicationStatus, ServiceStatus
from fpd.results import BadRequest, Restoration
from fpd.web import downloads
from fpd.web.permissions import Permission
from fpd.web.protections import MAX_BACKUP_BYTES
from fpd.web.visit import Visit


@get("/status", needs=Permission.VIEW)
async def status(request: Visit) -> ServiceStatus:
    """The readers, the outputs, the gallery by partition, counters and latencies."""
    return await request.site.fresh_status()


@post("/unlock", needs=Permission.ADMIN, status_code=204)
async def unlock(request: Visit, reader: FromQuery[str]) -> None:
    """Opens that reader's door as a match would."""
    known = [each.reader for each in (await request.site.fresh_status()).readers]
    if reader not in known:
        raise BadRequest(f"There is no reader “{reader}”. Known: {', '.join(known) or 'none'}.")
    await request.fpd.unlock(reader)


@delete("/reader", needs=Permission.ADMIN, status_code=200)
async def forget_reader(request: Visit, reader: FromQuery[str]) -> list[ReaderStatus]:
    """Removes a reader that is gone for good from the known ones. Gives those that remain."""
    return await request.fpd.forget_reader(reader)


@post("/clock/confirm", needs=Permission.ADMIN, status_code=200)
async def confirm_clock(request: Visit) -> ClockStatus:
    """Says that the time is right, on a board that cannot know. It holds until the board restarts."""
    return await request.fpd.confirm_clock()


@post("/promote", needs=Permission.ADMIN, status_code=200)
async def promote(request: Visit, force: FromQuery[bool] = False) -> ReplicationStatus | None:
    """Makes this replica the site's primary."""
    return await request.fpd.promote(force=force)


@post("/backup", needs=Permission.ADMIN, status_code=200, media_type="application/octet-stream")
async def backup(request: Visit) -> Stream:
    """One file with the gallery, the event log and the TCP keys."""
    return await downloads.backup(request)


@post("/restore", needs=Permission.ADMIN, status_code=200, request_max_body_size=MAX_BACKUP_BYTES)
async def restore(request: Visit, replace: FromQuery[bool] = False) -> Restoration:
    """Replaces the gallery with the backup that is the request's body."""
    return await downloads.restore(request, replace)
