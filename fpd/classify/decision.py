"""Turns class probabilities into a verdict: the one class, or all the classes that remain.

This is Chow's reject rule (1970) for a search: where he rejects a doubtful print, we keep each likely class.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from fpd.classify.expert import Vote
from fpd.classify.expert_input import ExpertInput
from fpd.verdict import CLASSES, NATURAL_SHARES, HenryClass, Status, Verdict

FLOORS_FILE = "decision.json"
WHOLE_PATTERN_CELLS = 1000  # 165 mm²; on less of a finger than this, the experts are too sure of themselves
FRAGMENT_CELLS = 450  # 75 mm²; too little to be sure of any class
CLEARLY_SEEN = 0.6  # coherence; a cell with less is partly the restorer's guess, and counts in part
BELOW_CORE_CELLS = 8  # 3 mm: where loops open and whorls close
BELOW_CORE_WIDTH_CELLS = 9.0  # the sigmas of a Gaussian over that place; empirical
BELOW_CORE_HEIGHT_CELLS = 5.5
WELL_PLACED = 0.85  # the share of that place which a common scanner shows
# A class's merit rises with these powers of what is hidden. They were chosen on live prints. Other powers,
# floors for each class and a learned model all searched as much of the gallery for as many misses.
AREA_CAUTION = 4
PLACE_CAUTION = 1
LEAST_SEEN = 1e-12  # so that an empty field is safe to divide by


def _gaussian(length: int, centre: float, sigma: float) -> NDArray[np.float64]:
    """Sample the normal density at each of `length` cells."""
    sigmas = (np.arange(length) - centre) / sigma
    return np.asarray(np.exp(-(sigmas**2) / 2) / (sigma * np.sqrt(2 * np.pi)))


class View(NamedTuple):
    """How much of its pattern a touch shows.

    Two full views of a doubtful finger err alike, so they still meet. A partial view errs on its own.
    """

    cells: float
    below_core: float  # the share of the ridges there

    @classmethod
    def of(cls, upright: ExpertInput) -> "View":
        seen = np.minimum(upright.flow.coherence / CLEARLY_SEEN, 1)
        middle = upright.landmarks.anchor + 1j * BELOW_CORE_CELLS
        rows, columns = seen.shape
        across = _gaussian(columns, middle.real, BELOW_CORE_WIDTH_CELLS)
        down = _gaussian(rows, middle.imag, BELOW_CORE_HEIGHT_CELLS)
        return cls(float(seen.sum()), float(down @ seen @ across))


def likelihoods(probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give how many times likelier each class is for this print than for any finger.

    Searching a class costs its share of the gallery, so this is the gain for each template searched.
    """
    for_any_finger = probabilities @ np.array(NATURAL_SHARES)
    ratios: NDArray[np.float64] = probabilities / for_any_finger[..., None]
    return ratios


def merits(probabilities: NDArray[np.float64], views: Sequence[View]) -> NDArray[np.float64]:
    """Give each class the highest floor at which it remains, as (prints, classes)."""
    cells, below_core = np.array(views, float).T
    seen = np.minimum(cells / WHOLE_PATTERN_CELLS, 1) ** AREA_CAUTION
    seen *= np.minimum(below_core / WELL_PLACED, 1) ** PLACE_CAUTION
    rank = np.argsort(np.argsort(-probabilities, axis=1), axis=1)
    fewest_classes = np.where(cells < FRAGMENT_CELLS, 2, 1)
    always_kept = rank < fewest_classes[:, None]
    return np.where(always_kept, np.inf, likelihoods(probabilities) / np.maximum(seen, LEAST_SEEN)[:, None])


@dataclass(frozen=True)
class Floors:
    """For each tolerated bin error, ascending, the merit from which a class remains."""

    bin_errors: list[float]
    floors: list[float]

    @classmethod
    def load(cls, models: Path) -> "Floors":
        return msgspec.json.decode((models / FLOORS_FILE).read_bytes(), type=cls)

    def at(self, bin_error: float) -> float:
        return float(np.interp(bin_error, self.bin_errors, self.floors))


def decide(probabilities: Vote, remain: NDArray[np.bool_]) -> Verdict:
    """Make the verdict for one print from the classes that remain, with the likeliest first."""
    candidates = tuple(CLASSES[index] for index in np.argsort(-probabilities) if remain[index])
    shown: dict[HenryClass, float] = dict(zip(CLASSES, probabilities.round(6).tolist(), strict=True))
    status = Status.ACCEPTED if len(candidates) == 1 else Status.AMBIGUOUS
    return Verdict(status, candidates[0], candidates, shown)
