"""Replaces the gallery with a backup. Nobody gets back a right that they have lost since."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack

from msgspec.structs import asdict, replace

from fpd.access import RULE_FIELDS
from fpd.files import printable_path
from fpd.gallery.backup import CheckedBackup
from fpd.gallery.caller import Caller
from fpd.gallery.events import EventLog
from fpd.gallery.gallery import READERS_WAIT_S, Gallery
from fpd.gallery.log_copy import LogRestore
from fpd.gallery.people import PersonRow
from fpd.gallery.sharing import carry_over
from fpd.gallery.transaction import Transaction
from fpd.keys import KeyRing
from fpd.registry import groups
from fpd.registry.gallery_index import GalleryIndex, stored_template
from fpd.registry.impressions import of_one_finger
from fpd.registry.rules import group_lost_access, person_lost_access
from fpd.results import Action, AuditEntry, Finger, GalleryBusy, Restoration

PATIENCE_S = 60.0  # for a backup or another program to finish reading the gallery


def restore(
    gallery: Gallery,
    gallery_index: GalleryIndex,
    log: EventLog,
    key_ring: KeyRing,
    backup: CheckedBackup,
    caller: Caller,
    on_switch: Callable[[], object],
) -> Restoration:
    """The keys come last, so that remote listeners find the whole log when they are back."""
    switch = GallerySwitch(gallery, backup.staged, caller)
    switch.prepare(gallery_index)
    log_restore = LogRestore(log, backup.log, switch.shares_history) if backup.log else None
    if not backup.log and not switch.shares_history:  # nobody knows how far the other board counted
        log.numbering.leap_past(log.latest)
    switch.switch()
    on_switch()
    events = log_restore.add_events() if log_restore else 0
    aside = log_restore.aside if log_restore else None
    keys, keys_left_out = key_ring.restore(backup.keys)
    return Restoration(
        **asdict(gallery.census()),
        suspended=tuple(sorted(switch.suspended)),
        groups_kept=tuple(sorted(switch.groups_kept)),
        changes_known=switch.shares_history,
        events=events,
        events_set_aside=printable_path(aside) if aside else None,
        keys=tuple(keys),
        keys_left_out=tuple(keys_left_out),
    )


class GallerySwitch:
    """Brings the staged copy of a backup up to date with the live gallery's audit log, and switches to it.

    Suspensions and deletions go on meanwhile. The slow work is done before the write lock is taken.
    """

    def __init__(self, live: Gallery, staged: Gallery, caller: Caller) -> None:
        self._live = live
        self._staged = staged
        self._caller = caller
        self._last_number = 0  # of the live audit log, as far as it has been carried over
        self.suspended: list[str] = []
        self.groups_kept: set[str] = set()
        self.shares_history = False

    def prepare(self, gallery_index: GalleryIndex) -> None:
        self._switch_index = gallery_index.prepare_switch(self._staged)
        with self._live.reading() as live, self._staged.writing() as staged:
            carry_over(live.sharing, staged.sharing, is_live_empty=not live.people.page(limit=1))
        self._catch_up()
        with self._staged.writing() as transaction:
            transaction.audit_log.record(self._caller, Action.RESTORE)
        self._staged.erase()

    def switch(self) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            with ExitStack() as later, self._live.write_lock:
                self._catch_up()
                if self._live.take_over(self._staged, self._switch_index, later):
                    return
            time.sleep(4 * READERS_WAIT_S)  # so that the lock is mostly free
        raise GalleryBusy(f"Another program keeps reading {self._live.path}. Nothing was restored.")

    def _catch_up(self) -> None:
        with self._live.reading() as live, self._staged.writing() as staged:
            membership = live.sharing.membership()
            if membership and (refusal := membership.refusal()):  # another board may have been promoted
                raise refusal
            entries = live.audit_log.entries(after=self._last_number)
            if not entries:
                return
            since_backup = entries if self._last_number else staged.audit_log.lacking(entries)
            self.shares_history |= len(since_backup) < len(entries)
            self._last_number = entries[-1].number
            staged.audit_log.adopt(since_backup)  # a restore must not hide what was done
            narrowed = _narrow_people(live, staged, since_backup)
            for person_row in _without_right(live, staged, since_backup) | narrowed:
                staged.people.save(person_row._replace(suspended=True))
                staged.audit_log.record(self._caller, Action.SUSPEND, person_row.id)
                self.suspended.append(person_row.name)
            self.groups_kept |= _narrow_groups(staged, since_backup, self._caller)


def _without_right(live: Transaction, staged: Transaction, entries: list[AuditEntry]) -> set[PersonRow]:
    """The backup's active people from whom these entries took a right, or one of their prints."""
    is_barred: dict[str, bool] = {}
    changed_fingers: defaultdict[str, set[Finger]] = defaultdict(set)
    for entry in entries:
        if entry.opaque_id and entry.finger:
            changed_fingers[entry.opaque_id].add(entry.finger)
        elif entry.opaque_id and entry.action in (Action.SUSPEND, Action.DELETE, Action.REINSTATE):
            is_barred[entry.opaque_id] = entry.action is not Action.REINSTATE
    person_rows = []
    for person, barred in is_barred.items():
        if barred:
            person_rows.append(staged.people.with_id(person))
            if current := live.people.with_id(person):  # the backup may have them under another id
                person_rows.append(staged.people.named(current.name))
    for person, fingers in changed_fingers.items():
        if any(_print_is_gone(live, staged, person, finger) for finger in fingers):
            person_rows.append(staged.people.with_id(person))
    return {person_row for person_row in person_rows if person_row and not person_row.suspended}


def _narrow_people(live: Transaction, staged: Transaction, entries: list[AuditEntry]) -> set[PersonRow]:
    """Whoever lost a group or days by these entries keeps their present ones. Gives those who are active."""
    edited = {
        entry.opaque_id for entry in entries if RULE_FIELDS.intersection((entry.detail or "").split(", "))
    }
    narrowed = set()
    for person in filter(None, edited):
        current = live.people.with_id(person)
        earlier = staged.people.with_id(person) or (staged.people.named(current.name) if current else None)
        if earlier and current is None:  # what they lost is unknown
            narrowed.add(earlier)
        elif earlier and current and person_lost_access(earlier.details, current.details):
            details = replace(
                current.details, display_name=earlier.details.display_name, card=earlier.details.card
            )
            person_row = earlier._replace(details=details)
            staged.people.save(person_row)
            narrowed.add(person_row)
    return {person_row for person_row in narrowed if not person_row.suspended}


def _narrow_groups(staged: Transaction, entries: list[AuditEntry], caller: Caller) -> set[str]:
    """A group that these entries deleted or took something from stays as they left it. Gives the names."""
    latest = {}
    deleted = set()
    for entry in entries:
        if entry.detail and entry.action in (Action.SET_GROUP, Action.DELETE_GROUP):
            group = groups.from_detail(entry.detail)
            latest[group.name.casefold()] = group
            if entry.action is Action.DELETE_GROUP:
                deleted.add(group.name.casefold())
    narrowed = set()
    for name, group in latest.items():
        earlier = staged.groups.named(name)
        if earlier and name in deleted:
            narrowed.add(groups.delete_group(staged, name, Caller(caller.actor)).name)
        elif earlier and group_lost_access(earlier, group):
            narrowed.add(
                groups.set_group(staged, name, group.readers, group.hours, Caller(caller.actor)).name
            )
    return narrowed


def _print_is_gone(live: Transaction, staged: Transaction, person: str, finger: Finger) -> bool:
    """Enrolling the same finger anew takes nothing away. Putting another in its place does."""
    before = [stored_template(staged, row) for row in staged.templates.of(person, finger)]
    if not before:
        return False
    current = [stored_template(live, row) for row in live.templates.of(person, finger)]
    return not of_one_finger([before, current])
