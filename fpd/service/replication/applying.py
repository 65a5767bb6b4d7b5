"""Makes the primary's changes in a replica's gallery. An older version never replaces a newer one."""

from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from fpd.attendance import Direction
from fpd.gallery.caller import Caller
from fpd.gallery.people import NO_DETAILS, PersonRow
from fpd.gallery.sharing import GROUP, PERSON, PRINTS, Membership, Version, group_item, person_item
from fpd.match.entry import entry_version, make_entry
from fpd.match.template import Template
from fpd.registry.gallery_index import IndexedTransaction
from fpd.registry.groups import as_detail
from fpd.registry.rules import group_lost_access, person_lost_access
from fpd.results import Action, Finger
from fpd.service.replication.copies import enrolment_times
from fpd.service.replication.messages import Change, GroupCopy, PersonCopy, PrintsCopy, SettingsCopy

_decode_fingers = msgspec.msgpack.Decoder(dict[Finger, float]).decode


def with_own_entries(change: Change) -> Change:
    """A primary of another release derives other search data. It is slow, so it is done before the lock."""
    copy = change.copy
    own = entry_version()
    if not isinstance(copy, PrintsCopy) or all(each.entry_version == own for each in copy.templates):
        return change
    templates = [
        replace(each, entry_version=own, entry=make_entry(Template.from_bytes(each.features.template)))
        for each in copy.templates
    ]
    return replace(change, copy=replace(copy, templates=templates))


@dataclass
class Applier:
    """For one transaction. `withdrawn` has the ids of those whose open matches must end; None is everyone."""

    indexed: IndexedTransaction
    membership: Membership
    withdrawn: set[str | None] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._tables = self.indexed.transaction
        self._sharing = self._tables.sharing
        self._caller = Caller(f"the primary, {self.membership.primary}")

    def apply(self, change: Change) -> None:
        if (change.site, change.version.term) != (self.membership.site, self.membership.term):
            return
        kind, *names = change.item.split(" ")
        copy = change.copy
        if kind == PERSON:
            self._update_person(names[0], change.version, copy if isinstance(copy, PersonCopy) else None)
            return
        if isinstance(copy, PrintsCopy):
            self._update_person(names[0], copy.owner_version, copy.owner)
            self._add_prints(names[0], Finger(names[1]), copy)
        earlier = self._sharing.version(change.item)
        is_passed_over = kind == PRINTS and copy and person_item(names[0]) in self.membership.kept
        if change.version <= earlier or is_passed_over:
            return
        self._sharing.put(change.item, change.version)
        if kind == GROUP:
            self._update_group(
                names[0], earlier, change.version, copy if isinstance(copy, GroupCopy) else None
            )
        elif isinstance(copy, SettingsCopy):
            self._set_settings(copy)

    def gives_no_right(self, change: Change) -> bool:
        """Whether it is of a person or a group, and lets nobody in who is kept out now."""
        kind, _, id = change.item.partition(" ")
        copy = change.copy
        if kind == PERSON:
            return not self._would_regain(id, copy if isinstance(copy, PersonCopy) else None)
        return kind == GROUP and not self._would_widen(id, copy if isinstance(copy, GroupCopy) else None)

    def drop(self, item: str) -> None:
        """An item that the current term does not have."""
        kind, *names = item.split(" ")
        if kind == PERSON:
            self._set_person(names[0], None)
        elif kind == GROUP:
            self._set_group(names[0], None)
        self._sharing.forget(item)
        self._forget_kept(item)

    def _update_person(self, id: str, version: Version, copy: PersonCopy | None) -> None:
        item = person_item(id)
        earlier = self._sharing.version(item)
        if version <= earlier:
            return
        if self._keeps(item, earlier, version, lambda: self._would_regain(id, copy)):
            self._sharing.put(item, version, listed=self._sharing.listed(item))
        else:
            self._sharing.put(item, version, listed=msgspec.msgpack.encode(copy.fingers if copy else {}))
            self._set_person(id, copy)

    def _update_group(self, id: str, earlier: Version, version: Version, copy: GroupCopy | None) -> None:
        if not self._keeps(group_item(id), earlier, version, lambda: self._would_widen(id, copy)):
            self._set_group(id, copy)

    def _keeps(
        self, item: str, earlier: Version, version: Version, gives_right_back: Callable[[], bool]
    ) -> bool:
        """Whether this replica keeps a withdrawal that a promoted primary has never heard of."""
        membership = self.membership
        known = max(earlier.number, membership.kept.get(item, 0))
        if version.number < known and gives_right_back():
            self.membership = replace(membership, kept=membership.kept | {item: known})
            return True
        self._forget_kept(item)
        if version.number > membership.newest:
            self.membership = replace(self.membership, newest=version.number)
        return False

    def _forget_kept(self, item: str) -> None:
        if item in self.membership.kept:
            others = {each: number for each, number in self.membership.kept.items() if each != item}
            self.membership = replace(self.membership, kept=others)

    def _would_regain(self, id: str, copy: PersonCopy | None) -> bool:
        if copy is None or copy.row.suspended:
            return False
        own = self._tables.people.with_id(id)
        if own is None or own.suspended or person_lost_access(before=copy.row.details, after=own.details):
            return True
        return not copy.fingers.items() <= self._listed(id).items()

    def _would_widen(self, id: str, copy: GroupCopy | None) -> bool:
        own = self._tables.groups.with_ids([id])
        return copy is not None and (not own or group_lost_access(before=copy.row, after=own[0]))

    def _listed(self, person: str) -> dict[Finger, float]:
        listed = self._sharing.listed(person_item(person))
        return _decode_fingers(listed) if listed else {}

    def _set_person(self, id: str, copy: PersonCopy | None) -> None:
        old = self._tables.people.with_id(id)
        if old:
            self._remove_fingers(old, but=copy.fingers if copy else {})
        if copy and copy.row != old:
            self._tables.people.save(copy.row)
            self._record_edit(old, copy.row)
        elif old and not copy:
            self.indexed.remove_person(old)
            self._record(Action.DELETE, id)
        if old and (not copy or copy.row != old):
            self.withdrawn.add(old.name)
            self.indexed.needs_erasing = True

    def _remove_fingers(self, owner: PersonRow, but: dict[Finger, float]) -> None:
        rows = self._tables.templates.of(owner.id)
        for finger, enrolled_at in enrolment_times(rows).items():
            if but.get(finger) != enrolled_at:
                self.indexed.remove([row for row in rows if row.finger is finger])
                self._record(Action.DELETE, owner.id, finger)
                self.withdrawn.add(owner.name)

    def _add_prints(self, person: str, finger: Finger, copy: PrintsCopy) -> None:
        """Only those that the owner's latest version lists."""
        listed = self._listed(person)
        if listed.get(finger) != copy.templates[0].enrolled_at or self._tables.templates.of(person, finger):
            return
        for each in copy.templates:
            row = self._tables.templates.add(
                person, finger, each.partitions, each.model, each.features, each.enrolled_at
            )
            self.indexed.index_new(row, each.entry)
        self._record(Action.ENROL, person, finger)

    def _set_group(self, id: str, copy: GroupCopy | None) -> None:
        old = next(iter(self._tables.groups.with_ids([id])), None)
        if copy and copy.row != old:
            self._tables.groups.save(copy.row)
            self._record(Action.SET_GROUP, detail=as_detail(copy.row))
            self.withdrawn.add(None)
        elif old and not copy:
            self._tables.groups.remove(old)
            self._record(Action.DELETE_GROUP, detail=as_detail(old))
            self.withdrawn.add(None)

    def _set_settings(self, copy: SettingsCopy) -> None:
        self.membership = replace(self.membership, time_zone=copy.time_zone)
        old = self._tables.directions.every()
        for reader in sorted(old.keys() | copy.directions.keys()):
            direction = copy.directions.get(reader, Direction.BOTH)
            if direction != old.get(reader, Direction.BOTH):
                self._tables.directions.save(reader, direction)
                self._record(Action.SET_DIRECTION, detail=f"{reader}: {direction}")

    def _record_edit(self, old: PersonRow | None, new: PersonRow) -> None:
        """As the primary's audit log has it, so that a restore here knows who lost a right."""
        before = old or PersonRow(new.id, new.name, False, NO_DETAILS)
        pairs = zip(_fields(before).items(), _fields(new).values(), strict=True)
        changed = ", ".join(name for (name, was), now in pairs if was != now)
        if changed or not old:
            self._record(Action.EDIT if old else Action.ADD, new.id, detail=changed or None)
        if before.suspended != new.suspended:
            self._record(Action.SUSPEND if new.suspended else Action.REINSTATE, new.id)

    def _record(
        self,
        action: Action,
        person: str | None = None,
        finger: Finger | None = None,
        detail: str | None = None,
    ) -> None:
        self._tables.audit_log.write(self._caller, action, person, finger, detail)


def _fields(person: PersonRow) -> dict[str, object]:
    details = person.details
    return {
        "person": person.name,
        "name": details.display_name,
        "card": details.card,
        "groups": details.group_ids,
        "valid_from": details.valid_from,
        "valid_until": details.valid_until,
    }
