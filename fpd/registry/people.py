"""Describes, suspends, exports or deletes one person, in a transaction."""

from collections.abc import Iterable

from msgspec.structs import replace as updated

from fpd.gallery.caller import Caller
from fpd.gallery.people import NO_DETAILS, PersonRow
from fpd.gallery.templates import TemplateRow, in_order
from fpd.gallery.transaction import Transaction
from fpd.match.records import FingerView, write_record
from fpd.registry.gallery_index import IndexedTransaction, stored_template
from fpd.registry.groups import names_of
from fpd.results import (
    Action,
    AuditEntry,
    Deletion,
    EnrolledFinger,
    Finger,
    NotEnrolled,
    Person,
    Record,
    Suspension,
    person_id,
)

EXPORT_PAGE_BYTES = 128 << 10  # about 400 templates, so that an erasure does not wait long for their reader


def describe(transaction: Transaction, person_rows: Iterable[PersonRow]) -> list[Person]:
    group_names = {row.id: row.name for row in transaction.groups.every()}
    return [
        Person(
            person=row.name,
            opaque_id=row.id,
            suspended=row.suspended,
            fingers=_fingers_of(transaction, row),
            name=row.details.display_name,
            card=row.details.card,
            groups=names_of(row.details.group_ids, group_names),
            valid_from=row.details.valid_from,
            valid_until=row.details.valid_until,
        )
        for row in person_rows
    ]


def with_name(transaction: Transaction, entry: AuditEntry) -> AuditEntry:
    person_row = transaction.people.with_id(entry.opaque_id) if entry.opaque_id else None
    return updated(entry, person=person_row.name) if person_row else entry


def set_standing(transaction: Transaction, person: str, action: Action, caller: Caller) -> Suspension:
    digest = caller.digest(action, person)
    suspended = action is Action.SUSPEND
    if not transaction.audit_log.recall(digest, bool):
        person_row = transaction.people.enrolled(person)
        transaction.people.save(person_row._replace(suspended=suspended))
        transaction.audit_log.record(caller, action, person_row.id)
        transaction.audit_log.remember(digest, True)
    return Suspension(person=person, suspended=suspended)


def export(transaction: Transaction, person: str, caller: Caller) -> list[Record]:
    person_row = transaction.people.enrolled(person)
    transaction.audit_log.record(caller, Action.EXPORT, person_row.id)
    return _records_of(transaction, person_row)


def export_page(transaction: Transaction, names: Iterable[str]) -> tuple[list[list[Record]], list[str]]:
    """Each person's records until the page is full, and the opaque ids of those who had any."""
    page = []
    exported = []
    size = 0
    for name in names:
        person_row = transaction.people.named(person_id(name))
        records = _records_of(transaction, person_row) if person_row else []
        page.append(records)
        if person_row and records:
            exported.append(person_row.id)
        size += sum(len(record.data) for record in records)
        if size >= EXPORT_PAGE_BYTES:
            break
    return page, exported


def _records_of(transaction: Transaction, person_row: PersonRow) -> list[Record]:
    """A record for each finger, with a view for each impression."""
    records = []
    for finger, rows in _by_finger(transaction.templates.of(person_row.id)).items():
        views = [FingerView(finger.position, stored_template(transaction, row)) for row in rows]
        records.append(Record(write_record(views), finger))
    return records


def delete(change: IndexedTransaction, person: str, finger: Finger | None, caller: Caller) -> Deletion:
    transaction = change.transaction
    digest = caller.digest(Action.DELETE, person, finger)
    if earlier := transaction.audit_log.recall(digest, Deletion):
        return updated(earlier, person=person)
    person_row = transaction.people.enrolled(person)
    rows = transaction.templates.of(person_row.id, finger)
    if finger and not rows:
        raise NotEnrolled(
            f"The {finger} of “{person}” is not enrolled. `fpd list` shows the fingers that are."
        )
    change.remove(rows)
    has_more_than_an_id = person_row.suspended or person_row.details != NO_DETAILS
    is_bare = not (has_more_than_an_id or transaction.templates.of(person_row.id))
    is_removed = finger is None or is_bare
    if is_removed:
        change.remove_person(person_row)
    deletion = Deletion(
        person=person, fingers=tuple(_by_finger(rows)), templates=len(rows), person_removed=is_removed
    )
    transaction.audit_log.record(caller, Action.DELETE, person_row.id, finger)
    transaction.audit_log.remember(digest, updated(deletion, person=""))
    return deletion


def _fingers_of(transaction: Transaction, person_row: PersonRow) -> tuple[EnrolledFinger, ...]:
    return tuple(
        EnrolledFinger(
            finger=finger,
            impressions=len(rows),
            partitions=in_order(henry for row in rows for henry in row.partitions),
            enrolled_at=rows[0].enrolled_at,
        )
        for finger, rows in _by_finger(transaction.templates.of(person_row.id)).items()
    )


def _by_finger(rows: list[TemplateRow]) -> dict[Finger, list[TemplateRow]]:
    grouped: dict[Finger, list[TemplateRow]] = {}
    for row in sorted(rows, key=lambda row: row.finger.position):
        grouped.setdefault(row.finger, []).append(row)
    return grouped
