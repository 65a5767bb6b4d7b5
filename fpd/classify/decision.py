"""Class probabilities in, a verdict out: the one class, or all the classes that remain.

This is Chow's reject rule (1970) for a search: where he rejects a doubtful print, we keep each likely class.
"""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from fpd.classify.expert import Vote
from fpd.ridges.flow import Flow
from fpd.verdict import CLASSES, NATURAL_SHARES, HenryClass, Status, Verdict

FLOORS_FILE = "decision.json"
WHOLE_PATTERN_CELLS = 1200  # 200 mm²; on less of a finger than this, the experts are too sure of themselves
CAUTION = 3  # the floor falls with this power of the share seen; chosen on misplaced live prints
FRAGMENT_CELLS = 450  # 75 mm²; too little to be sure of any class


def likelihoods(probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    """How many times likelier each class is for this print than for any finger.

    Searching a class costs its share of the gallery, so this is the gain for each template searched.
    """
    ratios: NDArray[np.float64] = probabilities / (probabilities @ np.array(NATURAL_SHARES))[..., None]
    return ratios


def class_sets(
    probabilities: NDArray[np.float64], cells: NDArray[np.int64], floor: float
) -> NDArray[np.bool_]:
    """(prints, classes): the classes that remain, for prints that cover `cells` cells each."""
    seen = np.minimum(cells / WHOLE_PATTERN_CELLS, 1)[:, None]
    rank = np.argsort(np.argsort(-probabilities, axis=1), axis=1)
    always = np.where(cells < FRAGMENT_CELLS, 2, 1)[:, None]
    remain: NDArray[np.bool_] = (likelihoods(probabilities) >= floor * seen**CAUTION) | (rank < always)
    return remain


@dataclass(frozen=True)
class Floors:
    """For each tolerated bin error, ascending, the likelihood from which a class remains."""

    bin_errors: list[float]
    floors: list[float]

    @classmethod
    def load(cls, models: Path) -> "Floors":
        return msgspec.json.decode((models / FLOORS_FILE).read_bytes(), type=cls)

    def at(self, bin_error: float) -> float:
        return float(np.interp(bin_error, self.bin_errors, self.floors))


def decide(probabilities: Vote, flow: Flow, floor: float) -> Verdict:
    (remain,) = class_sets(probabilities[None], np.array([flow.mask.sum()]), floor)
    candidates = tuple(CLASSES[index] for index in np.argsort(-probabilities) if remain[index])
    shown: dict[HenryClass, float] = dict(zip(CLASSES, probabilities.round(6).tolist(), strict=True))
    return Verdict(
        Status.ACCEPTED if len(candidates) == 1 else Status.AMBIGUOUS, candidates[0], candidates, shown
    )
