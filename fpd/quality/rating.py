"""Rates a usable print from 0 to 100, by the score that it can expect against another touch of its finger."""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from fpd.ridges.orientation_field import OrientationField
from fpd.ridges.spectrum import COARSEST_RIDGES_PX, FINEST_RIDGES_PX, Spectrum

MODEL = Path(__file__).parent / "models" / "print-quality.json"
BEST_QUALITY = 100
HOPELESS_SCORE = 50.0  # rates 0: it is the threshold for only ten templates
EXCELLENT_SCORE = 250.0  # rates 100: about one real print in a hundred can expect more


class Traits(NamedTuple):
    """What tells how many minutiae a print will share with another touch. None needs the minutiae."""

    log_clear_cells: float  # the print's area, in which an unclear cell counts for little
    log_period_px: float  # coarse ridges have fewer minutiae in the same area
    straightness: float  # from 0 to 1; the tip or the side of a finger is straighter than its middle

    @classmethod
    def of(cls, restored: OrientationField, spectrum: Spectrum) -> "Traits":
        """Measure a print, whose field must not be empty."""
        clear_cells = float(np.square(restored.coherence).sum())
        period_px = min(max(spectrum.period_px, FINEST_RIDGES_PX), COARSEST_RIDGES_PX)
        straightness = float(abs(restored.vectors.sum()) / restored.coherence.sum())
        return cls(math.log1p(clear_cells), math.log(period_px), straightness)


class Rater(msgspec.Struct, frozen=True):
    """A linear fit of the logarithm of a print's scores against its mates."""

    weights: tuple[float, float, float]  # in the order of Traits
    bias: float

    def rate(self, traits: Traits) -> int:
        expected_score = math.exp(np.dot(self.weights, traits) + self.bias)
        return round(np.interp(expected_score, (HOPELESS_SCORE, EXCELLENT_SCORE), (0, BEST_QUALITY)))


@cache
def shipped_rater() -> Rater:
    return msgspec.json.decode(MODEL.read_bytes(), type=Rater)
