"""Everything about people but their prints: their details and groups, and finding them."""

import time
from collections.abc import Sequence

from msgspec import UNSET

from fpd.access import MAX_EDITS_SHOWN, Edit, Edits, Group, PeoplePage, PersonChange
from fpd.attendance import Direction
from fpd.gallery.caller import Caller
from fpd.gallery.gallery import Gallery
from fpd.gallery.groups import GroupRow
from fpd.gallery.reserve import Reserve
from fpd.gallery.transaction import Transaction
from fpd.registry import groups, people
from fpd.registry.clashes import check_together, claim_card, mistyped
from fpd.registry.deletions import RecentDeletions
from fpd.registry.directory import Directory
from fpd.registry.editing import Editor, Plan
from fpd.results import Action, BadRequest, Person, person_id

BATCH = 500  # changes a transaction, which is what a suspension may wait for
BREATH_S = 0.002  # between two, since a lock goes to whoever asks first


class Roster:
    """Any thread may call any method."""

    def __init__(self, gallery: Gallery, reserve: Reserve, deletions: RecentDeletions) -> None:
        self._gallery = gallery
        self._reserve = reserve
        self._deletions = deletions
        self._directory = Directory()

    def person(self, name: str) -> Person:
        with self._gallery.reading() as transaction:
            return people.describe(transaction, [transaction.people.enrolled(name)])[0]

    def card_of(self, name: str) -> str | None:
        with self._gallery.reading() as transaction:
            return transaction.people.enrolled(name).details.card

    def people(self, after: str | None = None, limit: int = 1000) -> list[Person]:
        """A page, in the order of the opaque ids; `after` is the last one of the page before."""
        with self._gallery.reading() as transaction:
            return people.describe(transaction, transaction.people.page(after or "", limit))

    def find(self, search: str, group: str | None, offset: int, limit: int) -> PeoplePage:
        with self._gallery.reading() as transaction:
            lines = self._directory.find(transaction, search)
            if group:
                is_member = groups.membership_test(transaction, group)
                lines = [line for line in lines if is_member(line.group_ids)]
            person_rows = (
                transaction.people.with_id(line.opaque_id) for line in lines[offset : offset + limit]
            )
            return PeoplePage(tuple(people.describe(transaction, filter(None, person_rows))), len(lines))

    def edit(self, change: PersonChange, caller: Caller, exists: bool | None = None) -> Edit:
        digest = caller.digest(Action.EDIT, change)

        def make(transaction: Transaction) -> Edit:
            was_added = transaction.audit_log.recall(digest, bool)
            if was_added is not None:
                name = change.person if change.rename is UNSET else change.rename
                return Edit(person=person_id(name), added=was_added)
            if exists:
                transaction.people.enrolled(change.person)
            editor = Editor(transaction)
            plan = editor.plan(change)
            if exists is False and plan.old:
                raise BadRequest(f"Someone has the id “{plan.old.name}” already.")
            if exists is None and plan.edit.added:
                self._check_is_new(transaction, plan)
            if plan.has_new_card:
                claim_card(plan, self._directory.card_holders(transaction), transaction)
            self._apply(editor, plan, caller)
            transaction.audit_log.remember(digest, plan.edit.added)
            return plan.edit

        edit = self._reserve.write(make)
        if edit.differences and not edit.added:
            self._gallery.erase()
        return edit

    def edit_all(self, changes: Sequence[PersonChange], caller: Caller, dry_run: bool) -> Edits:
        """All are checked before any is made. If it is cut short, doing it again makes the rest."""
        with self._gallery.reading() as transaction:
            plans, problems = check_together(transaction, self._directory, changes)
        if problems:
            return Edits(applied=False, problems=tuple(problems))
        wanted = [(change, plan) for change, plan in zip(changes, plans, strict=True) if plan.is_change]
        if not dry_run:
            for start in range(0, len(wanted), BATCH):
                self._apply_batch(wanted[start : start + BATCH], caller)
                time.sleep(BREATH_S)
            self._gallery.erase()
        added = sum(plan.edit.added for plan in plans)
        return Edits(
            applied=not dry_run,
            added=added,
            changed=len(wanted) - added,
            unchanged=len(plans) - len(wanted),
            edits=tuple(plan.edit for _, plan in wanted[:MAX_EDITS_SHOWN]),
        )

    def groups(self) -> list[Group]:
        with self._gallery.reading() as transaction:
            members = self._directory.members(transaction)
            return [groups.describe(row, members) for row in transaction.groups.every()]

    def set_group(
        self, name: str, readers: Sequence[str] | None, hours: Sequence[str] | None, caller: Caller
    ) -> GroupRow:
        return self._reserve.write(
            lambda transaction: groups.set_group(transaction, name, readers, hours, caller)
        )

    def delete_group(self, name: str, caller: Caller) -> GroupRow:
        return self._reserve.write(lambda transaction: groups.delete_group(transaction, name, caller))

    def describe_group(self, row: GroupRow) -> Group:
        with self._gallery.reading() as transaction:
            if self._directory.is_in_use:
                return groups.describe(row, self._directory.members(transaction))
            return groups.describe(row, transaction.people.count_by_group())  # quicker than filling it

    def directions(self) -> dict[str, Direction]:
        with self._gallery.reading() as transaction:
            return transaction.directions.every()

    def set_direction(self, reader: str, direction: Direction, caller: Caller) -> dict[str, Direction]:
        with self._gallery.writing() as transaction:
            if transaction.directions.every().get(reader, Direction.BOTH) is not direction:
                transaction.directions.save(reader, direction)
                transaction.audit_log.record(caller, Action.SET_DIRECTION, detail=f"{reader}: {direction}")
            return transaction.directions.every()

    def prepare(self, change: PersonChange) -> None:
        """Does the slow part of `edit` beforehand, so that no suspension waits for it."""
        with self._gallery.reading() as transaction:
            if change.card or not transaction.people.named(person_id(change.person)):
                self._directory.lines(transaction)

    def maintain(self) -> None:
        """So that a deleted person's name leaves the memory too."""
        if self._directory.is_in_use:
            with self._gallery.reading() as transaction:
                self._directory.lines(transaction)

    def _check_is_new(self, transaction: Transaction, plan: Plan) -> None:
        if lookalike := self._directory.lookalike(transaction, plan.new.name):
            raise mistyped(plan, lookalike)
        fields = {difference.field for difference in plan.edit.differences}
        if fields and fields <= {"valid_until", "suspended"}:  # meant to take a right from someone
            transaction.people.enrolled(plan.new.name)

    def _apply(self, editor: Editor, plan: Plan, caller: Caller) -> None:
        editor.apply(plan, caller)
        if plan.old and plan.old.name != plan.new.name:  # a waiting enrolment must not bring the old id back
            self._deletions.note(plan.old.name, None, caller)

    def _apply_batch(self, batch: list[tuple[PersonChange, Plan]], caller: Caller) -> None:
        """Each is planned again, so that it undoes nothing that was done since it was checked."""
        with self._gallery.writing() as transaction:
            editor = Editor(transaction, keeps_zeros=True)
            for change, checked in batch:
                is_gone = checked.old and not transaction.people.named(checked.old.name)
                if not is_gone:
                    self._apply(editor, editor.plan(change), caller)
