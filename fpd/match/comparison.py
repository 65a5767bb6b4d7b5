"""Scores a template against another, or against a finger's impressions."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fpd.match.descriptors import describe
from fpd.match.entry import Query, make_query, pack
from fpd.match.joining import join
from fpd.match.patch import cut_patch
from fpd.match.scoring import score
from fpd.match.template import Template

JOINING_REACH = 50.0  # a finger whose best impression lies further below the threshold is seldom helped
LEAST_TO_JOIN = 20.0  # a score that one stranger in 100 gets
# The threshold allows for one comparison a template. This makes the further one a third as likely to err.
JOINING_HANDICAP = 5.0


def compare(probe: Template, enrolled: Template) -> float:
    """The score that a search gives the pair. Swapping the two changes it a little."""
    patch = cut_patch(enrolled)
    return float(compare_many(probe, [pack(patch, describe(patch))])[0])


def compare_many(probe: Template, entries: Sequence[bytes]) -> NDArray[np.float32]:
    return score(make_query(probe).examine(entries))


def is_worth_joining(best: float, needed: float) -> bool:
    """Whether a finger's joined impressions may reach a threshold that the best of them has missed."""
    return max(needed - JOINING_REACH, LEAST_TO_JOIN) <= best < needed


def compare_to_finger(query: Query, impressions: Sequence[Template], needed: float) -> float:
    """The best impression's score. If that is a near miss, all of them joined get a chance to do better."""
    patches = list(map(cut_patch, impressions))
    scores = score(query.examine(pack(patch, describe(patch)) for patch in patches))
    best = float(scores.max())
    if len(patches) == 1 or not is_worth_joining(best, needed):
        return best
    joined = join([patches[place] for place in np.argsort(-scores, kind="stable")])
    return max(best, float(score(query.examine([joined.query.bare_entry]))[0]) - JOINING_HANDICAP)
