"""Keeps a matcher joined to its site, in whatever role its gallery has, and answers for that."""

import asyncio
import logging
from contextlib import suppress

from fpd.config import Config
from fpd.errors import NotPrimary, Unavailable
from fpd.gallery.caller import Caller
from fpd.protocol import ReplicationStatus, Request, Restore, Role, Upload, Withdrawal, now
from fpd.registry.board import offline_s
from fpd.results import DiskFull, FpdError
from fpd.service.matcher.handlers import Matcher
from fpd.service.replication import joining, promotion
from fpd.service.replication.broadcasting import Broadcaster
from fpd.service.replication.followers import Followers
from fpd.service.replication.following import use_time_zone
from fpd.service.replication.member import Member
from fpd.service.replication.primary import Contested, Primary
from fpd.service.replication.replica import Replica
from fpd.service.replication.settings import Settings
from fpd.service.replication.store import Obstacle, StartOver, connected, is_wanted, wait_for
from fpd.time_zones import board_zone_name

START_S = 5.0  # that a start waits to hear what has changed at the site
CATCH_UP_S = 2.0  # that a touch waits for rights which are on their way
RETRY_S = 0.5
QUICK_RETRIES = 120
SLOW_RETRY_S = 3.0
RESTART_S = 0.05
SAVE_CONTACT_S = 60.0
CANDIDATE = (
    "This gallery was restored from a backup of a site, and is not published. It is safer to promote "
    "a replica, which knows of later changes. To publish this one, run `fpd promote --force`."
)

logger = logging.getLogger(__name__)


class Replication:
    def __init__(self, member: Member, config: Config) -> None:
        self._member = member
        self._config = config
        self._followers = Followers(member)
        self._replica = Replica(member)
        self._broadcaster = Broadcaster(member)
        self._turn = asyncio.Lock()  # at using NATS: the usual work, or a promotion
        self._work: asyncio.Task[float] | None = None
        self._failures = 0  # in a row

    @classmethod
    async def join(cls, settings: Settings, matcher: Matcher) -> "Replication":
        """Raises `ConfigError` if the gallery cannot have the configured role."""
        config = matcher.config
        registry = matcher.registry
        own_zone = registry.clock.zone.key if registry.clock.zone else None
        member = Member(
            settings, registry, matcher.executors, matcher.publisher, matcher.readers, bool(own_zone)
        )
        stored = registry.board.membership()
        zone = own_zone or (
            stored.time_zone if stored and settings.role == Role.REPLICA else board_zone_name()
        )
        try:
            await member.run(joining.join, registry.gallery, settings, zone, config.offline_s)
        except DiskFull:
            if stored is None:
                raise
        use_time_zone(member, member.membership())
        return cls(member, config)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._maintain())
            tasks.create_task(self._broadcaster.run())
            while is_wanted():
                async with self._turn:
                    work = self._work = tasks.create_task(self._connect_and_work())
                    await asyncio.wait([work])
                if not work.cancelled():
                    await asyncio.sleep(work.result())

    async def until_started(self) -> None:
        """So that a board which comes back obeys the site before it answers anyone."""
        await wait_for(self._member.started, START_S)

    async def until_caught_up(self) -> None:
        await wait_for(self._replica.caught_up, CATCH_UP_S)

    def close(self) -> None:
        with suppress(FpdError):
            membership = self._member.membership()
            if membership.role is Role.REPLICA:
                self._member.update(contact=self._member.registry.board.last_contact(membership))
            else:
                self._followers.save()

    def check_takes(self, request: Request) -> None:
        """A board that is not the site's primary must not seem to be. It can still shut its own door."""
        if self._member.contested and not isinstance(request, Withdrawal | Upload | Restore):
            raise NotPrimary(self._member.contested)

    def forget(self, board: str) -> bool:
        return self._followers.forget(board)

    async def promote(self, caller: Caller, force: bool) -> None:
        if self._member.membership().role is Role.PRIMARY and not (force or self._member.contested):
            return
        if self._work:
            self._work.cancel()
        async with self._turn:
            try:
                async with connected(self._member.settings) as store:
                    await promotion.promote(self._member, store, self._replica, caller, force)
            except* (Obstacle, StartOver, FpdError) as group:
                error = _first(group)
                if isinstance(error, FpdError):
                    raise error from None
                raise Unavailable(f"Nothing was changed. {str(error) or 'Try again.'}") from None
            self._member.registry.board.contact = None
            self._member.started.clear()
            self._member.contested = None
        logger.warning("This board is the primary now.")
        await self.until_started()

    async def status(self) -> ReplicationStatus:
        member = self._member
        membership = member.membership()
        contact = member.registry.board.last_contact(membership)
        is_replica = membership.role is Role.REPLICA
        unsent = await member.run(self._count_unsent)
        received = self._replica.last_event_received
        return ReplicationStatus(
            role=membership.role,
            board=member.settings.board,
            primary=membership.primary or None,
            connected=member.is_connected,
            problem=membership.why_fenced or member.problem,
            out_of_date=member.registry.board.is_out_of_date(),
            behind=self._replica.pending if is_replica else unsent,
            last_contact_s=offline_s(contact) if contact and is_replica else None,
            offline_s=membership.offline_s if is_replica else None,
            events_waiting=max(member.publisher.log.last_stored - received, 0)
            if is_replica and received
            else 0,
            replicas=self._followers.statuses(unsent) if membership.role is Role.PRIMARY else [],
        )

    async def _connect_and_work(self) -> float:
        """Gives the seconds to wait before the next try. Doors go on, whatever happens here."""
        member = self._member
        pause_s = RESTART_S
        try:
            await self._work_in_role(member.membership().role)
        except* StartOver:
            pass
        except* Exception as group:
            self._failures = self._failures + 1 if member.problem else 1
            self._note_failure(_first(group))
            pause_s = RETRY_S if self._failures < QUICK_RETRIES else SLOW_RETRY_S
        finally:
            member.is_connected = False
        return pause_s

    def _note_failure(self, error: BaseException) -> None:
        member = self._member
        is_foreseen = isinstance(error, Obstacle | FpdError)
        problem = (
            str(error) if is_foreseen else f"Replication failed with {type(error).__name__}; see the log."
        )
        if not is_foreseen and problem != member.problem:
            logger.error("Replication failed.", exc_info=error)
        if isinstance(error, Contested):
            member.contested = problem
        member.note_problem(problem)
        member.started.set()

    async def _work_in_role(self, role: Role) -> None:
        if role is Role.FENCED:
            raise Obstacle(self._member.membership().why_fenced)
        if role is Role.CANDIDATE:
            raise Contested(CANDIDATE)
        async with connected(self._member.settings) as store:
            self._member.is_connected = True
            if role is Role.PRIMARY:
                await Primary(self._member, store, self._followers, self._broadcaster).run()
            else:
                await self._replica.run(store)

    async def _maintain(self) -> None:
        saved_at = now()
        while True:
            await asyncio.sleep(min(1.0, self._config.offline_s))
            with suppress(FpdError):
                membership = self._member.membership()
                if membership.role is Role.PRIMARY:
                    self._followers.maintain()
                elif membership.role is Role.REPLICA and now() - saved_at > min(
                    SAVE_CONTACT_S, membership.offline_s / 10
                ):
                    saved_at = now()
                    await self._replica.save_contact()

    def _count_unsent(self) -> int:
        with self._member.registry.gallery.reading() as transaction:
            return transaction.sharing.count_unsent()


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
