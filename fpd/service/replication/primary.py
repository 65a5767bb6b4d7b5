"""The primary's work: it holds its claim in JetStream, and sends its outbox there."""

import asyncio
import logging
from contextlib import suppress

from msgspec.structs import replace
from nats.aio.msg import Msg

from fpd.gallery.sharing import TERMS_A_TENURE, Membership, Version
from fpd.protocol import Role
from fpd.results import DiskFull
from fpd.service.replication import joining
from fpd.service.replication.broadcasting import Broadcaster
from fpd.service.replication.collecting import Collector
from fpd.service.replication.copies import change_of
from fpd.service.replication.followers import Followers
from fpd.service.replication.member import Member
from fpd.service.replication.messages import Head
from fpd.service.replication.store import (
    GALLERY,
    HEAD_SUBJECT,
    FoundHead,
    Obstacle,
    StartOver,
    Store,
    is_wanted,
    wait_for,
)

BATCH = 200  # items, which is what a suspension may wait for
BATCH_BYTES = 1 << 20
IDLE_S = 1.0  # after which it checks that JetStream still has what it sent

logger = logging.getLogger(__name__)


class Contested(Obstacle):
    """JetStream names another primary, which this board may not simply follow."""


def head_of(membership: Membership, start: int) -> Head:
    return Head(
        site=membership.site,
        claim=membership.claim,
        term=membership.term,
        store=membership.store,
        primary=membership.primary,
        start=start,
    )


class Primary:
    """For one connection."""

    def __init__(self, member: Member, store: Store, followers: Followers, broadcaster: Broadcaster) -> None:
        self._member = member
        self._gallery = member.registry.gallery
        self._store = store
        self._followers = followers
        self._broadcaster = broadcaster
        self._position = 0

    async def run(self) -> None:
        await self._store.create_streams()
        with self._member.watching_writes() as changed:

            async def hear_head(message: Msg) -> None:
                changed.set()

            await self._store.client.subscribe(HEAD_SUBJECT, cb=hear_head)
            head = await self._hold_claim()
            self._broadcaster.claim = head.claim
            collector = Collector(self._member, self._store)
            await self._followers.answer_reports(self._store, collector)
            self._member.note_problem(None)
            self._member.started.set()
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._send(head, changed))
                tasks.create_task(collector.run())

    async def _hold_claim(self) -> Head:
        """Goes on where JetStream has all that was sent, and otherwise starts sending everything again."""
        last = await self._store.last_sequence() or 0
        found = await self._store.find_head()
        membership = self._member.membership()
        head = found.head if found else None
        if found and found.claim != membership.claim:
            await self._check_is_superseded(found, membership)
        elif head and await self._is_set_back(head, membership, last):
            await self._member.run(joining.fence_outdated, self._gallery)
            raise StartOver
        wants_everything = self._followers.take_wish()
        if head and _is_of(head, membership) and last >= membership.position and not wants_everything:
            self._position = last
            if head.primary != membership.primary:
                head = replace(head, primary=membership.primary)
                await self._publish_head(head)
            return head
        membership = await self._member.run(self._send_again)
        head = head_of(membership, start=last + 1)
        self._position = last
        await self._publish_head(head)
        logger.info("Sending the whole gallery to NATS.")
        return head

    async def _check_is_superseded(self, found: FoundHead, membership: Membership) -> None:
        """Returns only if `found` is the claim of an earlier primary."""
        head = found.head
        if head is None:
            raise Contested("NATS holds a site that this site key does not open. Check `site_key`.")
        if head.site != membership.site:
            raise Contested(
                f"NATS holds another site, whose primary is {head.primary}. To join that, give this board "
                'a new gallery and role = "replica". To replace it, run `fpd promote --force`.'
            )
        if head.term // TERMS_A_TENURE >= membership.term // TERMS_A_TENURE:
            await self._member.run(joining.give_way, self._gallery, head, self._member.registry.clock.zone)
            self._member.publisher.withdraw(None)
            raise StartOver

    async def _is_set_back(self, head: Head, membership: Membership, last: int) -> bool:
        """Past its position, JetStream may have one batch that was sent just before a crash, but no news."""
        if head.term != membership.term:
            return head.term > membership.term
        known = membership.position if head.store == membership.store else head.start
        for sequence in range(last, max(known, last - 2 * BATCH), -1):
            if change := await self._store.change_at(sequence):
                with self._gallery.reading() as transaction:
                    if change.version > transaction.sharing.version(change.item):
                        return True
        return False

    async def _send(self, head: Head, changed: asyncio.Event) -> None:
        is_tidy = False
        while is_wanted():
            changed.clear()
            membership, items, messages = await self._member.run(self._read_outbox)
            if not _is_of(head, membership) or self._followers.wants_everything:
                raise StartOver
            if messages:
                await self._broadcaster.send_new()  # a replica's consumer may have been on a lost server
                self._position = await self._store.publish(messages, self._position)
                await self._member.run(self._mark_sent, head, items)
                continue
            if not head.is_complete:
                head = replace(head, is_complete=True)
                await self._publish_head(head)
            if not is_tidy and head.start > 1:  # what is left of an earlier term or key
                await self._store.jetstream.purge_stream(GALLERY, seq=head.start)
            is_tidy = True
            if await self._store.last_sequence() != self._position:
                raise StartOver
            await wait_for(changed, IDLE_S)

    async def _publish_head(self, head: Head) -> None:
        self._position = await self._store.publish_head(head, self._position)
        with suppress(DiskFull):
            await self._member.run(self._mark_sent, head, [])

    def _send_again(self) -> Membership:
        with self._gallery.writing() as transaction:
            membership = transaction.sharing.membership()
            if not membership or membership.role is not Role.PRIMARY:
                raise StartOver
            return transaction.sharing.send_again(membership)

    def _read_outbox(self) -> tuple[Membership, list[tuple[str, Version]], list[tuple[str, bytes]]]:
        messages = []
        size = 0
        with self._gallery.reading() as transaction:
            membership = transaction.sharing.membership()
            assert membership
            items = transaction.sharing.unsent(BATCH)
            for item, version in items:
                subject, sealed = self._store.seal(change_of(transaction, membership, item, version))
                messages.append((subject, sealed))
                size += len(sealed)
                if size >= BATCH_BYTES:
                    break
        return membership, items[: len(messages)], messages

    def _mark_sent(self, head: Head, items: list[tuple[str, Version]]) -> None:
        with self._gallery.writing() as transaction:
            membership = transaction.sharing.membership()
            if membership and _is_of(head, membership):  # or a restore has come between
                transaction.sharing.mark_sent(items)
                if not transaction.sharing.has_unsent_changes():
                    membership = replace(membership, audit_sent=transaction.audit_log.last_number())
                transaction.sharing.save(replace(membership, position=self._position))


def _is_of(head: Head, membership: Membership) -> bool:
    return (head.claim, head.term, head.store) == (membership.claim, membership.term, membership.store)
