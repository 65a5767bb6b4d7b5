"""Tells the grease that an earlier touch left on the platen from a new touch.

Residue lies where its touch lay, while skin always lands a little turned, slid or stretched. So minutiae
are paired with those of an earlier print without any alignment, and two questions are asked of the pairs.
Do they coincide far better than chance? And does no small movement of the skin explain them as well?
Minutiae with no partner do not count, so a stranger's fingertip beside the residue does not hide it.

Evidence is the natural logarithm of how much likelier the offsets are than those of chance partners.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fpd.match.template import FULL_QUALITY, MINUTIA, TURN_STEPS

Floats = NDArray[np.float64]

# The thresholds, the scatters and their shape are fitted to imitated residue and real touches.
MIN_PAIRS = 4  # fewer can coincide exactly by chance, and are too few to match
MIN_EVIDENCE = 14.0  # odds of a million to one, since each touch meets over a hundred prints
MIN_LEAD = 1.0  # over the evidence that the skin has moved
# Dirt on the platen puts the same poor minutiae in everyone's touch, so some of the evidence must be better.
CLEAR_QUALITY = 0.6
MIN_CLEAR_EVIDENCE = 3.0

# A template's coordinates are too short for a large frame, so they count from the last multiple of this
# before the print's window. The same place on the platen then has the same remainder, in any window.
PLACE_PERIOD_PX = 512
REACH_PX = 9  # a ridge period
REACH_STEPS = 16  # 22°
PARTNER_EVIDENCE = 0.4  # for having a partner at all, however far off within reach
CHANCE_SHARE = 0.04  # of the partners that residue's minutiae find

# How far a minutia strays from its twin: px along its direction, px across it, and steps of angle.
SHARP = np.array([0.5, 0.65, 1.75])  # faint or broken residue
SMEARED = np.array([3.1, 1.15, 2.0])  # ridges that spread or shrink end further on or further back
CROSSED = np.array([1.45, 1.5, 3.0])  # other ridges over them push them aside
SKIN = np.array([1.95, 1.6, 3.5])  # a new touch, once it is aligned
TAILS = 3.25  # the scatters are Student's t with these degrees of freedom
TYPICAL_QUALITY = 0.7  # for which the scatters are given
SCATTER_GROWTH = 10.0  # from the best quality to the worst

JOLTS_PX = [complex(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]  # of the scanner's image
JOLT_PENALTY = 4.0  # each place that is tried is one more for a real touch to hit

# How much a touch that falls nearby moves: two slides in px, then a turn, a swelling and two shears in
# px for each LEVER_PX from the middle.
MOVEMENT = np.array([5.0, 5.0, 5.0, 1.2, 1.2, 1.2])
LEVER_PX = 100.0
FITTING_ROUNDS = 4

_REACH_VOLUME = math.pi * REACH_PX**2 * (2 * REACH_STEPS + 1)
_PEAK_DENSITY = math.gamma((TAILS + 3) / 2) / math.gamma(TAILS / 2) / (TAILS * math.pi) ** 1.5


@dataclass(frozen=True, eq=False)
class Pairs:
    """The new print's minutiae, each with its nearest partner in an earlier print. All are (n,).

    Places, gaps and unit directions are x + iy. `looseness` multiplies the scatters.
    """

    prints: NDArray[np.intp]  # which earlier print
    places: NDArray[np.complex128]
    directions: NDArray[np.complex128]
    gaps: NDArray[np.complex128]
    turns: NDArray[np.int8]
    looseness: Floats
    is_clear: NDArray[np.bool_]  # both minutiae have CLEAR_QUALITY

    def where(self, chosen: NDArray[np.bool_]) -> "Pairs":
        return Pairs(**{name: values[chosen] for name, values in vars(self).items()})

    def offsets(self, jolt: complex | NDArray[np.complex128] = 0) -> Floats:
        """Give each pair's offsets after a jolt, as (..., n, 3), in the order of the scatters."""
        gaps = (self.gaps - jolt) * self.directions.conj()
        return np.stack([gaps.real, gaps.imag, np.broadcast_to(self.turns, gaps.shape)], axis=-1)


def is_residue(minutiae: NDArray[np.void], earlier: Sequence[NDArray[np.void]]) -> bool:
    """Tell whether a print lies exactly where an earlier one lay. Each is a `Template.minutiae`."""
    pairs = _pair(minutiae, earlier)
    if not len(pairs.prints):
        return False
    stillness = _evidence_of_stillness(pairs)
    counts = np.bincount(pairs.prints)
    coinciding = (counts >= MIN_PAIRS) & (stillness + PARTNER_EVIDENCE * counts >= MIN_EVIDENCE)
    for number in np.flatnonzero(coinciding).tolist():
        of_print = pairs.where(pairs.prints == number)
        is_still = stillness[number] >= _evidence_of_movement(of_print) + MIN_LEAD
        if is_still and not _is_dirt(of_print, len(minutiae)):
            return True
    return False


def _is_dirt(of_print: Pairs, minutiae: int) -> bool:
    """Tell whether only a poor, lesser part of a print with so many minutiae coincides."""
    if 2 * len(of_print.prints) >= minutiae:
        return False
    clear = of_print.where(of_print.is_clear)
    if not len(clear.prints):
        return True
    evidence = _evidence_of_stillness(clear)[-1] + PARTNER_EVIDENCE * len(clear.prints)
    return bool(evidence < MIN_CLEAR_EVIDENCE)


def _wrapped(difference: NDArray[np.int16], period: int) -> NDArray[np.int16]:
    """Take each difference the shorter way round. The period is a power of two."""
    return ((difference + period // 2) & (period - 1)) - period // 2


def _within(
    own: NDArray[np.integer], others: NDArray[np.integer], reach: int, period: int
) -> NDArray[np.bool_]:
    """Mark the values within reach of each other, as (others, own). A table is faster than subtracting."""
    values = np.arange(period, dtype=np.int16)[:, None]
    table = np.abs(_wrapped(values - own.astype(np.int16), period)) <= reach
    return table.take(others, axis=0, mode="wrap")


def _gap(own: NDArray[np.uint16], other: NDArray[np.uint16]) -> NDArray[np.int16]:
    return _wrapped(own.astype(np.int16) - other.astype(np.int16), PLACE_PERIOD_PX)


def _pair(minutiae: NDArray[np.void], earlier: Sequence[NDArray[np.void]]) -> Pairs:
    """Give each minutia its nearest partner within reach in each earlier print."""
    others = np.frombuffer(b"".join(one.tobytes() for one in earlier), MINUTIA)  # concatenating is slower
    prints = np.repeat(np.arange(len(earlier)), [len(one) for one in earlier])
    near = _within(minutiae["angle"], others["angle"], REACH_STEPS, TURN_STEPS)
    near &= _within(minutiae["x"], others["x"], REACH_PX, PLACE_PERIOD_PX)
    near &= _within(minutiae["y"], others["y"], REACH_PX, PLACE_PERIOD_PX)
    theirs, ours = np.divmod(np.flatnonzero(near), len(minutiae))
    gaps_x = _gap(minutiae["x"][ours], others["x"][theirs])
    gaps_y = _gap(minutiae["y"][ours], others["y"][theirs])
    gaps = gaps_x + 1j * gaps_y

    by_distance = np.argsort(np.abs(gaps), kind="stable")
    by_distance = by_distance[np.abs(gaps[by_distance]) <= REACH_PX]
    seekers = prints[theirs] * len(minutiae) + ours  # one for each of our minutiae in each print
    _, first_of_each_seeker = np.unique(seekers[by_distance], return_index=True)
    nearest = by_distance[first_of_each_seeker]
    own = minutiae.take(ours[nearest])
    other = others.take(theirs[nearest])
    quality = np.minimum(own["quality"], other["quality"]) / FULL_QUALITY
    return Pairs(
        prints=prints[theirs[nearest]],
        places=own["x"] + 1j * own["y"].astype(float),
        directions=np.exp(2j * np.pi / TURN_STEPS * own["angle"]),
        gaps=gaps[nearest].astype(np.complex128),
        turns=(own["angle"] - other["angle"]).view(np.int8),
        looseness=SCATTER_GROWTH ** (TYPICAL_QUALITY - quality),
        is_clear=quality >= CLEAR_QUALITY,
    )


def _misfit(offsets: Floats, scatter: Floats, looseness: Floats) -> Floats:
    """Give the squared length of each offset, in scatters."""
    return np.asarray(offsets**2 @ scatter**-2 / looseness**2)


def _odds(offsets: Floats, scatter: Floats, looseness: Floats) -> Floats:
    """Give how much likelier each offset is between twins than between chance partners."""
    peak = _PEAK_DENSITY / (scatter.prod() * looseness**3)
    density = peak * (1 + _misfit(offsets, scatter, looseness) / TAILS) ** (-(TAILS + 3) / 2)
    return np.asarray(density * _REACH_VOLUME)


def _evidence(offsets: Floats, scatter: Floats, looseness: Floats) -> Floats:
    return np.log(CHANCE_SHARE + (1 - CHANCE_SHARE) * _odds(offsets, scatter, looseness))


def _evidence_of_stillness(pairs: Pairs) -> Floats:
    """Give, for each earlier print, the evidence for the kind of residue that fits best."""
    offsets = pairs.offsets()
    in_place = [_evidence(offsets, scatter, pairs.looseness) for scatter in (SHARP, SMEARED, CROSSED)]
    jolted = _evidence(pairs.offsets(np.array(JOLTS_PX)[:, None]), SHARP, pairs.looseness)
    best_in_place = np.max([np.bincount(pairs.prints, evidence) for evidence in in_place], axis=0)
    best_jolted = np.max([np.bincount(pairs.prints, evidence) for evidence in jolted], axis=0)
    return np.asarray(np.maximum(best_in_place, best_jolted - JOLT_PENALTY))


def _effects(pairs: Pairs) -> Floats:
    """Give the offsets that each part of MOVEMENT causes in the pairs, as (n, 3, 6)."""
    levers = (pairs.places - pairs.places.mean()) / LEVER_PX
    slide = np.ones_like(levers)
    gaps = np.column_stack([slide, 1j * slide, 1j * levers, levers, levers.conj(), 1j * levers.conj()])
    gaps *= pairs.directions.conj()[:, None]
    turns = np.zeros(gaps.shape)
    turns[:, 2] = TURN_STEPS / (2 * np.pi * LEVER_PX)
    return np.asarray(np.stack([gaps.real, gaps.imag, turns], axis=1) * MOVEMENT)


def _evidence_of_movement(pairs: Pairs) -> float:
    """Give the evidence for the best affine movement from one print, less the worth of being free to choose.

    The fit is by reweighted least squares, and the freedom is priced by Laplace's approximation.
    """
    offsets = pairs.offsets()
    effects = _effects(pairs)
    precisions = (SKIN * pairs.looseness[:, None]) ** -2
    trust = np.full(len(offsets), 0.5)
    for _ in range(FITTING_ROUNDS):
        weights = precisions * trust[:, None]
        weighted = (effects * weights[..., None]).reshape(-1, len(MOVEMENT)).T
        curvature = weighted @ effects.reshape(-1, len(MOVEMENT)) + np.eye(len(MOVEMENT))
        movement = np.linalg.solve(curvature, weighted @ offsets.ravel())
        rest = offsets - effects @ movement
        odds = _odds(rest, SKIN, pairs.looseness)
        trust = (TAILS + 3) / (TAILS + _misfit(rest, SKIN, pairs.looseness)) * odds / (odds + CHANCE_SHARE)
    freedom = (np.linalg.slogdet(curvature).logabsdet + movement @ movement) / 2
    return float(_evidence(rest, SKIN, pairs.looseness).sum() - freedom)
