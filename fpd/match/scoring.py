"""Turns what the kernels found in comparisons into scores."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpd.match.model import network

# However well all else agrees, each paired minutia after the first counts for no more than odds of 1 in 10.
MOST_FOR_A_PAIR = 10
# Skin that agrees ridge for ridge may count for as much again. One finger has this much for each pair.
CELLS_FOR_A_PAIR = 2.5
# A small overlap proves little, so its mean errors are drawn towards those of two different fingers.
PRIOR_CELLS = 8.0
STRANGERS_ERRORS = (0.65, 0.3, 0.13, 0.11, 0.16)

# Each kind of pair has its own look-alikes, and so its own scale.
RIDGE_SCORER = "ridge_score"
TEXTURE_SCORER = "score"
RECORD_SCORERS = {1: "image_record_score", 2: "record_record_score"}  # by the number of records in the pair

# Each of these is a weight, then the weighted agreement by a wide and by a narrow measure.
AGREEMENTS = ("everywhere", "anchored", "1 cell apart", "2 cells apart", "4 cells apart", "bends")

Column = NDArray[np.float32]


class Evidence(NamedTuple):
    """What kernels/evidence.h adds up, with a value for each comparison. "Ours" is the probe's."""

    # Sums over the paired minutiae.
    pairs: Column
    pair_quality: Column
    likeness: Column  # of their descriptors
    likeness_cubed: Column
    uncertainty: Column  # how wide the net was that caught the partner
    miss: Column  # how far from its predicted place the partner lay
    twist: Column  # and how far from its predicted direction
    same_kind: Column
    crowding: Column  # in a crowd a partner is easy to find
    gain: Column
    # Sums over each print's minutiae.
    ours_missed: Column
    theirs_missed: Column
    ours_detail: Column
    theirs_detail: Column
    # Sums over the cells that both prints show.
    overlap: Column
    orientation_error: Column
    orientation_clash: Column
    period_error: Column
    period_shift: Column
    strain: Column
    # The same, of the cells near paired minutiae. Further off, a bad warp may be to blame for an error.
    anchored_overlap: Column
    anchored_error: Column
    anchored_clash: Column
    measured: Column  # 0 if either print came from a standard record
    has_phases: Column  # 0 unless both have them, and then so is all of `ridges`
    ridges: NDArray[np.float32]  # of kernels/lags.h: AGREEMENTS, then all squares and those round a spiral
    records: Column  # how many of the two did; entry.py adds this one

    @classmethod
    def of(cls, rows: NDArray[np.float32]) -> "Evidence":
        first = cls._fields.index("ridges")
        return cls._make([*rows.T[:first], rows[:, first:-1], rows[:, -1]])


_PAIR_SUMS = Evidence._fields.index("ours_missed")  # how many columns are sums over the paired minutiae


def _mean_errors(found: Evidence) -> list[Column]:
    """Average each error over the overlap, in the order of STRANGERS_ERRORS."""
    totals = [
        found.orientation_error,
        found.orientation_clash,
        found.period_error * found.measured,
        np.abs(found.period_shift) * found.measured,
        found.strain,
    ]
    cells = found.overlap + PRIOR_CELLS
    return [
        (total + PRIOR_CELLS * usual) / cells for total, usual in zip(totals, STRANGERS_ERRORS, strict=True)
    ]


def _common_features(found: Evidence) -> NDArray[np.float32]:
    """Make the inputs of every scorer: the sums, and as means those that depend on the overlap's size."""
    missed = found.ours_missed + found.theirs_missed
    return np.column_stack(
        [
            *found[:_PAIR_SUMS],
            missed,
            np.minimum(found.ours_missed, found.theirs_missed),
            (missed + 1) / (missed + found.pair_quality + 2),
            np.log1p(found.ours_detail) + np.log1p(found.theirs_detail),
            np.sqrt(found.overlap),
            *_mean_errors(found),
        ]
    )


def texture_features(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Make the inputs of the scorer for two images, of which one or both have no phases."""
    found = Evidence.of(rows)
    cells = found.anchored_overlap + PRIOR_CELLS
    totals = (found.anchored_error, found.anchored_clash)
    errors = [
        (total + PRIOR_CELLS * usual) / cells for total, usual in zip(totals, STRANGERS_ERRORS, strict=False)
    ]
    return np.column_stack(
        [
            _common_features(found),
            np.sqrt(found.anchored_overlap),
            *errors,
            np.log1p(np.minimum(found.ours_detail, found.theirs_detail)),
            np.sqrt(found.pairs),
            np.log1p(found.pair_quality),
            found.likeness / np.maximum(found.pairs, 1),
        ]
    )


def _agreements(found: Evidence) -> NDArray[np.float32]:
    """Give the weights, the wide and the narrow measures, as (3, comparisons, AGREEMENTS)."""
    return found.ridges[:, :-2].reshape(-1, len(AGREEMENTS), 3).transpose(2, 0, 1)


def ridge_features(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Make the inputs of the scorer for two images with phases. Each sum comes as a root and as a mean."""
    found = Evidence.of(rows)
    weights, roughly, closely = _agreements(found)
    sums = np.hstack([roughly, closely, found.ridges[:, -1:]])
    cells = np.hstack([weights, weights, found.ridges[:, -2:-1]]) + PRIOR_CELLS
    return np.hstack([texture_features(rows), np.sign(sums) * np.sqrt(np.abs(sums)), sums / cells])


def record_features(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Make the inputs of the scorers for records.

    Records hold from a dozen minutiae to hundreds, so these also get means over the pairs.
    """
    found = Evidence.of(rows)
    # Some makers give every minutia the same kind, and then two of their records always agree.
    both_are_records = found.records == 2
    same_kind = np.where(both_are_records, 0, found.same_kind)
    common = _common_features(found._replace(same_kind=same_kind))
    least_detail = np.log1p(np.minimum(found.ours_detail, found.theirs_detail))
    sums = (found.pair_quality, found.likeness, found.crowding, found.gain)
    means = [total / np.maximum(found.pairs, 1) for total in sums]
    return np.column_stack([common, least_detail, *means])


def ceiling(found: Evidence) -> Column:
    """Give the most that so few minutiae and so little skin can prove, whatever a network says."""
    _, roughly, _ = _agreements(found)
    cells_in_step = np.maximum(roughly[:, AGREEMENTS.index("everywhere")], 0)
    pairs = np.maximum(found.pairs - 1, 0)
    return np.asarray(MOST_FOR_A_PAIR * (pairs + np.minimum(cells_in_step / CELLS_FOR_A_PAIR, pairs)))


def score(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Score rows of Evidence, on the scale of threshold.py."""
    found = Evidence.of(rows)
    scorers = [
        (RIDGE_SCORER, ridge_features, found.has_phases > 0),
        (TEXTURE_SCORER, texture_features, found.measured > found.has_phases),
        *((name, record_features, found.records == records) for records, name in RECORD_SCORERS.items()),
    ]
    scores = np.zeros(len(rows), np.float32)
    for name, features, chosen in scorers:
        if chosen.any():
            scores[chosen] = network(name)(features(rows[chosen]))[:, 0]
    return np.clip(scores, 0, ceiling(found))
