"""What the primary knows of its replicas, from the report that each sends every second."""

import logging
import math
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace
from nats.aio.msg import Msg

from fpd.events import ScannerState
from fpd.gallery.sharing import PERSON, Membership, Tallies
from fpd.protocol import SILENCE_S, ReaderStatus, ReplicaStatus, now
from fpd.results import BadRequest, GalleryError
from fpd.service.replication import joining
from fpd.service.replication.collecting import Collector
from fpd.service.replication.member import Member
from fpd.service.replication.messages import Answer, Report
from fpd.service.replication.store import REPORTS_SUBJECT, Store

KNOWN = "replicas"
MAX_REPLICAS = 256
SAVE_EVERY_S = 60.0
RESEND_EVERY_S = 3600.0  # at most, however often a replica asks

logger = logging.getLogger(__name__)


@dataclass
class Follower:
    """Times are by `now`."""

    report: Report
    heard_at: float
    in_step_at: float  # when it last had all that the primary had
    position: int  # the primary's, when it reported
    last_event: int = 0  # of its own, in the primary's log


class Followers:
    """A replica stays known, also over restarts, until it is forgotten."""

    def __init__(self, member: Member) -> None:
        self._member = member
        self._log = member.publisher.log
        self._known: dict[str, Follower] = {}
        self._saved_at = now()
        self._resent_at = -math.inf
        self.wants_everything = False
        saved_at, known = self._log.recall(KNOWN, tuple[float, list[Follower]]) or (0.0, [])
        shift = now() - max(time.time() - saved_at, 0)
        for follower in known:  # which have their times from the moment of saving
            follower.heard_at += shift
            follower.in_step_at += shift
            self._known[follower.report.id] = follower

    async def answer_reports(self, store: Store, collector: Collector) -> None:
        await store.client.subscribe(REPORTS_SUBJECT, cb=partial(self._answer, store, collector))

    def take_wish(self) -> bool:
        """Whether a replica has asked for everything again."""
        wanted = self.wants_everything
        self.wants_everything = False
        return wanted

    def forget(self, board: str) -> bool:
        """False if no replica has that name, or only a reader of this board is meant."""
        id = next((id for id, name in self._names().items() if name == board), None)
        if id is None:
            return False
        if now() - self._known[id].heard_at <= SILENCE_S:
            if any(each.reader == board for each in self._member.readers.statuses()):
                return False
            raise BadRequest(f"The replica {board} is connected. Stop its matcher first.")
        del self._known[id]
        self.save()
        return True

    def statuses(self, unsent: int) -> list[ReplicaStatus]:
        membership, tallies = self._member.state()
        statuses = []
        for id, name in self._names().items():
            follower = self._known[id]
            report = follower.report
            is_in_step = self._note_step(follower, membership, tallies)
            behind = unsent + report.pending + max(membership.position - follower.position, 0)
            statuses.append(
                ReplicaStatus(
                    board=name,
                    last_contact_s=now() - follower.heard_at,
                    behind=0 if is_in_step else max(behind, 1),
                    lag_s=now() - follower.in_step_at if not is_in_step else 0.0,
                    events_waiting=max(report.last_event - follower.last_event, 0),
                    readers=report.readers if now() - follower.heard_at <= SILENCE_S else _unheard(report),
                    problem=report.problem,
                )
            )
        return sorted(statuses, key=lambda status: status.board)

    def maintain(self) -> None:
        """Each second, so that an absent replica's lag counts from the first change that it missed."""
        membership, tallies = self._member.state()
        for follower in self._known.values():
            self._note_step(follower, membership, tallies)
        if self._known and now() - self._saved_at > SAVE_EVERY_S:
            self.save()

    def save(self) -> None:
        moment = self._saved_at = now()
        known = [
            Follower(
                each.report, each.heard_at - moment, each.in_step_at - moment, each.position, each.last_event
            )
            for each in self._known.values()
        ]
        with suppress(GalleryError):
            self._log.note({KNOWN: (time.time(), known)})

    async def _answer(self, store: Store, collector: Collector, message: Msg) -> None:
        report = store.key.open(REPORTS_SUBJECT, message.data, Report)
        if report is None or not message.reply.startswith("_INBOX."):  # or it could write as the primary
            return
        with self._member.registry.gallery.reading() as transaction:
            membership = transaction.sharing.membership()
            assert membership
            answer = Answer(
                nonce=report.nonce,
                time=time.time(),
                site=membership.site,
                store=membership.store,
                tallies=transaction.sharing.tallies(),
                has_sent_all=not transaction.sharing.unsent(limit=1),
                last_event=collector.last_event_of(report.id),
                has_read_events=collector.is_drained,
            )
        await message.respond(store.key.seal(REPORTS_SUBJECT, answer))
        if report.site == membership.site:
            self._receive(report, membership.position, answer.last_event)
            if any(item.startswith(PERSON) for item in report.kept):
                await self._suspend_kept(report)

    async def _suspend_kept(self, report: Report) -> None:
        gallery = self._member.registry.gallery
        people = await self._member.run(joining.suspend_kept, gallery, report.kept, report.board)
        for person in people:
            self._member.publisher.withdraw(person)
        if people:
            logger.warning(
                "Suspended %d who had lost a right, as %s knew. See `fpd audit`.", len(people), report.board
            )

    def _receive(self, report: Report, position: int, last_event: int) -> None:
        earlier = self._known.get(report.id)
        if not earlier:
            self._forget_predecessor(report.board)
            if len(self._known) >= MAX_REPLICAS:
                return
        self._known[report.id] = Follower(
            report, now(), earlier.in_step_at if earlier else now(), position, last_event
        )
        if not earlier or len(earlier.report.readers) != len(report.readers):
            self.save()
        if report.wants_everything and now() - self._resent_at > RESEND_EVERY_S:
            self._resent_at = now()
            self.wants_everything = True

    def _forget_predecessor(self, board: str) -> None:
        for id, follower in list(self._known.items()):
            if follower.report.board == board and now() - follower.heard_at > SILENCE_S:
                del self._known[id]

    def _note_step(self, follower: Follower, membership: Membership, tallies: Tallies) -> bool:
        is_in_step = (follower.report.store, follower.report.tallies) == (membership.store, tallies)
        if is_in_step:
            follower.in_step_at = now()
        return is_in_step

    def _names(self) -> dict[str, str]:
        """By id. Boards that share a name are told apart."""
        counts = Counter(follower.report.board for follower in self._known.values())
        boards = {id: follower.report.board for id, follower in self._known.items()}
        return {id: board if counts[board] == 1 else f"{board[:59]}-{id[:4]}" for id, board in boards.items()}


def _unheard(report: Report) -> list[ReaderStatus]:
    detail = "its board is not heard from, but may be working alone"
    return [replace(reader, state=ScannerState.OFFLINE, detail=detail) for reader in report.readers]
