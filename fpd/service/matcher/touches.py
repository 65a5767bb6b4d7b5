"""Answers a reader's touch with its events: the verdict, then whose finger it is."""

import logging
import time
from typing import Any

from msgspec.structs import asdict, replace

from fpd.engine.handlers import Work
from fpd.errors import TimedOut
from fpd.events import Alarm, AlarmKind, Classified, Expired, Identified, TouchesLost, TouchFailed
from fpd.match.probe import Probe
from fpd.protocol import Identify, Verify
from fpd.results import BadImage, FpdError, Identification, Outcome
from fpd.service.matcher.handlers import Matcher
from fpd.service.matcher.reader import Reader, tell
from fpd.service.reader_protocol import ReportedTouch
from fpd.verdict import Reason, Verdict
from sensor.signals import Signal

logger = logging.getLogger(__name__)


class Touches:
    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        self._publisher = matcher.publisher
        self._valid_s = matcher.config.valid_s

    async def answer(self, reader: Reader, touch: ReportedTouch) -> None:
        """Every touch ends in an event."""
        reader.touches += 1
        self._publisher.counters["touches"] += 1
        if touch.lost:
            logger.warning("Reader %s had no room to keep %d touches.", reader.name, touch.lost)
            self._publisher.counters["lost"] += touch.lost
            self._publisher.publish(TouchesLost(reader=reader.name, count=touch.lost))
        try:
            await self._identify(reader, touch)
        except BadImage as error:
            self._fail(reader, touch, error)
        except FpdError as error:
            logger.error("A touch was not answered: %s", error)
            self._fail(reader, touch, error)
        except Exception:
            logger.exception("A touch was not answered.")
            self._fail(reader, touch, FpdError("the matcher failed"))

    async def _identify(self, reader: Reader, touch: ReportedTouch) -> None:
        if touch.error is not None:
            raise BadImage(touch.error)
        if touch.probe is None:
            self._expire(reader, touch, None)
            return
        probe = touch.probe.unpack()
        if self._matcher.replication:
            await self._matcher.replication.until_caught_up()
        # Whoever begins to wait during the search gets the next touch, as this one was not checked for them.
        session = self._matcher.sessions.at(reader)
        waiters = list(reader.waiters)
        searched_at = self._publisher.clock()
        arrived_s = self._age_s(touch)
        found = await self._search(reader, touch, probe)
        age_s = self._age_s(touch)
        if age_s > self._valid_s:
            self._expire(reader, touch, None if touch.lease else found)
            return
        for_enrolment = bool(session or touch.lease)
        if self._matcher.guessing.left_s(reader.name) and not for_enrolment:
            found = Identification(status=Outcome.RETRY, reason=Reason.PAUSED, total=found.total)
        if found.reason is Reason.RESIDUE or found.reason is Reason.PAUSED:
            self._publisher.counters[found.reason.value] += 1
            probe = Probe(Verdict.rejected(found.reason), None, b"", probe.model_version)
        about = self._about(reader, touch)
        self._publisher.publish(Classified(**about | vars(probe.verdict), enrolment=for_enrolment))
        if session and session.request.id == touch.lease:
            await session.add_touch(probe, touch.outline)
        if for_enrolment:
            return
        tell(waiters, probe)
        event = Identified(**about | asdict(found), valid_s=self._valid_s - self._age_s(touch))
        self._publisher.publish(event, searched_at)
        self._matcher.readers.show(reader, self._signal_for(event))
        self._publisher.counters[found.status.value] += 1
        self._publisher.stage_times.add("verdict", arrived_s)
        self._publisher.stage_times.add("search", age_s - arrived_s)
        self._publisher.stage_times.add("answer", age_s)
        self._publisher.reader_times.add(reader.name, age_s)
        logger.debug("Touch %s: %s after %.0f ms.", event.touch, found.status, 1000 * age_s)
        if self._matcher.guessing.note(reader.name, found.status):
            self._raise_alarm(reader)

    def _raise_alarm(self, reader: Reader) -> None:
        guessing = self._matcher.guessing
        detail = f"{guessing.pause_after} unknown fingers in a row; paused for {guessing.pause_s:g} s"
        logger.warning("Reader %s: %s.", reader.name, detail)
        self._publisher.counters["alarms"] += 1
        self._publisher.publish(Alarm(reader=reader.name, kind=AlarmKind.GUESSING, detail=detail))
        self._matcher.readers.show(reader, Signal.REFUSED, guessing.pause_s)

    def _about(self, reader: Reader, touch: ReportedTouch) -> dict[str, Any]:
        """The fields of a `TouchEvent`."""
        touched_at = time.time() - self._age_s(touch)
        return {
            "reader": reader.name,
            "touch": _name(reader, touch),
            "touched_at": touched_at,
            "file": touch.file,
        }

    async def _search(self, reader: Reader, touch: ReportedTouch, probe: Probe) -> Identification:
        """Every touch is searched, even late, for an enrolment or in a pause, since each leaves residue."""
        requests = reader.waiters.values()
        exhaustive = any(isinstance(request, Identify) and request.exhaustive for request in requests)
        claimed = {request.person for request in requests if isinstance(request, Verify)}
        if session := self._matcher.sessions.at(reader):
            claimed.add(session.request.person)
        arguments = reader.name, _name(reader, touch), probe, exhaustive, list(claimed), self._age_s(touch)
        return await self._matcher.executors.run(
            Work.TOUCH, self._matcher.registry.identify_touch, *arguments
        )

    def _signal_for(self, event: Identified) -> Signal:
        """For the event just published. Only one that may open a door is shown as such."""
        if event.status == Outcome.RETRY and event.reason is not Reason.PAUSED:
            return Signal.TRY_AGAIN
        is_withdrawn = self._publisher.log.latest in self._publisher.heartbeat().withdrawn
        if event.status != Outcome.MATCH or is_withdrawn:
            return Signal.REFUSED
        return Signal.LET_IN if event.valid_s > 0 else Signal.TRY_AGAIN

    def _age_s(self, touch: ReportedTouch) -> float:
        return max(0.0, self._publisher.clock() - touch.clock)

    def _expire(self, reader: Reader, touch: ReportedTouch, found: Identification | None) -> None:
        waited_s = self._age_s(touch)
        logger.warning("A touch on reader %s expired after %.1f s.", reader.name, waited_s)
        self._publisher.counters["expired"] += 1
        event = Expired(**self._about(reader, touch), waited_s=waited_s)
        if found is not None and found.person is not None:
            event = replace(
                event,
                person=found.person,
                name=found.name,
                finger=found.finger,
                suspended=found.status is Outcome.SUSPENDED,
                reason=found.reason,
            )
        self._publisher.publish(event)
        self._tell(reader, touch, TimedOut("The touch took too long to arrive. Try again."))

    def _fail(self, reader: Reader, touch: ReportedTouch, error: FpdError) -> None:
        self._publisher.counters["errors"] += 1
        self._publisher.publish(TouchFailed(**self._about(reader, touch), reason=str(error)))
        self._tell(reader, touch, error)

    def _tell(self, reader: Reader, touch: ReportedTouch, error: FpdError) -> None:
        self._matcher.readers.show(reader, Signal.TRY_AGAIN)
        if session := self._matcher.sessions.at(reader):
            session.advise(error.code, str(error))
        elif not touch.lease:
            tell(reader.waiters, error)


def _name(reader: Reader, touch: ReportedTouch) -> str:
    return f"{reader.report.session}-{touch.number}"
