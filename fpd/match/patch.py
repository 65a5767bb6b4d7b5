"""Cuts out the part of a template that is compared: its best minutiae and the skin round them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fpd.match.grading import grade
from fpd.match.template import (
    FULL_QUALITY,
    HALF_TURN_STEPS,
    PERIOD_STEPS_PER_PX,
    PHASE_STEPS,
    TEXTURE_CELL_PX,
    TURN_STEPS,
    Template,
)

MAX_POINTS = 96  # these two are limits of the kernels
MAX_SIDE_CELLS = 40
USUAL_PERIOD_PX = 9.0  # adult mean at 500 dpi
GUESS_REACH_PX = 24.0  # how far a minutia's direction tells of the ridges round it
# A guessed cell's clarity grows with the nearness of minutiae. The scorers were trained with these values.
GUESSED_CLARITY_GAIN = 3.0
GUESSED_CLARITY_OFFSET = 0.5  # so that cells far from every minutia count as outside the print
MAX_GUESSED_CLARITY = 0.8

# What each value of a stored byte stands for.
_BYTES = np.arange(256)
_DOUBLED = np.exp(1j * np.pi / HALF_TURN_STEPS * _BYTES)
_NORMALS = 1j * np.exp(1j * np.pi / TURN_STEPS * _BYTES)
_LOG_PERIODS = np.log(np.maximum(_BYTES, 1) / (PERIOD_STEPS_PER_PX * USUAL_PERIOD_PX))
_PERIODS_PAST = (_BYTES / PHASE_STEPS + 0.5) % 1 - 0.5


@dataclass(frozen=True, eq=False)
class Patch:
    """The part of a template that the kernels have room for.

    Places are x + iy in pixels from the corner of the first cell, and angles are in radians.

    The first four are (n,), best first. The next three are (rows, columns) of TEXTURE_CELL_PX.
    """

    places: NDArray[np.complex128]
    angles: NDArray[np.float64]
    qualities: NDArray[np.float64]
    kinds: NDArray[np.uint8]
    doubled: NDArray[np.complex128]  # exp(2i orientation)
    log_periods: NDArray[np.float64]  # 0 at USUAL_PERIOD_PX
    clarities: NDArray[np.float64]
    measured: bool  # False if the cells and the qualities are guessed from the minutiae
    # For each cell, the way from the nearest ridge to its centre, in ridge periods. None without phases.
    past_ridge: NDArray[np.complex128] | None = None


def cell_centres(rows: int, columns: int) -> NDArray[np.complex128]:
    """Give the centre of each texture cell, as x + iy in pixels."""
    y, x = np.indices((rows, columns)) + 0.5
    return np.asarray((x + 1j * y) * TEXTURE_CELL_PX)


def guess_cells(
    places: NDArray[np.complex128], angles: NDArray[np.float64], rows: int, columns: int
) -> tuple[NDArray[np.complex128], NDArray[np.float64], NDArray[np.float64]]:
    """Guess orientation, period and clarity for a print of which only the minutiae are known."""
    gaps = (cell_centres(rows, columns)[..., None] - places).astype(np.complex64) / GUESS_REACH_PX
    near = 1 / (1 + gaps.real**2 + gaps.imag**2)
    near *= near
    doubled = np.exp(1j * np.angle((near * near) @ np.exp(2j * angles)))
    log_periods = np.zeros((rows, columns))
    clarities = GUESSED_CLARITY_GAIN * near.sum(axis=2, dtype=float) - GUESSED_CLARITY_OFFSET
    return doubled, log_periods, np.clip(clarities, 0, MAX_GUESSED_CLARITY)


def _span(centres_px: NDArray[np.floating], middle_px: float) -> slice:
    """Choose, along one axis, the cells that hold the centres, or as many as fit round the middle."""
    first = max(0, int(centres_px.min() // TEXTURE_CELL_PX))
    end = max(0, int(centres_px.max() // TEXTURE_CELL_PX)) + 1
    centred_start = int(middle_px // TEXTURE_CELL_PX) - MAX_SIDE_CELLS // 2
    latest_start = end - MAX_SIDE_CELLS
    start = max(first, min(centred_start, latest_start))
    return slice(start, min(end, start + MAX_SIDE_CELLS))


def _window(extent: NDArray[np.complex128], middle: complex) -> tuple[slice, slice, complex]:
    """Choose the rows and columns, and give the place of their first corner."""
    rows = _span(extent.imag, middle.imag)
    columns = _span(extent.real, middle.real)
    return rows, columns, complex(columns.start, rows.start) * TEXTURE_CELL_PX


def _best(
    minutiae: NDArray[np.void], qualities: NDArray[np.float64]
) -> tuple[NDArray[np.complex128], NDArray[np.float64], NDArray[np.float64], NDArray[np.uint8]]:
    """Give the places, angles, qualities and kinds of the best minutiae."""
    order = np.argsort(-qualities, kind="stable")[:MAX_POINTS]
    best = minutiae[order]
    places = best["x"] + 1j * best["y"].astype(float)
    angles = best["angle"] * (np.pi / HALF_TURN_STEPS)
    return places, angles, qualities[order], best["kind"]


def _measured_patch(
    minutiae: NDArray[np.void], texture: NDArray[np.uint8], phases: NDArray[np.uint8] | None
) -> Patch:
    places, angles, qualities, kinds = _best(minutiae, minutiae["quality"] / FULL_QUALITY)
    in_print = texture[2] > 0
    extent = cell_centres(*in_print.shape)[in_print]
    middle = places.mean() if len(places) else extent.mean()
    rows, columns, corner = _window(extent, middle)
    orientations, periods, clarities = texture[:, rows, columns].astype(np.intp)
    return Patch(
        places=places - corner,
        angles=angles,
        qualities=qualities,
        kinds=kinds,
        doubled=_DOUBLED[orientations],
        log_periods=_LOG_PERIODS[periods],
        clarities=clarities / 255,
        measured=True,
        past_ridge=None if phases is None else _PERIODS_PAST[phases[rows, columns]] * _NORMALS[orientations],
    )


def _guessed_patch(minutiae: NDArray[np.void]) -> Patch:
    places, angles, qualities, kinds = _best(minutiae, grade(minutiae))
    margin = GUESS_REACH_PX * (1 + 1j)
    extent = np.concatenate([places - margin, places + margin]) if len(places) else np.zeros(1, complex)
    middle = complex(np.median(extent.real), np.median(extent.imag))  # a stray far off would drag a mean away
    rows, columns, corner = _window(extent, middle)
    places = places - corner
    height = rows.stop - rows.start
    width = columns.stop - columns.start
    doubled, log_periods, clarities = guess_cells(places, angles, height, width)
    return Patch(places, angles, qualities, kinds, doubled, log_periods, clarities, measured=False)


def cut_patch(template: Template) -> Patch:
    """Cut a patch from the template's texture, or guess one from its minutiae if it has none."""
    if template.texture is not None and template.texture[2].any():
        return _measured_patch(template.minutiae, template.texture, template.phases)
    return _guessed_patch(template.minutiae)
