"""Decides whether a person's fingers may be enrolled, and stores them."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain

from msgspec.structs import replace as updated

from fpd.gallery.caller import Caller
from fpd.gallery.gallery import Gallery
from fpd.gallery.templates import in_order
from fpd.match.comparison import compare_many
from fpd.match.threshold import threshold
from fpd.registry.deletions import RecentDeletions
from fpd.registry.gallery_index import GalleryIndex, IndexedTransaction
from fpd.registry.impressions import Impression, of_one_finger
from fpd.results import (
    MAX_IMPRESSIONS,
    Action,
    BadRequest,
    Candidate,
    Enrolment,
    EnrolmentStatus,
    Finger,
    Refusal,
    Skipped,
)
from fpd.verdict import Reason

# For each finger, groups of impressions; those within a group are vouched for as being of one finger.
ImpressionsByFinger = dict[Finger, list[list[Impression | Reason]]]


def _usable(groups: list[list[Impression | Reason]]) -> list[Impression]:
    return [one for group in groups for one in group if isinstance(one, Impression)]


@dataclass(frozen=True)
class EnrolmentRequest:
    """One person's request to be enrolled. It is granted for all the new fingers offered, or for none."""

    gallery: Gallery
    gallery_index: GalleryIndex
    deletions: RecentDeletions
    false_match_rate: float
    person: str
    replace: bool

    def decide(
        self,
        offered_fingers: ImpressionsByFinger,
        caller: Caller,
        action: Action,
        dispensable: Collection[Finger] = (),
    ) -> list[Enrolment]:
        """Every finger's result; or, if nothing is stored, only the refusals.

        A `dispensable` finger that has no usable print is refused alone.
        The caller decides one at a time, or two enrolments of one print could pass each other's check.
        """
        digest = caller.digest(action, self.person, sorted(offered_fingers))
        with self.gallery.reading() as transaction:
            if earlier := transaction.audit_log.recall(digest, list[Enrolment]):
                return [updated(enrolment, person=self.person) for enrolment in earlier]
        results = []
        new: dict[Finger, list[Impression]] = {}
        for finger, groups in offered_fingers.items():
            result = self._judge(finger, groups, new)
            results.append(result)
            if result.status is EnrolmentStatus.ENROLLED:
                new[finger] = _usable(groups)
        refusals = [result for result in results if result.finger not in new]
        unusable = {finger for finger in dispensable if not _usable(offered_fingers[finger])}
        reasons = {result.reason for result in refusals if result.finger not in unusable}
        if not new or not reasons <= {Refusal.ALREADY_ENROLLED}:
            return refusals
        for impression in chain(*new.values()):
            _ = impression.entry  # made now, since a suspension would wait for it in the transaction
        with self.gallery_index.changing() as change:
            self.deletions.check(self.person, offered_fingers, caller)
            self._store(change, new, caller, action)
            change.transaction.audit_log.remember(digest, [updated(result, person="") for result in results])
        return results

    def _store(
        self, change: IndexedTransaction, new: dict[Finger, list[Impression]], caller: Caller, action: Action
    ) -> None:
        transaction = change.transaction
        owner = transaction.people.named(self.person) or transaction.people.add(self.person)
        for finger, impressions in new.items():
            old = transaction.templates.of(owner.id, finger)
            change.remove(old)
            for impression in impressions:
                change.file(owner, finger, impression)
            is_replacement = bool(old) and action is Action.ENROL
            transaction.audit_log.record(
                caller, Action.REPLACE if is_replacement else action, owner.id, finger
            )

    def refusal(self, finger: Finger) -> Enrolment | None:
        """What can be said before any print is seen."""
        with self.gallery.reading() as transaction:
            owner = transaction.people.named(self.person)
            if owner and transaction.templates.of(owner.id, finger) and not self.replace:
                return self._rejected(finger, Refusal.ALREADY_ENROLLED)
        return None

    def _judge(
        self, finger: Finger, groups: list[list[Impression | Reason]], others: dict[Finger, list[Impression]]
    ) -> Enrolment:
        """`others` are the fingers of the same request that have passed so far."""
        offered = [one for group in groups for one in group]
        if not 0 < len(offered) <= MAX_IMPRESSIONS:
            raise BadRequest(f"A finger has 1 to {MAX_IMPRESSIONS} impressions, not {len(offered)}.")
        if (refusal := self.refusal(finger)) is not None:
            return refusal
        good = _usable(groups)
        skipped = tuple(Skipped(number, one) for number, one in enumerate(offered) if isinstance(one, Reason))
        if not good:
            return self._rejected(finger, skipped[0].reason, skipped)
        templates = [[one.template for one in group if isinstance(one, Impression)] for group in groups]
        if not of_one_finger([group for group in templates if group]):
            return self._rejected(finger, Refusal.DIFFERENT_FINGERS, skipped)
        duplicates = self._duplicates(finger, good) + self._twins(good, others)
        return Enrolment(
            status=EnrolmentStatus.DUPLICATE if duplicates else EnrolmentStatus.ENROLLED,
            person=self.person,
            finger=finger,
            partitions=in_order(henry for impression in good for henry in impression.partitions),
            duplicates=duplicates,
            reason=Refusal.DUPLICATE.value if duplicates else None,
            impressions=0 if duplicates else len(good),
            skipped=skipped,
        )

    def _duplicates(self, finger: Finger, impressions: list[Impression]) -> tuple[Candidate, ...]:
        """Of all classes, since someone who wants two identities will press badly on purpose."""
        needed = threshold(self.gallery_index.total, self.false_match_rate)
        found = [one for each in impressions for one in self.gallery_index.all_above(each.query, needed)]
        best: dict[tuple[str, Finger], Candidate] = {}
        for one in sorted(found, key=lambda one: -one.score):
            best.setdefault((one.owner.name, one.finger), one.candidate)
        best.pop((self.person, finger), None)  # the one being replaced
        return tuple(best.values())

    def _twins(
        self, impressions: list[Impression], others: dict[Finger, list[Impression]]
    ) -> tuple[Candidate, ...]:
        """The same print under another finger's name in this request, which the gallery cannot show yet."""
        needed = threshold(self.gallery_index.total + sum(map(len, others.values())), self.false_match_rate)
        twins = []
        for finger, theirs in others.items():
            entries = [one.entry for one in theirs]
            best = max(float(compare_many(one.template, entries).max()) for one in impressions)
            if best >= needed:
                twins.append(Candidate(self.person, finger, best))
        return tuple(twins)

    def _rejected(
        self, finger: Finger, reason: Reason | Refusal, skipped: tuple[Skipped, ...] = ()
    ) -> Enrolment:
        status = EnrolmentStatus.REJECTED
        return Enrolment(
            status=status, person=self.person, finger=finger, reason=reason.value, skipped=skipped
        )
