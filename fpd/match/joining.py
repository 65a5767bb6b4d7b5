"""Joins the impressions of a finger into one patch, which shows all the skin that any of them does.

A touch that shares too little with each impression may share enough with all of them together.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fpd.match.entry import Query, query_of
from fpd.match.patch import MAX_POINTS, MAX_SIDE_CELLS, USUAL_PERIOD_PX, Patch, cell_centres
from fpd.match.scoring import score
from fpd.match.template import TEXTURE_CELL_PX

SURE_SCORE = 40.0  # from here on, two impressions of one finger are seldom laid on each other wrongly
# The skin, as kernels/pairing.h takes it. Variances are in square pixels.
AFFINE_VARIANCE = 0.08**2
BEND_VARIANCE = 7.0**2
BEND_REACH_PX = 100.0
PLACE_VARIANCE = 2.5**2
INVERSION_ROUNDS = 6  # each leaves a share of the error as large as the skin's strain
CLEARER = 0.1  # a cell is replaced only by one that is this much clearer, so that there are few seams
DOUBT = 0.5  # of its quality, a minutia loses this share if the other print is clear there and lacks it
LEAST_QUALITY = 0.15  # as in extraction

Places = NDArray[np.complex128]


def _covariance(places: Places, anchors: Places) -> NDArray[np.float64]:
    gaps = np.abs(places[..., None] - anchors) / BEND_REACH_PX
    return np.asarray(
        BEND_VARIANCE / (1 + gaps**2) + AFFINE_VARIANCE * (places[..., None] * anchors.conj()).real
    )


class _Warp:
    """Carries places from one impression to another, through their paired minutiae."""

    def __init__(self, sources: Places, targets: Places) -> None:
        self._from = sources.mean()
        self._to = targets.mean()
        self._anchors = sources - self._from
        self._turn = np.exp(1j * np.angle(np.vdot(self._anchors, targets - self._to)))
        covariance = _covariance(self._anchors, self._anchors) + PLACE_VARIANCE * np.eye(len(sources))
        self._pulls = np.linalg.solve(covariance, targets - self._to - self._turn * self._anchors)

    def forth(self, places: Places) -> Places:
        offsets = places - self._from
        return np.asarray(self._to + self._turn * offsets + _covariance(offsets, self._anchors) @ self._pulls)

    def back(self, targets: Places) -> Places:
        places = self._from + (targets - self._to) / self._turn
        for _ in range(INVERSION_ROUNDS):
            places = places + (targets - self.forth(places)) / self._turn
        return np.asarray(places)

    def directions_back(self, places: Places, directions: Places) -> Places:
        """Carry back the directions at `forth(places)`. Their lengths change as the skin's do."""
        centres = self.forth(places)
        of_x = self.forth(places + 1) - centres
        of_y = self.forth(places + 1j) - centres
        area = (of_x.conj() * of_y).imag
        return np.asarray(((directions.conj() * of_y).imag + 1j * (of_x.conj() * directions).imag) / area)


def _cells_at(patch: Patch, places: Places) -> tuple[tuple[NDArray[np.intp], ...], NDArray[np.float64]]:
    """Give the row and column of the cell that holds each place, and its clarity, which is 0 outside."""
    rows, columns = (np.floor(px / TEXTURE_CELL_PX).astype(np.intp) for px in (places.imag, places.real))
    last_row, last_column = np.array(patch.clarities.shape) - 1
    cells = rows.clip(0, last_row), columns.clip(0, last_column)
    return cells, patch.clarities[cells] * (cells[0] == rows) * (cells[1] == columns)


def _margins(wanted_px: NDArray[np.float64], cells: int) -> tuple[int, int]:
    """Give the cells to add before and after along one axis, as far as the kernels have room."""
    wanted = np.floor(wanted_px / TEXTURE_CELL_PX)
    room = MAX_SIDE_CELLS - cells
    before = int(np.clip(-wanted.min(), 0, room))
    return before, int(np.clip(wanted.max() + 1 - cells, 0, room - before))


def _widened(patch: Patch, wanted: Places) -> Patch:
    rows, columns = patch.clarities.shape
    margins = _margins(wanted.imag, rows), _margins(wanted.real, columns)
    return replace(
        patch,
        places=patch.places + complex(margins[1][0], margins[0][0]) * TEXTURE_CELL_PX,
        doubled=np.pad(patch.doubled, margins),
        log_periods=np.pad(patch.log_periods, margins),
        clarities=np.pad(patch.clarities, margins),
        past_ridge=None if patch.past_ridge is None else np.pad(patch.past_ridge, margins),
    )


def _with_cells(whole: Patch, part: Patch, warp: _Warp) -> Patch:
    """Take the part's cells where they are clearer."""
    centres = cell_centres(*whole.clarities.shape)
    targets = warp.forth(centres)
    cells, clarities = _cells_at(part, targets)
    taken = clarities > whole.clarities + CLEARER
    along = np.sqrt(part.doubled[cells])
    along_here = np.exp(1j * np.angle(warp.directions_back(centres, along)))
    past_ridge = None
    if whole.past_ridge is not None and part.past_ridge is not None:
        from_centre = targets - cell_centres(*part.clarities.shape)[cells]
        periods_px = USUAL_PERIOD_PX * np.exp(part.log_periods[cells])
        periods = ((part.past_ridge[cells] + from_centre / periods_px) * along.conj()).imag
        past_ridge = np.where(taken, ((periods + 0.5) % 1 - 0.5) * 1j * along_here, whole.past_ridge)
    return replace(
        whole,
        doubled=np.where(taken, along_here**2, whole.doubled),
        log_periods=np.where(taken, part.log_periods[cells], whole.log_periods),
        clarities=np.where(taken, clarities, whole.clarities),
        past_ridge=past_ridge,
    )


def _with_minutiae(whole: Patch, part: Patch, warp: _Warp, pairs: NDArray[np.intp]) -> Patch:
    """Add the part's minutiae. One that both show is surer, and one that a clear print lacks is less so."""
    ours, theirs = pairs.T
    qualities = whole.qualities * (1 - DOUBT * _cells_at(part, warp.forth(whole.places))[1])
    qualities[ours] = 1 - (1 - whole.qualities[ours]) * (1 - part.qualities[theirs])
    new = np.delete(np.arange(len(part.places)), theirs)
    places = warp.back(part.places[new])
    angles = np.angle(warp.directions_back(places, np.exp(1j * part.angles[new])))
    qualities = np.append(qualities, part.qualities[new] * (1 - DOUBT * _cells_at(whole, places)[1]))
    count = min(MAX_POINTS, np.count_nonzero(qualities >= LEAST_QUALITY))
    best = np.argsort(-qualities, kind="stable")[:count]
    return replace(
        whole,
        places=np.append(whole.places, places)[best],
        angles=np.append(whole.angles, angles)[best],
        qualities=qualities[best],
        kinds=np.append(whole.kinds, part.kinds[new])[best],
    )


def _merged(whole: Patch, part: Patch, pairs: NDArray[np.intp]) -> Patch:
    ours, theirs = pairs.T
    skin = cell_centres(*part.clarities.shape)[part.clarities > 0]
    whole = _widened(whole, _Warp(whole.places[ours], part.places[theirs]).back(skin))
    warp = _Warp(whole.places[ours], part.places[theirs])
    return _with_cells(_with_minutiae(whole, part, warp, pairs), part, warp)


@dataclass(frozen=True, eq=False)
class Joined:
    patch: Patch
    query: Query
    impressions: int  # that it was made of


def join(patches: Sequence[Patch]) -> Joined:
    """Join to the first patch all those that can be laid on it. A record shows no skin, and is left out."""
    joined = Joined(patches[0], query_of(patches[0]), 1)
    left = {patch: query_of(patch).bare_entry for patch in patches[1:] if patch.measured}
    while left and joined.patch.measured:
        scores = score(joined.query.examine(left.values()))
        if scores.max() < SURE_SCORE:
            break
        part = list(left)[scores.argmax()]
        patch = _merged(joined.patch, part, joined.query.pair(left.pop(part)))
        joined = Joined(patch, query_of(patch), joined.impressions + 1)
    return joined
