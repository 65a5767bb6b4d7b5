"""Fits the floors of the class sets to held-out votes on real touches, and on hard ones made from them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fpd.classify.decision import Floors, merits
from fpd.classify.fusion import Fusion
from fpd.defaults import DEFAULT_EXPERTS, DEFAULT_RULE
from training.errors import TrainingError
from training.votes import PrintVotes

FLOORS = np.geomspace(0.002, 4, 100)  # from keeping nearly every class to keeping only the best
NEAR_MISS = 0.4  # the scale, in the logarithm of the floor, over which a pair goes from kept to lost
# Other scanners lose more pairs than our hard touches do. With this margin, the default's floor is just below
# the one at which release 0.5.0 lost no pair on seven sets of other people's prints.
MARGIN = 2.5


@dataclass(frozen=True, eq=False)
class Touches:
    """Real and hard touches, none of which was rejected, with the merits of their classes."""

    voted: Sequence[PrintVotes]
    merits: NDArray[np.float64]

    @classmethod
    def of(cls, voted: Sequence[PrintVotes], fusion: Fusion) -> "Touches":
        usable = [one for one in voted if not one.fault]
        if not usable:
            raise TrainingError("every print was rejected, so no class sets can be fitted. Check their dpi")
        probabilities = np.array([one.fused(fusion, DEFAULT_RULE, DEFAULT_EXPERTS) for one in usable])
        return cls(usable, merits(probabilities, [one.view for one in usable]))

    @cached_property
    def is_real(self) -> NDArray[np.bool_]:
        return np.array([not one.is_hard for one in self.voted])

    @cached_property
    def mates(self) -> list[list[int]]:
        """For each touch, the real touches of its finger on its scanner, its own among them."""
        fingers = [(one.listed.source, one.listed.finger) for one in self.voted]
        real = defaultdict(list)
        for index in np.flatnonzero(self.is_real).tolist():
            real[fingers[index]].append(index)
        return [real[finger] for finger in fingers]

    @cached_property
    def pairs(self) -> NDArray[np.intp]:
        """(2, pairs): a touch, and a real one from another image. A lone image's own has to do for it."""
        pairs = []
        for index, mates in enumerate(self.mates):
            others = [mate for mate in mates if self.voted[mate].listed != self.voted[index].listed]
            pairs += [(index, mate) for mate in others or mates if mate != index]
        return np.array(pairs, np.intp).reshape(-1, 2).T

    @cached_property
    def meeting_floors(self) -> NDArray[np.float64]:
        """For each pair, the highest floor at which its touches still have a class in common."""
        one, other = self.pairs
        return np.asarray(np.minimum(self.merits[one], self.merits[other]).max(axis=1))


def fit_floors(touches: Touches) -> Floors:
    """Charge each floor with the worst scanner's real misses, or with MARGIN times the hard ones if more.

    Real misses are too few to go by, as they come from two or three fingers. Near misses count in part for
    the same reason.
    """
    first = touches.pairs[0]
    is_real = touches.is_real[first]
    scanners = np.array([one.listed.source for one in touches.voted])[first]
    real = [touches.meeting_floors[is_real & (scanners == name)] for name in np.unique(scanners[is_real])]
    hard = np.log(touches.meeting_floors[~is_real] + 1e-12)
    # A finger's pairs grow with the square of its touches, and what they tell with about the root.
    weights = np.array([len(touches.mates[index]) for index in first[~is_real]]) ** -1.5

    def risk(floor: float) -> float:
        worst_real = max((float(np.mean(meeting < floor)) for meeting in real), default=0.0)
        hard_misses = expit((np.log(floor) - hard) / NEAR_MISS) @ weights / (weights.sum() + 1e-12)
        return max(worst_real, MARGIN * float(hard_misses))

    risks = [round(risk(floor), 7) for floor in FLOORS]
    return Floors([0.0, *risks], [0.0, *FLOORS.round(5).tolist()])
