"""A replica's reading of the gallery's stream: rights first, and prints beside them."""

import asyncio
from contextlib import suppress
from functools import partial

from msgspec.structs import replace
from nats.aio.msg import Msg

from fpd.errors import ConfigError
from fpd.gallery.sharing import Membership
from fpd.protocol import Role
from fpd.service.replication.applying import Applier, with_own_entries
from fpd.service.replication.lane import Lane
from fpd.service.replication.member import Member
from fpd.service.replication.messages import Change, Head
from fpd.service.replication.store import (
    GALLERY,
    HEAD_SUBJECT,
    PRINTS_SUBJECTS,
    RIGHTS_SUBJECTS,
    Obstacle,
    StartOver,
    Store,
)
from fpd.time_zones import zone_named

SWEEP_BATCH = 500


class Following:
    """For one connection."""

    def __init__(self, member: Member, store: Store, head: Head, rights: Lane, prints: Lane) -> None:
        self._member = member
        self._registry = member.registry
        self._store = store
        self.head = head
        self.rights = rights
        self.prints = prints
        self.applied = asyncio.Event()
        self._is_swept = False

    @classmethod
    async def open(
        cls, member: Member, store: Store, head: Head, from_the_start: bool = False
    ) -> "Following":
        membership = member.membership()
        is_known = (head.term, head.store, head.primary) == (
            membership.term,
            membership.store,
            membership.primary,
        )
        if from_the_start or not is_known:
            membership = await member.run(_adopt, member, head, from_the_start)
        rights = await Lane.open(store, GALLERY, RIGHTS_SUBJECTS, membership.position)
        prints = await Lane.open(store, GALLERY, PRINTS_SUBJECTS, membership.prints_position)
        return cls(member, store, head, rights, prints)

    @property
    def is_drained(self) -> bool:
        return self.rights.drained.is_set() and self.prints.drained.is_set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.rights.follow(partial(self._apply, "position")))
            await self.rights.drained.wait()
            tasks.create_task(self.prints.follow(partial(self._apply, "prints_position")))

    async def until_drained(self) -> None:
        while not self.is_drained:
            await self.rights.drained.wait()
            await self.prints.drained.wait()

    async def sweep(self) -> None:
        """Erases what the current term does not have. Call it only when all of its rights have come."""
        while not self._is_swept:
            self._withdraw(await self._member.run(self._sweep_some))

    async def _apply(self, position: str, messages: list[Msg]) -> None:
        is_superseded = False
        for message in messages:
            head = self._store.open_head(message.data) if message.subject == HEAD_SUBJECT else self.head
            if head and head.store == self.head.store:
                self.head = head
            else:
                is_superseded = True
        if is_superseded:  # what came before it still counts, but the position must not pass it
            messages = messages[: [each.subject for each in messages].index(HEAD_SUBJECT)]
        if messages:
            self._withdraw(await self._member.run(self._write, position, messages))
            self.applied.set()
        if is_superseded:
            raise StartOver

    def _withdraw(self, people: set[str | None]) -> None:
        for person in people:
            self._member.publisher.withdraw(person)

    def _write(self, position: str, messages: list[Msg]) -> set[str | None]:
        opened = (self._store.key.open(each.subject, each.data, Change) for each in messages)
        changes = [with_own_entries(change) for change in opened if change]
        reached = {position: messages[-1].metadata.sequence.stream}

        def write() -> Applier:
            with self._registry.gallery_index.changing() as indexed:
                applier = Applier(indexed, self._checked(indexed.transaction.sharing.membership()))
                for change in changes:
                    applier.apply(change)
                indexed.transaction.sharing.save(replace(applier.membership, **reached))
            return applier

        applier = self._registry.reserve.spend_on(write) if position == "position" else write()
        use_time_zone(self._member, applier.membership)
        return applier.withdrawn

    def _sweep_some(self) -> set[str | None]:
        with self._registry.gallery.reading() as transaction:
            items = transaction.sharing.older_than(self.head.term, SWEEP_BATCH)
        self._is_swept = not items
        if not items:
            return set()
        with self._registry.gallery_index.changing() as indexed:
            applier = Applier(indexed, self._checked(indexed.transaction.sharing.membership()))
            for item in items:
                if indexed.transaction.sharing.version(item).term < self.head.term:
                    applier.drop(item)
            indexed.transaction.sharing.save(applier.membership)
        return applier.withdrawn

    def _checked(self, membership: Membership | None) -> Membership:
        """A thread may still be at work for a connection that has ended."""
        if not membership or membership.role is not Role.REPLICA or membership.store != self.head.store:
            raise StartOver
        return membership


def obstacle_to(head: Head, member: Member) -> Obstacle | None:
    """Why this replica must not follow the primary that JetStream names."""
    membership = member.membership()
    if membership.site not in ("", head.site) and member.registry.census().people:
        return Obstacle(
            f"{head.primary} is the primary of another site than this one. To join it, give this board "
            "a new gallery. To make this gallery the site's, run `fpd promote --force`."
        )
    if membership.site == head.site and head.term < membership.term:
        return Obstacle(f"NATS names an earlier primary, {head.primary}, than this board has followed.")
    return None


def use_time_zone(member: Member, membership: Membership) -> None:
    """Opening hours go by the primary's zone, unless this board has been given its own."""
    if not member.has_own_time_zone:
        with suppress(ConfigError):  # this board's tables of zones are older
            member.registry.clock.zone = zone_named(membership.time_zone)


def _adopt(member: Member, head: Head, from_the_start: bool) -> Membership:
    with member.registry.gallery.writing() as transaction:
        sharing = transaction.sharing
        membership = sharing.membership()
        assert membership
        if membership.site != head.site:
            sharing.begin_following(membership)
        if (membership.site, membership.term) != (head.site, head.term):
            sharing.reset_tallies()
        if from_the_start or membership.store != head.store:
            membership = replace(membership, position=head.start - 1, prints_position=head.start - 1)
        membership = replace(
            membership,
            site=head.site,
            claim=head.claim,
            term=head.term,
            store=head.store,
            primary=head.primary,
        )
        sharing.save(membership)
    return membership
