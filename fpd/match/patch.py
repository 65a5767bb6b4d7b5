"""A template in, the part of it that is compared out: its best minutiae and the skin round them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fpd.match.template import PERIOD_STEPS_PER_PX, TEXTURE_CELL_PX, Template

MAX_POINTS = 96  # these two are limits of the kernels
MAX_SIDE_CELLS = 40
USUAL_PERIOD_PX = 9.0  # adult mean at 500 dpi
GUESS_REACH_PX = 24.0  # how far a minutia's direction tells of the ridges round it


@dataclass(frozen=True, eq=False)
class Patch:
    """Places are x + iy in pixels from the corner of the first cell, and angles are in radians.

    The first four are (n,), best first. The next three are (rows, columns) of TEXTURE_CELL_PX.
    """

    places: NDArray[np.complex128]
    angles: NDArray[np.float64]
    qualities: NDArray[np.float64]
    kinds: NDArray[np.uint8]
    doubled: NDArray[np.complex128]  # exp(2i orientation)
    log_periods: NDArray[np.float64]  # 0 at USUAL_PERIOD_PX
    clarities: NDArray[np.float64]
    measured: bool  # False if the cells are guessed from the minutiae


def cell_centres(rows: int, columns: int) -> NDArray[np.complex128]:
    return np.asarray((np.arange(columns) + 0.5 + 1j * (np.arange(rows)[:, None] + 0.5)) * TEXTURE_CELL_PX)


def guess_cells(
    places: NDArray[np.complex128], angles: NDArray[np.float64], rows: int, columns: int
) -> tuple[NDArray[np.complex128], NDArray[np.float64], NDArray[np.float64]]:
    """Orientation, period and clarity for a print of which only the minutiae are known."""
    gaps = (cell_centres(rows, columns)[..., None] - places).astype(np.complex64) / GUESS_REACH_PX
    near = 1 / (1 + gaps.real**2 + gaps.imag**2)
    near *= near
    doubled = np.exp(1j * np.angle((near * near) @ np.exp(2j * angles)))
    return doubled, np.zeros((rows, columns)), np.clip(3.0 * near.sum(axis=2, dtype=float) - 0.5, 0, 0.8)


def _span(centres_px: NDArray[np.floating], middle_px: float) -> slice:
    """The cells that hold the centres, or as many as fit round the middle."""
    start, stop = (max(0, int(px // TEXTURE_CELL_PX)) for px in (centres_px.min(), centres_px.max()))
    start = max(
        start, min(int(middle_px // TEXTURE_CELL_PX) - MAX_SIDE_CELLS // 2, stop + 1 - MAX_SIDE_CELLS)
    )
    return slice(start, min(stop + 1, start + MAX_SIDE_CELLS))


def cut_patch(template: Template) -> Patch:
    best = template.minutiae[np.argsort(255 - template.minutiae["quality"], kind="stable")[:MAX_POINTS]]
    places, angles = best["x"] + 1j * best["y"].astype(float), best["angle"] * (np.pi / 128)
    texture = template.texture if template.texture is not None and template.texture[2].any() else None
    if texture is not None:
        extent = cell_centres(*texture.shape[1:])[texture[2] > 0]
    else:
        margin = GUESS_REACH_PX * (1 + 1j)
        extent = np.concatenate([places - margin, places + margin]) if len(best) else np.zeros(1, complex)
    middle = (places if len(best) else extent).mean()
    rows, columns = _span(extent.imag, middle.imag), _span(extent.real, middle.real)
    places -= complex(columns.start, rows.start) * TEXTURE_CELL_PX
    if texture is not None:
        orientations, periods, clarities = texture[:, rows, columns].astype(float)
        log_periods = np.log(np.maximum(periods, 1) / (PERIOD_STEPS_PER_PX * USUAL_PERIOD_PX))
        cells = np.exp(1j * np.pi / 128 * orientations), log_periods, clarities / 255
    else:
        cells = guess_cells(places, angles, rows.stop - rows.start, columns.stop - columns.start)
    return Patch(places, angles, best["quality"] / 255, best["kind"], *cells, texture is not None)
