"""A reader's touch in, its events out: the verdict, then whose finger it is."""

import logging

from msgspec.structs import asdict

from fpd.errors import TimedOut
from fpd.events import Classified, Expired, Identified, TouchesLost, TouchFailed
from fpd.registry.registry import Registry
from fpd.results import BadImage, FpdError
from fpd.service.lanes import Lane
from fpd.service.link import Touch
from fpd.service.publisher import Publisher
from fpd.service.readers import Reader

logger = logging.getLogger(__name__)


class Touches:
    def __init__(self, registry: Registry, publisher: Publisher, lane: Lane, valid_s: float) -> None:
        self._registry, self._publisher, self._lane, self._valid_s = registry, publisher, lane, valid_s

    async def answer(self, reader: Reader, touch: Touch) -> None:
        """Every touch ends in an event."""
        reader.touches += 1
        self._publisher.counters["touches"] += 1
        if touch.lost:
            logger.warning("Reader %s had no room to keep %d touches.", reader.name, touch.lost)
            self._publisher.counters["lost"] += touch.lost
            self._publisher.publish(TouchesLost(reader=reader.name, count=touch.lost))
        try:
            await self._identify(reader, touch)
        except Exception as error:
            if not isinstance(error, BadImage):
                logger.error("A touch was not answered: %s", error, exc_info=not isinstance(error, FpdError))
            self._fail(
                reader, touch, error if isinstance(error, FpdError) else FpdError("the matcher failed")
            )

    async def _identify(self, reader: Reader, touch: Touch) -> None:
        publisher, name = self._publisher, _name(reader, touch)
        if touch.error is not None:
            raise BadImage(touch.error)
        if not touch.probe or self._age_s(touch) > self._valid_s:
            return self._expire(reader, touch)
        probe, lease = touch.probe.unpack(), reader.lease
        enrolment = bool(lease or touch.lease)
        publisher.publish(
            Classified(
                reader=reader.name, touch=name, file=touch.file, enrolment=enrolment, **vars(probe.verdict)
            )
        )
        if lease and lease.id == touch.lease:
            await lease.offer(probe, touch.outline)
        if enrolment:
            return None
        reader.tell_waiters(probe)
        arrived_s = self._age_s(touch)
        found = await self._lane.run(self._registry.identify, probe)
        if (age_s := self._age_s(touch)) > self._valid_s:
            return self._expire(reader, touch)
        left_s = self._valid_s - age_s
        publisher.publish(
            Identified(reader=reader.name, touch=name, file=touch.file, valid_s=left_s, **asdict(found))
        )
        publisher.counters[found.status.value] += 1
        publisher.time("verdict", arrived_s)
        publisher.time("search", age_s - arrived_s)
        publisher.time("answer", age_s)
        logger.debug("Touch %s: %s after %.0f ms.", name, found.status, 1000 * age_s)
        return None

    def _age_s(self, touch: Touch) -> float:
        return max(0.0, self._publisher.clock() - touch.clock)

    def _expire(self, reader: Reader, touch: Touch) -> None:
        waited_s = self._age_s(touch)
        logger.warning("A touch on reader %s expired after %.1f s.", reader.name, waited_s)
        self._publisher.counters["expired"] += 1
        self._publisher.publish(
            Expired(reader=reader.name, touch=_name(reader, touch), file=touch.file, waited_s=waited_s)
        )
        self._tell(reader, touch, TimedOut("The touch took too long to arrive. Try again."))

    def _fail(self, reader: Reader, touch: Touch, error: FpdError) -> None:
        self._publisher.counters["errors"] += 1
        self._publisher.publish(
            TouchFailed(reader=reader.name, touch=_name(reader, touch), file=touch.file, reason=str(error))
        )
        self._tell(reader, touch, error)

    def _tell(self, reader: Reader, touch: Touch, error: FpdError) -> None:
        if reader.lease:
            reader.lease.advise(error.code, str(error))
        elif not touch.lease:
            reader.tell_waiters(error)


def _name(reader: Reader, touch: Touch) -> str:
    return f"{reader.report.session}-{touch.number}"
