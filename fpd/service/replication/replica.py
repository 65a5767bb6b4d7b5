"""A replica's work: it follows the gallery, forwards its events, and learns whether it is up to date."""

import asyncio
import os
import time
from contextlib import suppress
from typing import NamedTuple

import nats.errors

from fpd.gallery.numbering import this_boot
from fpd.gallery.sharing import Contact, Membership, Tallies
from fpd.protocol import SILENCE_S, now
from fpd.results import DiskFull
from fpd.service.replication.following import Following, obstacle_to
from fpd.service.replication.forwarding import Forwarder
from fpd.service.replication.member import Member
from fpd.service.replication.messages import Answer, Head, Report
from fpd.service.replication.store import REPORTS_SUBJECT, Obstacle, StartOver, Store, is_wanted

REPORT_EVERY_S = 1.0
ANSWER_S = 2.0
DIFFERENT_FOR_S = 4.0  # with nothing on its way, before a difference counts as a loss
KEPT_A_REPORT = 500
KEEPS = (
    "It withholds rights that the former primary took away, as from a group. Its `fpd audit` shows "
    "those changes: make them again at the primary."
)
DIFFERS = (
    "This gallery differs from the primary's, though nothing is on its way. If that lasts, one of them was "
    "set back to an old copy: run `fpd promote --force` on the one that is right."
)


class Heard(NamedTuple):
    answer: Answer
    asked_at: float


async def read_head(store: Store, member: Member) -> Head:
    found = await store.find_head()
    if found is None:
        raise Obstacle("No primary has published a gallery in NATS.")
    if found.head is None:
        raise Obstacle("This site key does not open what the primary has published. Check `site_key`.")
    if obstacle := obstacle_to(found.head, member):
        raise obstacle
    return found.head


class Replica:
    """It outlasts connections."""

    def __init__(self, member: Member) -> None:
        self._member = member
        self._board = member.registry.board
        self._forwarder = Forwarder(member)
        self._following: Following | None = None
        self._heard: Heard | None = None
        self._difference: tuple[Tallies, Tallies, float] | None = (
            None  # its own, the primary's, and since when
        )
        self._read_again: str | None = None  # the store that it has read a second time
        self._reads_again = False
        self._wants_everything = False
        self._has_saved_contact = False
        self.caught_up = asyncio.Event()
        self.caught_up.set()

    @property
    def last_answer_s(self) -> float | None:
        return now() - self._heard.asked_at if self._heard else None

    @property
    def pending(self) -> int:
        following = self._following
        return following.rights.pending + following.prints.pending if following else 0

    @property
    def last_event_received(self) -> int | None:
        return self._heard.answer.last_event if self._heard else None

    async def run(self, store: Store) -> None:
        try:
            head = await read_head(store, self._member)
        except Obstacle:
            await self.ask(store)  # a board that is being promoted listens for who knows more than it
            raise
        following = self._following = await Following.open(self._member, store, head, self._reads_again)
        self._reads_again = False
        self._difference = None
        self._set_catching_up(following.rights.pending > 0)
        try:
            if self._board.last_contact(self._member.membership()) is None:
                await self._report(store, following)  # so that the first people to arrive may come in
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(following.run())
                tasks.create_task(self._catch_up(following))
                tasks.create_task(self._keep_checking(following))
                tasks.create_task(self._keep_reporting(store, following))
                tasks.create_task(self._forwarder.run(store))
        finally:
            self._following = None
            self._set_catching_up(False)

    async def ask(self, store: Store) -> Answer | None:
        """None if no primary of this site answers."""
        membership, tallies = self._member.state()
        readers = self._member.readers.statuses()
        report = Report(
            nonce=os.urandom(16),
            site=membership.site,
            id=self._member.id,
            board=self._member.settings.board,
            store=membership.store,
            tallies=tallies,
            pending=self.pending,
            last_event=self._member.publisher.log.last_stored,
            readers=readers,
            problem=self._problem(membership) or self._member.publisher.log.failure,
            newest=membership.newest,
            kept=sorted(membership.kept, reverse=True)[:KEPT_A_REPORT],  # people first
            wants_everything=self._wants_everything,
        )
        with suppress(nats.errors.NoRespondersError, TimeoutError):
            reply = await store.client.request(
                REPORTS_SUBJECT, store.key.seal(REPORTS_SUBJECT, report), ANSWER_S
            )
            answer = store.key.open(REPORTS_SUBJECT, reply.data, Answer)
            if answer and (answer.nonce, answer.site) == (report.nonce, membership.site):
                return answer
        return None

    async def save_contact(self) -> None:
        contact = self._board.last_contact(self._member.membership())
        with suppress(DiskFull):
            await self._member.run(lambda: self._member.update(contact=contact))

    def _problem(self, membership: Membership) -> str | None:
        if membership.kept:
            return KEEPS
        return DIFFERS if self._wants_everything else None

    def _set_catching_up(self, is_so: bool) -> None:
        self._board.is_catching_up = is_so
        if is_so:
            self.caught_up.clear()
        else:
            self.caught_up.set()

    async def _catch_up(self, following: Following) -> None:
        await following.rights.drained.wait()
        if following.head.is_complete:
            await following.sweep()
        await self._check(following)
        self._set_catching_up(False)
        await following.until_drained()
        self._member.started.set()

    async def _keep_checking(self, following: Following) -> None:
        while is_wanted():
            await following.applied.wait()
            following.applied.clear()
            await self._check(following)

    async def _keep_reporting(self, store: Store, following: Following) -> None:
        while is_wanted():
            await self._report(store, following)
            await self._check(following)
            await asyncio.sleep(REPORT_EVERY_S)

    async def _report(self, store: Store, following: Following) -> None:
        asked_at = now()
        answer = await self.ask(store)
        if answer is None:
            self._difference = None
            if (self.last_answer_s or SILENCE_S) >= SILENCE_S:
                self._member.note_problem(f"The primary, {following.head.primary}, does not answer.")
            return
        if answer.store != following.head.store:
            await asyncio.sleep(REPORT_EVERY_S / 10)  # the primary is about to say so in the stream
            raise StartOver
        self._heard = Heard(answer, asked_at)
        self._forwarder.hear(answer)
        self._look_for_loss(following, answer)
        self._member.note_problem(DIFFERS if self._wants_everything else None)

    async def _check(self, following: Following) -> None:
        """It is up to date as of the last report, if it now has the rights that the primary had then."""
        heard = self._heard
        is_of_this_store = heard is not None and heard.answer.store == following.head.store
        has_all_rights = (
            is_of_this_store and heard and heard.answer.tallies.rights == self._member.state()[1].rights
        )
        if has_all_rights or (following.head.is_complete and following.rights.drained.is_set()):
            await following.sweep()
        if not (heard and has_all_rights):
            return
        membership, tallies = self._member.state()
        if tallies == heard.answer.tallies and not membership.was_whole:
            await self._member.run(lambda: self._member.update(was_whole=True))
        trusts_own_clock = self._member.registry.clock.problem() is None
        then = time.time() - (now() - heard.asked_at) if trusts_own_clock else heard.answer.time
        was_out_of_date = self._board.is_out_of_date()
        self._board.contact = Contact(then, this_boot(), heard.asked_at)
        if was_out_of_date or not self._has_saved_contact:
            self._has_saved_contact = True
            await self.save_contact()

    def _look_for_loss(self, following: Following, answer: Answer) -> None:
        """First it reads the stream again. If that does not help, it asks the primary for everything."""
        own = self._member.state()[1]
        if own == answer.tallies:
            self._wants_everything = False
        if own == answer.tallies or not (answer.has_sent_all and following.is_drained):
            self._difference = None
        elif self._difference is None or self._difference[:2] != (own, answer.tallies):
            self._difference = own, answer.tallies, now()
        elif now() - self._difference[2] > DIFFERENT_FOR_S and self._read_again == answer.store:
            self._wants_everything = True
        elif now() - self._difference[2] > DIFFERENT_FOR_S:
            self._read_again = answer.store
            self._reads_again = True
            raise StartOver
