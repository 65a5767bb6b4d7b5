"""How much work each stage of a search does, for the number and the kind of templates that it searches."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

MIN_SHORTLIST = 16  # full comparisons: enough for five fingers of three impressions
SMALL_GALLERY = 64  # up to here, every template gets the full comparison
MOST_LISTS = 64  # the kernel's limit
# Lists grow with the gallery, so fewer are read, by its cube root. A larger gallery's threshold allows that.
REACH_AMONG_A_THOUSAND = 84
LEAST_REACH = 8
LEAST_REACH_FOR_DUPLICATES = 18


class Need(NamedTuple):
    """What it takes to find one kind of template with one kind of probe."""

    lists: int
    reach: float  # times the usual
    votes: float  # this and the next are times the square root of the number of templates
    screened: float
    compared: int


# By how many of the two sides are records. Other makers' minutiae are less exact, and an image's descriptors
# are less like a record's still.
FOR_IDENTITY = {
    0: Need(lists=16, reach=1, votes=2, screened=0.15, compared=MIN_SHORTLIST),
    1: Need(lists=MOST_LISTS, reach=6, votes=14, screened=0.9, compared=3 * MIN_SHORTLIST),
    2: Need(lists=48, reach=2.5, votes=5, screened=0.3, compared=MIN_SHORTLIST),
}
FOR_DUPLICATES = {
    0: Need(lists=32, reach=2, votes=4, screened=0.4, compared=2 * MIN_SHORTLIST),
    1: Need(lists=MOST_LISTS, reach=8, votes=30, screened=2.5, compared=6 * MIN_SHORTLIST),
    2: Need(lists=48, reach=2.5, votes=5, screened=0.3, compared=MIN_SHORTLIST),
}


@dataclass(frozen=True)
class Effort:
    lists: int  # the nearest to each minutia of the probe, of which kernels/votes.h chooses
    reach_of_images: float  # how many it chooses, if they have the usual length
    reach_of_records: float
    votes: int  # for each minutia of the probe
    screened: int  # templates whose entries are read
    compared: int  # of those, in full

    @classmethod
    def for_search(cls, templates: int, records: int, from_record: bool, limit: int, thorough: bool) -> Self:
        """`records` are among the `templates`, and `limit` hits are wanted.

        A thorough search is for duplicates, and no door waits for it.
        """
        needs = FOR_DUPLICATES if thorough else FOR_IDENTITY
        for_images = needs[from_record]
        for_records = needs[from_record + 1]
        present = [
            need for need, count in [(for_images, templates - records), (for_records, records)] if count
        ]
        most = max(present, default=for_images)
        least_reach = LEAST_REACH_FOR_DUPLICATES if thorough else LEAST_REACH
        reach = max(REACH_AMONG_A_THOUSAND * math.cbrt(1000 / max(templates, 1)), least_reach)
        root = math.sqrt(templates)
        compared = max(SMALL_GALLERY if templates <= SMALL_GALLERY else most.compared, limit)
        return cls(
            lists=most.lists,
            reach_of_images=reach * for_images.reach,
            reach_of_records=reach * for_records.reach,
            votes=1 + int(most.votes * root),
            screened=max(2 * compared, round(most.screened * root)),
            compared=compared,
        )
