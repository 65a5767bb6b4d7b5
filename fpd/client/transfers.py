"""Carries a backup from the matcher to a file on this machine, and back."""

import asyncio
import secrets
import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path

from fpd import protocol
from fpd.client.connection import Requester
from fpd.dump import Assembly
from fpd.errors import UnsupportedVersion
from fpd.files import new_file
from fpd.results import BadRequest, Census, DiskFull, FpdError, Restoration

WHOLE_GALLERY_S = 3600.0  # to copy or check every template, on a slow memory card
DISCARD_S = 0.5  # to get that request out; its reply does not matter


async def download_backup(requester: Requester, path: Path) -> Census:
    try:
        with _needing_a_new_matcher(), new_file(path) as draft, closing(Assembly(draft)) as assembly:
            async with _transfer(requester) as transfer:
                census = await requester.ask(
                    protocol.Backup(transfer, in_parts=True), Census, WHOLE_GALLERY_S
                )
                offset = 0
                while part := await _download(requester, transfer, offset):
                    assembly.add(part)
                    offset += len(part)
            await asyncio.to_thread(assembly.finish)  # seconds, in which the loop may have a door to open
    except sqlite3.Error as error:
        raise DiskFull(f"Cannot write {path}: {error}. Its disk may be full or failing.") from error
    return census


async def upload_backup(requester: Requester, path: Path, replace: bool) -> Restoration:
    with _needing_a_new_matcher(), path.open("rb") as file:
        async with _transfer(requester) as transfer:
            offset = 0
            while True:
                chunk = file.read(protocol.CHUNK_BYTES)
                request = protocol.Upload(transfer, offset)
                await requester.ask_with_attachment(request, protocol.Attachment(chunk), WHOLE_GALLERY_S)
                offset += len(chunk)
                if len(chunk) < protocol.CHUNK_BYTES:
                    break
    return await requester.ask(protocol.Restore(transfer, replace), Restoration, WHOLE_GALLERY_S)


async def _download(requester: Requester, transfer: str, offset: int) -> memoryview:
    request = protocol.Download(transfer, offset, attached=True)
    answer = await requester.ask_with_attachment(request, None, WHOLE_GALLERY_S)
    if answer.attachment is None:
        raise FpdError("The matcher sent no part of the backup.")
    return answer.attachment


@contextmanager
def _needing_a_new_matcher() -> Iterator[None]:
    """These requests are sound, so only an older matcher takes one for none."""
    try:
        yield
    except BadRequest as error:
        if str(error).startswith("Not a request"):
            raise UnsupportedVersion(
                "The matcher is of an older release. Restart it, or upgrade it."
            ) from error
        raise


@asynccontextmanager
async def _transfer(requester: Requester) -> AsyncIterator[str]:
    """A name for a transfer. If that is broken off, the matcher is told, or it would keep it a while."""
    transfer = secrets.token_hex(16)
    try:
        yield transfer
    except BaseException:
        with suppress(FpdError, TimeoutError):
            await asyncio.wait_for(requester.ask(protocol.Discard(transfer), bool), DISCARD_S)
        raise
