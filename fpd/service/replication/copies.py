"""Reads an item of the primary's gallery as the message that stands for it."""

from fpd.gallery.sharing import GROUP, PERSON, PRINTS, Membership, Version, person_item
from fpd.gallery.templates import TemplateRow
from fpd.gallery.transaction import Transaction
from fpd.results import Finger
from fpd.service.replication.messages import (
    Change,
    Copy,
    GroupCopy,
    PersonCopy,
    PrintsCopy,
    SettingsCopy,
    TemplateCopy,
)


def change_of(transaction: Transaction, membership: Membership, item: str, version: Version) -> Change:
    kind, *names = item.split(" ")
    copy: Copy | None
    if kind == PERSON:
        copy = _person(transaction, names[0])
    elif kind == PRINTS:
        copy = _prints(transaction, names[0], Finger(names[1]))
    elif kind == GROUP:
        copy = next(map(GroupCopy, transaction.groups.with_ids(names)), None)
    else:
        copy = SettingsCopy(transaction.directions.every(), membership.time_zone)
    return Change(membership.site, item, version, copy)


def enrolment_times(rows: list[TemplateRow]) -> dict[Finger, float]:
    """Of each finger's first template. A finger is only ever replaced whole."""
    return {row.finger: row.enrolled_at for row in reversed(rows)}


def _person(transaction: Transaction, person: str) -> PersonCopy | None:
    row = transaction.people.with_id(person)
    return PersonCopy(row, enrolment_times(transaction.templates.of(person))) if row else None


def _prints(transaction: Transaction, person: str, finger: Finger) -> PrintsCopy | None:
    templates = transaction.templates
    rows = templates.of(person, finger)
    owner = _person(transaction, person)
    if not (owner and rows):
        return None
    entries = {
        id: (version, entry) for id, _, version, entry in templates.descriptors_of([r.id for r in rows])
    }
    copies = [
        TemplateCopy(row.partitions, row.model, row.enrolled_at, templates.features(row), *entries[row.id])
        for row in rows
    ]
    return PrintsCopy(owner, transaction.sharing.version(person_item(person)), copies)
