"""The scores of pairs of prints in, the rates of false matches and false non-matches out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 300


@dataclass(frozen=True, eq=False)
class Curve:
    """For each threshold, ascending, the rates if scores from it upwards are matches."""

    thresholds: NDArray[np.float64]
    fmr: NDArray[np.float64]
    fnmr: NDArray[np.float64]

    def at_threshold(self, threshold: float) -> tuple[float, float]:
        """FMR and FNMR."""
        place = np.searchsorted(self.thresholds, threshold)
        return float(self.fmr[place]), float(self.fnmr[place])

    def fnmr_at(self, fmr: float) -> float:
        return float(self.fnmr[np.argmax(self.fmr <= fmr)])

    def equal_error_rate(self) -> float:
        """Where the line between the two nearest thresholds has FMR = FNMR."""
        after = int(np.argmax(self.fnmr >= self.fmr))
        around = slice(after - 1, after + 1)
        return float(np.interp(0, self.fnmr[around] - self.fmr[around], self.fnmr[around]))


class Trials:
    """Comparisons, each with a score and either print's finger. Rates need both kinds of pair."""

    def __init__(self, scores: ArrayLike, first: ArrayLike, second: ArrayLike) -> None:
        distinct, self._ranks = np.unique(scores, return_inverse=True)
        self._thresholds = np.append(distinct, np.inf)
        self._first, self._second = np.unique([first, second], return_inverse=True)[1].reshape(2, -1)
        self._mated = self._first == self._second
        self.mates, self.strangers = int(self._mated.sum()), int((~self._mated).sum())

    def curve(self, times: NDArray[np.int64] | None = None) -> Curve:
        """Each finger counts `times` times."""
        weights = np.ones(len(self._ranks))
        if times is not None:
            weights *= times[self._first] * np.where(self._mated, 1.0, times[self._second])

        def share_below(chosen: NDArray[np.bool_]) -> NDArray[np.float64]:
            counts = np.bincount(self._ranks + 1, weights * chosen, len(self._thresholds)).cumsum()
            return np.asarray(counts / counts[-1])

        return Curve(self._thresholds, 1 - share_below(~self._mated), share_below(self._mated))

    def interval(self, rate: Callable[[Curve], float]) -> tuple[float, float]:
        """The ends of a 95% interval, from resampling the fingers."""
        low, high = np.percentile([rate(curve) for curve in self._resampled()] or [0, 1], [2.5, 97.5])
        return float(low), float(high)

    def _resampled(self) -> Iterator[Curve]:
        fingers = max(self._first.max(), self._second.max()) + 1
        for times in np.random.default_rng(0).multinomial(fingers, np.full(fingers, 1 / fingers), RESAMPLES):
            drawn = (times[self._first] > 0) & (times[self._second] > 0)
            if (drawn & self._mated).any() and (drawn & ~self._mated).any():
                yield self.curve(times)
