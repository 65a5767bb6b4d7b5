"""Makes, changes and deletes groups, in a transaction."""

import difflib
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence

from fpd.access import DELETED_GROUP, MAX_GROUPS, Group, group_name
from fpd.gallery.caller import Caller
from fpd.gallery.groups import GroupRow
from fpd.gallery.transaction import Transaction
from fpd.hours import read_hours
from fpd.results import Action, BadRequest

EVERY_READER = "every reader"
ANY_TIME = "any time"


def set_group(
    transaction: Transaction,
    name: str,
    readers: Sequence[str] | None,
    hours: Sequence[str] | None,
    caller: Caller,
) -> GroupRow:
    """What is None stays as it is."""
    name = group_name(name)
    old = transaction.groups.named(name)
    if old is None and len(transaction.groups.every()) >= MAX_GROUPS:
        raise BadRequest(f"A site has at most {MAX_GROUPS:,} groups.")
    row = old or GroupRow(secrets.token_hex(4), name, (), ())
    if readers is not None:
        row = row._replace(readers=tuple(sorted(set(readers))))
    if hours is not None:
        row = row._replace(hours=tuple(dict.fromkeys(str(read_hours(text)) for text in hours)))
    digest = caller.digest(Action.SET_GROUP, name, readers, hours)
    if row != old and not transaction.audit_log.recall(digest, bool):
        transaction.groups.save(row)
        transaction.audit_log.record(caller, Action.SET_GROUP, detail=as_detail(row), group=row.id)
        transaction.audit_log.remember(digest, True)
    return row


def delete_group(transaction: Transaction, name: str, caller: Caller) -> GroupRow:
    name = group_name(name)
    digest = caller.digest(Action.DELETE_GROUP, name)
    if earlier := transaction.audit_log.recall(digest, GroupRow):
        return earlier
    row = transaction.groups.named(name)
    if row is None:
        raise no_such_group(name, transaction.groups.every())
    transaction.groups.remove(row)
    transaction.audit_log.record(caller, Action.DELETE_GROUP, detail=as_detail(row), group=row.id)
    transaction.audit_log.remember(digest, row)
    return row


def describe(row: GroupRow, members: Mapping[str, int]) -> Group:
    return Group(name=row.name, readers=row.readers, hours=row.hours, members=members.get(row.id, 0))


def names_of(group_ids: Sequence[str], names: Mapping[str, str]) -> tuple[str, ...]:
    """`names` has those of the groups that exist, by id."""
    existing = sorted((names[id] for id in group_ids if id in names), key=str.casefold)
    return (DELETED_GROUP,) if group_ids and not existing else tuple(existing)


def membership_test(transaction: Transaction, name: str) -> Callable[[Sequence[str]], bool]:
    """Tells by a person's group ids whether `names_of` has this name for them."""
    rows = transaction.groups.every()
    if name == DELETED_GROUP:
        existing = {row.id for row in rows}
        return lambda group_ids: bool(group_ids) and existing.isdisjoint(group_ids)
    row = transaction.groups.named(group_name(name))
    if row is None:
        raise no_such_group(name, rows)
    return lambda group_ids: row.id in group_ids


def no_such_group(name: str, known: Iterable[GroupRow]) -> BadRequest:
    close = difflib.get_close_matches(name, [row.name for row in known], n=1)
    remedy = f"Did you mean {close[0]}?" if close else "`fpd groups list` shows those that exist."
    return BadRequest(f"There is no group “{name}”. {remedy}")


def from_detail(detail: str) -> GroupRow:
    """The group that an audit entry is about, less its id."""
    name, readers, hours = detail.split(" | ")
    return GroupRow(
        "",
        name,
        () if readers == EVERY_READER else tuple(readers.split(", ")),
        () if hours == ANY_TIME else tuple(hours.split("; ")),
    )


def as_detail(row: GroupRow) -> str:
    """The whole rule, so that the log shows who allowed what, and a restore can keep to it."""
    return " | ".join((row.name, ", ".join(row.readers) or EVERY_READER, "; ".join(row.hours) or ANY_TIME))
