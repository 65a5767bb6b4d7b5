"""Makes this board the primary, which ends the old one's right to publish."""

import asyncio
import secrets

from msgspec.structs import replace
from nats.aio.msg import Msg

from fpd.gallery.caller import Caller
from fpd.protocol import Role
from fpd.results import BadRequest
from fpd.service.replication import joining
from fpd.service.replication.following import Following, obstacle_to
from fpd.service.replication.member import Member
from fpd.service.replication.messages import Head, Report
from fpd.service.replication.primary import head_of
from fpd.service.replication.replica import Replica
from fpd.service.replication.store import REPORTS_SUBJECT, Store

FOLLOWING_S = 1.5  # within which every replica that follows a stream reports
WAITING_S = 4.0  # and every one that waits for a stream
TO_FORCE = "To make this gallery the site's all the same, add --force."


async def promote(member: Member, store: Store, replica: Replica, caller: Caller, force: bool) -> None:
    """A replica first applies all that JetStream has. The claim fails if anything was published since."""
    if member.membership().role is not Role.REPLICA and not force:
        raise BadRequest(
            "This gallery may lack the site's latest changes, such as enrolments, and would undo them "
            f"on every replica. It is safer to promote a replica. {TO_FORCE}"
        )
    if not force and await replica.ask(store):
        raise BadRequest(
            f"The primary, {member.membership().primary}, is running. To take over from it, add --force."
        )
    await store.create_streams()
    last = await store.last_sequence() or 0
    found = await store.find_head()
    head = found.head if found else None
    is_own_site = head is not None and head.site == member.membership().site
    if found and not head and not force:
        raise BadRequest(f"This site key does not open what NATS holds. Check `site_key`. {TO_FORCE}")
    is_whole = member.membership().was_whole
    if head and member.membership().role is Role.REPLICA:
        obstacle = obstacle_to(head, member)
        if obstacle and not (is_own_site or force):
            raise BadRequest(str(obstacle))
        if not obstacle:
            is_whole = await _catch_up(member, store, head) or is_whole
    if not (is_whole or force):
        raise BadRequest(f"This replica has never had the whole gallery, so people would be lost. {TO_FORCE}")
    if not force and (
        better := await _better_informed(member, store, WAITING_S if head is None else FOLLOWING_S)
    ):
        raise BadRequest(f"The replica {better} has later changes than this one. Promote that. {TO_FORCE}")
    promoted = joining.as_primary(member.membership(), member.settings, after_term=head.term if head else 0)
    claim = replace(head_of(promoted, start=last + 1), store=secrets.token_hex(8))
    await store.publish_head(claim, after=last)
    await member.run(joining.promote, member.registry.gallery, promoted, claim, caller)


async def _catch_up(member: Member, store: Store, head: Head) -> bool:
    """Whether JetStream had the whole gallery."""
    following = await Following.open(member, store, head)
    async with asyncio.TaskGroup() as tasks:
        reading = tasks.create_task(following.run())
        await following.until_drained()
        reading.cancel()
    if following.head.is_complete:
        await following.sweep()
    return following.head.is_complete


async def _better_informed(member: Member, store: Store, listen_s: float) -> str | None:
    """The replica that has the latest change, if this one lacks it. NATS may have lost what others have."""
    membership = member.membership()
    reports = []

    async def hear(message: Msg) -> None:
        report = store.key.open(REPORTS_SUBJECT, message.data, Report)
        if report and report.site == membership.site and report.newest > membership.newest:
            reports.append(report)

    await store.client.subscribe(REPORTS_SUBJECT, cb=hear)
    await asyncio.sleep(listen_s)
    return max(reports, key=lambda report: report.newest).board if reports else None
