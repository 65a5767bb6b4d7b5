"""The tables of bin error and penetration on held-out scanners."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fpd.classify.decision import Floors
from fpd.defaults import DEFAULT_BIN_ERROR
from fpd.evaluation.classes import ClassSetCounts
from fpd.evaluation.trade import SETTINGS
from training.class_sets import Touches
from training.results.page import Table


@dataclass(frozen=True)
class Scanner:
    """One scanner's touches, judged by models that saw none of them."""

    name: str
    prints: int  # with the rejected ones
    touches: Touches
    floors: Floors

    def sets(self, setting: float) -> NDArray[np.bool_]:
        """Of the real touches."""
        return self.touches.merits[self.touches.is_real] >= self.floors.at(setting)

    def counts(self, setting: float) -> ClassSetCounts:
        fingers = [one.listed.finger for one in self.touches.voted if not one.is_hard]
        return ClassSetCounts.of(self.sets(setting), fingers)

    def hard_misses(self, setting: float) -> float:
        """The bin error between a hard touch and a real one."""
        is_hard = ~self.touches.is_real[self.touches.pairs[0]]
        lost = self.touches.meeting_floors[is_hard] < self.floors.at(setting)
        return float(lost.sum() / max(len(lost), 1))

    def rates(self, setting: float) -> tuple[float, float, float]:
        seen = self.counts(setting).binning()
        return seen.bin_error, self.hard_misses(setting), seen.penetration


def _row(scanner: Scanner) -> list[object]:
    bin_error, hard_misses, penetration = scanner.rates(DEFAULT_BIN_ERROR)
    low, high = scanner.counts(DEFAULT_BIN_ERROR).interval()
    sets = scanner.sets(DEFAULT_BIN_ERROR)
    return [
        scanner.name,
        scanner.prints,
        f"{bin_error:.2%} ({100 * low.bin_error:.1f}–{100 * high.bin_error:.1f})",
        f"{hard_misses:.2%}",
        f"{penetration:.1%} ({100 * low.penetration:.0f}–{100 * high.penetration:.0f})",
        scanner.prints - len(sets),
        f"{np.count_nonzero(sets.sum(axis=1) == 1) / scanner.prints:.0%}",
    ]


def binning(scanners: Sequence[Scanner]) -> Table:
    """At the default setting."""
    bin_error, hard_misses, penetration = np.mean([one.rates(DEFAULT_BIN_ERROR) for one in scanners], axis=0)
    return [
        ["Scanner", "Prints", "Bin error", "… of hard touches", "Penetration", "Rejected", "Accepted"],
        *map(_row, scanners),
        ["mean", "", f"**{bin_error:.2%}**", f"{hard_misses:.2%}", f"**{penetration:.1%}**", "", ""],
    ]


def settings(scanners: Sequence[Scanner]) -> Table:
    """The mean over the scanners, and the worst one, at each setting that searches less than everything."""
    table: list[list[object]] = [["`bin_error`", "Bin error", "… of hard touches", "Penetration"]]
    for setting in filter(None, SETTINGS):
        rates = np.array([scanner.rates(setting) for scanner in scanners]).T
        cells = [
            f"{rate.mean():.{digits}%}; {rate.max():.{digits}%}"
            for rate, digits in zip(rates, (2, 2, 0), strict=True)
        ]
        table.append([f"{setting}, the default" if setting == DEFAULT_BIN_ERROR else setting, *cells])
    return table
