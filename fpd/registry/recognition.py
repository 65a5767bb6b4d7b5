"""Finds whose print a probe is: among everyone, or for one claimed person."""

from collections import defaultdict
from collections.abc import Callable

from fpd.gallery.gallery import Gallery
from fpd.gallery.people import PersonRow
from fpd.match.comparison import compare_to_finger
from fpd.match.entry import make_query
from fpd.match.probe import Probe
from fpd.match.threshold import threshold
from fpd.registry.gallery_index import GalleryIndex, SimilarFinger, stored_template
from fpd.results import Identification, NotEnrolled, Outcome, Verification
from fpd.verdict import CLASSES, Reason

RANKING_LENGTH = 5
Denial = Callable[[PersonRow], Reason | None]  # why the rules refuse this person, if they do


def identify(
    gallery_index: GalleryIndex, probe: Probe, exhaustive: bool, false_match_rate: float, denial: Denial
) -> Identification:
    quality = probe.verdict.quality
    if probe.template is None or probe.flaw:
        return Identification(
            status=Outcome.RETRY, reason=probe.flaw, total=gallery_index.total, quality=quality
        )
    partitions = CLASSES if exhaustive else probe.verdict.candidates
    expected = threshold(gallery_index.total, false_match_rate)
    ranking, searched = gallery_index.best(probe.template, partitions, RANKING_LENGTH, expected)
    total = max(gallery_index.total, searched)  # an enrolment may be under way
    needed = threshold(total, false_match_rate)
    match = ranking[0] if ranking and ranking[0].score >= needed else None
    status, reason = _outcome(match, denial)
    return Identification(
        status=status,
        reason=reason,
        quality=quality,
        person=match.owner.name if match else None,
        name=match.owner.details.display_name if match else None,
        finger=match.finger if match else None,
        score=ranking[0].score if ranking else None,
        threshold=needed,
        partitions=partitions,
        searched=searched,
        total=total,
        ranking=tuple(found.candidate for found in ranking),
    )


def verify(
    gallery: Gallery, person: str, probe: Probe, false_match_rate: float, denial: Denial
) -> Verification:
    with gallery.reading() as transaction:
        owner = transaction.people.enrolled(person)
        enrolled = defaultdict(list)
        for row in transaction.templates.of(owner.id):
            enrolled[row.finger].append(stored_template(transaction, row))
    if not enrolled:
        raise NotEnrolled(f"“{owner.name}” has no finger enrolled yet.")
    if probe.template is None or probe.flaw:
        return Verification(status=Outcome.RETRY, person=owner.name, reason=probe.flaw)
    needed = threshold(sum(map(len, enrolled.values())), false_match_rate)
    query = make_query(probe.template)
    score, finger = max(
        (compare_to_finger(query, impressions, needed), finger) for finger, impressions in enrolled.items()
    )
    match = SimilarFinger(owner, finger, score) if score >= needed else None
    status, reason = _outcome(match, denial)
    return Verification(
        status=status,
        reason=reason,
        person=owner.name,
        finger=finger if match else None,
        score=score,
        threshold=needed,
    )


def _outcome(match: SimilarFinger | None, denial: Denial) -> tuple[Outcome, Reason | None]:
    if match is None:
        return Outcome.NO_MATCH, None
    if match.owner.suspended:
        return Outcome.SUSPENDED, None
    reason = denial(match.owner)
    return Outcome.DENIED if reason else Outcome.MATCH, reason
