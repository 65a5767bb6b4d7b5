"""Changes a gallery's membership: at the start, at a promotion, and when another board has taken over."""

import logging
import secrets
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from fpd.errors import ConfigError
from fpd.gallery.caller import Caller
from fpd.gallery.gallery import Gallery
from fpd.gallery.sharing import (
    PERSON,
    SETTINGS,
    Membership,
    Sharing,
    Urgency,
    is_shared,
    next_tenure,
    number_now,
    prints_item,
)
from fpd.gallery.transaction import Transaction
from fpd.protocol import Role
from fpd.registry.board import aged
from fpd.results import Action
from fpd.service.replication.messages import Head
from fpd.service.replication.settings import Settings
from fpd.time_zones import local_time

logger = logging.getLogger(__name__)


def join(gallery: Gallery, settings: Settings, time_zone: str | None, offline_s: float) -> None:
    """The stored role outlasts the setting, unless that has been changed from "primary" to "replica"."""
    with gallery.writing() as transaction:
        sharing = transaction.sharing
        stored = sharing.membership()
        people = transaction.people.page(limit=1)
        wants_to_follow = settings.role == Role.REPLICA
        if stored is None and wants_to_follow and people:
            raise ConfigError(
                f"{gallery.path} holds people, which a replica would erase. Give it a new gallery. "
                "To keep them, `fpd export` them first and `fpd import` them at the primary."
            )
        if stored is None and not wants_to_follow:
            fresh = Membership(role=Role.PRIMARY, site=secrets.token_hex(8), time_zone=time_zone)
            sharing.begin_term(as_primary(fresh, settings, after_term=0))
        elif stored is None or (wants_to_follow and stored.role is not Role.REPLICA):
            _step_down(sharing, stored)
        membership = sharing.membership()
        assert membership
        sharing.save(_with_settings(sharing, membership, settings, time_zone, offline_s))


def as_primary(membership: Membership, settings: Settings, after_term: int) -> Membership:
    return replace(
        membership,
        role=Role.PRIMARY,
        setting=settings.role,
        site=membership.site or secrets.token_hex(8),
        primary=settings.board,
        claim=secrets.token_hex(8),
        term=next_tenure(max(after_term, membership.term)),
        contact=None,
        kept={},
        why_fenced="",
    )


def promote(gallery: Gallery, promoted: Membership, head: Head, caller: Caller) -> None:
    """`head` is in JetStream already."""
    with gallery.writing() as transaction:
        membership = transaction.sharing.begin_term(replace(promoted, promoted_at=number_now()))
        transaction.sharing.save(replace(membership, store=head.store, position=head.start))
        transaction.audit_log.record(caller, Action.PROMOTE)


def give_way(gallery: Gallery, successor: Head, zone: ZoneInfo | None) -> None:
    """It becomes the successor's replica, unless that would erase changes which only it has."""
    with gallery.writing() as transaction:
        membership = transaction.sharing.membership()
        assert membership
        membership = replace(membership, primary=successor.primary)
        if transaction.sharing.has_unsent_changes():
            unsent = _unsent_changes(transaction, membership, zone)
            cause = f"{successor.primary} is the primary now. {unsent} Repeat them at {successor.primary}."
            transaction.sharing.save(_fenced(membership, cause))
            return
        transaction.sharing.begin_following(replace(membership, role=Role.REPLICA))
    logger.warning("%s is the primary now, so this board takes no more changes.", successor.primary)


def suspend_kept(gallery: Gallery, items: list[str], replica: str) -> list[str]:
    """Suspends those who lost a right before this board was promoted, and unknown to it. Gives their ids.

    Whoever has been changed here since is left alone, so no replica can undo what an operator decides.
    """
    suspended = []
    with gallery.writing() as transaction:
        sharing = transaction.sharing
        membership = sharing.membership()
        for item in items:
            person = transaction.people.with_id(item.removeprefix(f"{PERSON} "))
            if not (membership and person) or sharing.version(item).number >= membership.promoted_at:
                continue
            transaction.people.save(person._replace(suspended=True))
            detail = "lost a right at the former primary"
            transaction.audit_log.record(
                Caller(f"the replica {replica}"), Action.SUSPEND, person.id, detail=detail
            )
            for finger in {
                row.finger for row in transaction.templates.of(person.id)
            }:  # the replica passed them over
                sharing.note_item(prints_item(person.id, finger), membership, Urgency.NEW_PRINTS)
            suspended.append(person.name)
    return suspended


def fence_outdated(gallery: Gallery) -> None:
    with gallery.writing() as transaction:
        membership = transaction.sharing.membership()
        assert membership
        cause = "This gallery is an old copy of the primary's: the site has changes that it lacks."
        transaction.sharing.save(_fenced(membership, cause))


def _unsent_changes(transaction: Transaction, membership: Membership, zone: ZoneInfo | None) -> str:
    """A sentence that finds them in the audit log. NATS may have taken some without saying so."""
    entries = [
        each for each in transaction.audit_log.entries(membership.audit_sent) if is_shared(each.action)
    ]
    if not entries:  # they were made in a log that a restore has replaced
        return "The last changes in `fpd audit` here were not sent."
    since = f"{local_time(entries[0].time, zone):%Y-%m-%d %H:%M:%S}"
    return f"The changes in `fpd audit` here from {since} on, {len(entries):,} in all, were not sent."


def _fenced(membership: Membership, cause: str) -> Membership:
    is_set_to_lead = membership.setting == Role.PRIMARY
    remedy = 'set role = "replica"' if is_set_to_lead else "move the gallery away"
    why = (
        f"{cause} This board takes no changes. To follow the site and open doors again, {remedy} and restart."
    )
    return replace(membership, role=Role.FENCED, why_fenced=why)


def _step_down(sharing: Sharing, stored: Membership | None) -> None:
    if stored and stored.setting == Role.REPLICA:  # it was promoted with this setting
        return
    if stored and sharing.has_unsent_changes():
        logger.warning("Changes made here never reached the site, and are given up. `fpd audit` shows them.")
    site = stored.site if stored else ""
    sharing.begin_following(Membership(role=Role.REPLICA, site=site))


def _with_settings(
    sharing: Sharing, membership: Membership, settings: Settings, time_zone: str | None, offline_s: float
) -> Membership:
    contact = aged(membership.contact) if membership.contact else None
    membership = replace(membership, offline_s=offline_s, contact=contact)
    if membership.role is not Role.PRIMARY:
        return membership
    if time_zone != membership.time_zone:
        sharing.note_item(SETTINGS, membership, Urgency.CHANGE)
    return replace(membership, setting=settings.role, primary=settings.board, time_zone=time_zone)
