"""Has a classifier examine a client's image, or a stored orientation field. The matcher loads no model."""

import asyncio
import logging
import secrets

from msgspec.structs import replace

from fpd.engine.stored_probe import PackedProbe
from fpd.errors import Busy, Unavailable, error_for
from fpd.reports import Explanation
from fpd.service.matcher.reader import Reader
from fpd.service.matcher.readers import Readers
from fpd.service.reader_protocol import JOBS_AT_ONCE, Job, JobResult
from fpd.service.transport import Peer

JOB_S = 60.0  # more than the largest image takes
JOB_TRIES = 2  # no more, in case the image is what stops a classifier

logger = logging.getLogger(__name__)


class Jobs:
    def __init__(self, readers: Readers) -> None:
        self._readers = readers
        self._slots = asyncio.Semaphore(JOBS_AT_ONCE)

    def examiners(self) -> list[Reader]:
        """A client's image leaves this machine only if it has no classifier of its own."""
        online = self._readers.online()
        return [reader for reader in online if not reader.peer.key] or online

    async def examine(self, job: Job, reader: Reader | None = None) -> PackedProbe:
        result = await self._have_done(job, reader)
        if result.probe is None:
            raise Unavailable("The classifier gave no result.")
        return result.probe

    async def explain(self, image: bytes, dpi: float) -> Explanation:
        result = await self._have_done(Job(image=image, dpi=dpi, explain=True), None)
        if not result.explanation:
            raise Unavailable("The classifier cannot explain a print. Upgrade it.")
        return result.explanation

    async def positions(self, record: bytes) -> list[int]:
        result = await self._have_done(Job(image=record, list_only=True), None)
        if not result.positions:
            raise Unavailable("The classifier cannot read an image record. Upgrade it.")
        return result.positions

    async def _have_done(self, job: Job, reader: Reader | None) -> JobResult:
        """Examining changes nothing, so a job that is lost with its classifier is given out again."""
        for _ in range(JOB_TRIES):
            if not reader:
                await self._readers.await_any(
                    self.examiners, "No classifier is connected to examine the image. Start `fpd classifier`."
                )
            async with self._slots:
                chosen = reader or min(self.examiners(), key=lambda each: len(each.jobs), default=None)
                result = await self._give_out(job, chosen) if chosen else None
            if result and result.error:
                raise error_for(result.error.code, result.error.message)
            if result:
                return result
        raise Unavailable("The classifier stopped before it had examined the image.")

    def finish(self, peer: Peer, result: JobResult) -> None:
        for reader in self._readers.online():
            job = reader.jobs.get(result.job)
            if reader.peer == peer and job and not job.done():
                job.set_result(result)

    async def _give_out(self, job: Job, reader: Reader) -> JobResult | None:
        name = secrets.token_hex(8)
        reader.jobs[name] = asyncio.get_running_loop().create_future()
        try:
            if not self._readers.send(reader, replace(job, job=name)):
                raise Busy("The classifier has just stopped. Try again shortly.")
            return await asyncio.wait_for(reader.jobs[name], JOB_S)
        except TimeoutError:
            logger.warning("Reader %s did not examine an image in %g s.", reader.name, JOB_S)
            return None
        finally:
            del reader.jobs[name]
