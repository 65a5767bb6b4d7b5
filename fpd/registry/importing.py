"""Sorts the impressions in a person's standard records by finger."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from fpd.match.probe import Probe
from fpd.match.records import read_record
from fpd.registry.enrolment import ImpressionsByFinger
from fpd.registry.impressions import Impression
from fpd.results import DEFAULT_FINGER, MAX_IMPRESSIONS, BadImage, BadRecord, BadRequest, Finger, Record
from fpd.verdict import Reason

MAX_OFFERED = len(Finger) * MAX_IMPRESSIONS


class ExaminedRecord(NamedTuple):
    """An image record, once a classifier has examined its single fingers."""

    views: Sequence[tuple[int, Probe]]  # each with its position, as in a minutiae record
    finger: Finger | None


class Offered(NamedTuple):
    impressions: ImpressionsByFinger
    dispensable: set[Finger]  # those that came only as images: a card is not refused for one smudged finger


@contextmanager
def blaming(place: int, records: int) -> Iterator[None]:
    """Turns a fault into that of the record at this place in the list."""
    try:
        yield
    except (ValueError, BadImage) as error:
        prefix = f"record {place + 1}: " if records > 1 else ""
        raise BadRecord(f"{prefix}{error}") from error


def check_named_finger(finger: Finger | None, positions: Collection[int]) -> None:
    if finger and len(set(positions)) > 1:
        raise ValueError(f"it holds several fingers, which cannot all be the {finger}")


def impressions_of(records: Sequence[Record | ExaminedRecord]) -> Offered:
    if not 0 < len(records) <= MAX_OFFERED:
        raise BadRequest(f"A person has 1 to {MAX_OFFERED} records, not {len(records)}.")
    offered: ImpressionsByFinger = defaultdict(list)
    of_minutiae = set()
    for place, record in enumerate(records):
        with blaming(place, len(records)):
            for finger, group in _groups_in(record):
                offered[finger].append(group)
                if isinstance(record, Record):
                    of_minutiae.add(finger)
    return Offered(offered, set(offered) - of_minutiae)


def _views_in(record: Record | ExaminedRecord) -> list[tuple[int, Impression | Reason]]:
    if isinstance(record, ExaminedRecord):
        return [(position, Impression.of(probe)) for position, probe in record.views]
    return [(position, Impression.imported(template)) for position, template in read_record(record.data)]


def _groups_in(record: Record | ExaminedRecord) -> Iterator[tuple[Finger, list[Impression | Reason]]]:
    """The finger is the caller's, else the record's own, else the default."""
    views = _views_in(record)
    positions = sorted({position for position, _ in views})
    check_named_finger(record.finger, positions)
    for position in positions:
        stated_finger = next((finger for finger in Finger if finger.position == position), None)
        finger = record.finger or stated_finger or DEFAULT_FINGER
        impressions = [impression for at, impression in views if at == position]
        if stated_finger and isinstance(record, Record):
            yield finger, impressions
        else:  # each must prove that it belongs: the finger is unknown, or a card's thumbs may be swapped
            for impression in impressions:
                yield finger, [impression]
