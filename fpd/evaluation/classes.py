"""Class sets of known fingers in, bin error and penetration out. Neither needs class labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fpd.verdict import CLASSES

RESAMPLES = 1000
_SETS = 2 ** len(CLASSES)
_MEET = (np.arange(_SETS)[:, None] & np.arange(_SETS)) > 0


@dataclass(frozen=True)
class Binning:
    """`bin_error`: same-finger pairs whose class sets don't meet. `penetration`: other pairs that do."""

    bin_error: float
    penetration: float


@dataclass(frozen=True)
class Tally:
    """`counts` is (scanners, fingers, sets): how often each finger got each set. Pairs share a scanner."""

    counts: NDArray[np.float64]

    @classmethod
    def of(
        cls, sets: NDArray[np.bool_], fingers: Sequence[str], scanners: Sequence[str] | None = None
    ) -> "Tally":
        """`sets` is (prints, classes), without the rejected prints."""
        finger = np.unique(fingers, return_inverse=True)[1]
        scanner = np.zeros_like(finger) if scanners is None else np.unique(scanners, return_inverse=True)[1]
        counts = np.zeros((scanner.max() + 1, finger.max() + 1, _SETS))
        np.add.at(counts, (scanner, finger, sets @ 2 ** np.arange(len(CLASSES))), 1)
        return cls(counts)

    def binning(self, weights: NDArray[np.int64] | None = None) -> Binning:
        """Each finger counts `weights` times; its copies are not paired with each other."""
        times = np.ones(self.counts.shape[1]) if weights is None else weights
        prints = self.counts.sum(axis=2)
        meeting = (self.counts @ _MEET * self.counts).sum(axis=2)
        missed, mates = ((prints**2 - meeting) @ times).sum(), ((prints**2 - prints) @ times).sum()
        together = times @ self.counts
        met = (together @ _MEET * together).sum() - (meeting @ times**2).sum()
        others = ((prints @ times) ** 2).sum() - (prints**2 @ times**2).sum()
        return Binning(float(missed / max(mates, 1)), float(met / max(others, 1)))

    def interval(self) -> tuple[Binning, Binning]:
        """The ends of 95% intervals, from resampling the fingers."""
        fingers = self.counts.shape[1]
        draws = np.random.default_rng(0).multinomial(fingers, np.full(fingers, 1 / fingers), RESAMPLES)
        rates = [(binning.bin_error, binning.penetration) for binning in map(self.binning, draws)]
        low, high = np.percentile(rates, [2.5, 97.5], axis=0).tolist()
        return Binning(*low), Binning(*high)
