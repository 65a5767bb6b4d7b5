"""A live enrolment: a reader is lent to one client, whose person gives touches until enough agree."""

import asyncio
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from fpd.engine.handlers import Work
from fpd.errors import Cancelled, TimedOut, Unavailable
from fpd.events import ScannerState
from fpd.gallery.caller import Caller
from fpd.match.probe import Probe
from fpd.protocol import HEARTBEAT_S, SILENCE_S, BeginEnrolment, Progress, Stage, now
from fpd.registry.impressions import USUAL_TOUCHES, LiveImpressions
from fpd.registry.registry import Registry
from fpd.results import FpdError, Refusal, advice_for, person_id
from fpd.service.matcher.executors import Executors
from fpd.service.matcher.reader import Reader
from fpd.service.matcher.readers import Readers
from fpd.service.transport import Peer
from sensor.signals import Signal

REMEMBERED_S = 60.0  # for a client that missed the last reply to ask again
PATIENCE_S = 30.0  # for each touch beyond the usual ones; without it, those so far are enrolled
# Either of two touches may be the stray one, so nobody is blamed.
DISAGREEMENT = "That touch does not match the others so far. Keep using the finger that you want to enrol."


class EnrolmentSessions:
    """A session is named by the request that began it, its `lease`, and answers only to whoever sent that."""

    def __init__(self, registry: Registry, readers: Readers, executors: Executors) -> None:
        self.registry = registry
        self.readers = readers
        self.executors = executors
        self._sessions: dict[tuple[str, str], EnrolmentSession] = {}  # by actor and lease

    async def begin(self, request: BeginEnrolment, caller: Caller, peer: Peer) -> Progress:
        key = caller.actor, request.id
        if key not in self._sessions:
            arguments = person_id(request.person), request.finger, request.replace
            refusal = await self.executors.run(Work.READ, self.registry.refusal, *arguments)
            if refusal is not None:
                return Progress(
                    lease=request.id, reader=request.reader or "", stage=Stage.DONE, result=refusal
                )
            reader = await self.readers.choose(request.reader, peer)
            self._sessions[key] = EnrolmentSession(self, request, caller, reader)
        return self._sessions[key].progress

    def find(self, caller: Caller, lease: str) -> "EnrolmentSession":
        if session := self._sessions.get((caller.actor, lease)):
            return session
        raise Cancelled("The matcher has no such enrolment; it may have restarted. Check `fpd list`.")

    def at(self, reader: Reader) -> "EnrolmentSession | None":
        return next(
            (each for each in self._sessions.values() if each.reader is reader and each.is_open), None
        )

    def beat(self) -> None:
        for key, session in list(self._sessions.items()):
            session.check_time()
            if not session.is_open and now() - session.polled_at > REMEMBERED_S:
                del self._sessions[key]


class EnrolmentSession:
    def __init__(
        self, sessions: EnrolmentSessions, request: BeginEnrolment, caller: Caller, reader: Reader
    ) -> None:
        self.request = request
        self.reader = reader
        self.progress = Progress(lease=request.id, reader=reader.name)
        self.is_open = True
        self.polled_at = now()
        self._sessions = sessions
        self._caller = caller
        self._impressions = LiveImpressions(request.guided)
        self._error: FpdError | None = None
        self._is_committing = False
        self._accepted_at = now()
        self._changed = asyncio.Event()
        reader.lease = request.id
        reader.on_news = self._follow_reader
        sessions.readers.send_command(reader)

    async def add_touch(self, probe: Probe, outline: tuple[str, ...]) -> None:
        if not self._wants_touches:
            return
        refusal = await self._sessions.executors.run(Work.TOUCH, self._impressions.add, probe)
        if not self._wants_touches:
            return
        if refusal is None:
            self._accepted_at = now()
        else:
            self._sessions.readers.show(self.reader, Signal.TRY_AGAIN)
        needed = self._impressions.needed
        taken = min(len(self._impressions.agreeing), needed)
        if taken == needed:
            stage = Stage.CHECKING
        else:
            stage = Stage.LIFT if self.reader.report.finger_down else Stage.PLACE
        reason = refusal.value if refusal else None
        self._announce(
            stage=stage,
            taken=taken,
            needed=needed,
            hint=self._impressions.hint,
            reason=reason,
            advice=_advice(reason),
            quality=probe.verdict.quality,
            outline=outline,
        )

    def advise(self, reason: str, advice: str) -> None:
        self._announce(reason=reason, advice=advice, quality=None, outline=())

    async def poll(self, step: int) -> Progress:
        """Only a client that has seen the last impression taken, and so is still there, causes the commit."""
        self.polled_at = now()
        has_seen_all = self.is_open and step == self.progress.step
        if has_seen_all and self.progress.stage == Stage.CHECKING and not self._is_committing:
            await self._commit()
            await self._await_release()
        elif has_seen_all:
            self._changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), HEARTBEAT_S)
        if self._error:
            raise self._error
        return self.progress

    async def cancel(self) -> Progress:
        self._fail(Cancelled("The enrolment was cancelled, and nothing was stored."))
        while self.is_open:  # it is too late, and the client gets the commit's result
            self._changed.clear()
            await self._changed.wait()
        await self._await_release()
        return replace(self.progress, stage=Stage.DONE)

    def check_time(self) -> None:
        wait_s = self.request.wait_s
        waited_s = now() - self._accepted_at
        taken = self.progress.taken
        if now() - self.polled_at > SILENCE_S:
            self._fail(Cancelled("The enrolment's client fell silent, and nothing was stored."))
        elif self._wants_touches and taken >= USUAL_TOUCHES and waited_s > min(wait_s, PATIENCE_S):
            self._announce(stage=Stage.CHECKING, needed=taken, hint=None, reason=None, advice=None)
        elif self._wants_touches and waited_s > wait_s:
            self._fail(TimedOut(f"No usable touch came in {wait_s:g} s. Nothing was stored."))

    @property
    def _wants_touches(self) -> bool:
        return self.is_open and self.progress.stage != Stage.CHECKING

    def _follow_reader(self) -> None:
        report = self.reader.report
        if not self.reader.online:
            self._fail(Unavailable(f"Reader {self.reader.name} went offline."))
        elif report.lease != self.request.id or not self._wants_touches:
            return
        elif report.state in (ScannerState.RESTING, ScannerState.UNAVAILABLE):
            self._update(stage=Stage.STARTING, reason=report.state.value, advice=report.detail)
        elif report.state == ScannerState.READY and self.progress.stage == Stage.STARTING:
            self._update(stage=Stage.PLACE, reason=None, advice=None)
        elif self.progress.stage == Stage.LIFT and not report.finger_down:
            self._update(stage=Stage.PLACE)

    async def _commit(self) -> None:
        self._is_committing = True
        request = self.request
        arguments = request.person, request.finger, self._impressions.agreeing, self._caller, request.replace
        try:
            result = await self._sessions.executors.run(
                Work.CHANGE, self._sessions.registry.enrol, *arguments
            )
            self._announce(stage=Stage.DONE, result=result)
            if not result:
                self._sessions.readers.show(self.reader, Signal.REFUSED)
        except FpdError as error:
            self._error = error
        finally:
            self._end()

    def _fail(self, error: FpdError) -> None:
        if self.is_open and not self._is_committing:
            self._error = error
            self._end()

    def _end(self) -> None:
        self.is_open = False
        self._impressions = LiveImpressions()
        self.reader.lease = None
        self.reader.on_news = None
        self._sessions.readers.send_command(self.reader)
        self._changed.set()

    async def _await_release(self) -> None:
        """So that a touch which follows the client's last reply is identified."""

        def is_released() -> bool:
            return not self.reader.online or self.reader.report.lease != self.request.id

        await self._sessions.readers.until(is_released, SILENCE_S)

    def _update(self, **changes: Any) -> None:
        if replace(self.progress, **changes) != self.progress:
            self._announce(**changes)

    def _announce(self, **changes: Any) -> None:
        """A new step, even if it is the same rejection again."""
        self.progress = replace(self.progress, step=self.progress.step + 1, **changes)
        self._changed.set()


def _advice(reason: str | None) -> str | None:
    if reason is None:
        return None
    return DISAGREEMENT if reason == Refusal.DIFFERENT_FINGERS else advice_for(reason)
