"""Puts our own minutiae where other makers' matchers expect them in a standard record.

Ours is the centre of a spiral, and points along the ridges at that place. ISO/IEC 19794-2 puts a minutia at
the fork of the ridge or valley, and points it between the two branches as they run on. Real extractors lie
between the two: NIST's near ours, and SecuGen's near the standard's. Half way suits both.
"""

import numpy as np
from numpy.typing import NDArray

from fpd.match.template import HALF_TURN_STEPS, TEXTURE_CELL_PX, TURN_STEPS, Template

BACK_PX = 1.5  # the fork lies about 3 px behind the spiral
AHEAD_PX = np.array([[8.0], [16.0]])  # where the branches' direction is read
TURN_SHARE = 0.25  # of the angle to that direction. The standard's rule comes to about a half
MAX_TURN_STEPS = 20  # a cell that differs by more is across a core or a delta

_DIRECTIONS = np.exp(1j * np.pi / HALF_TURN_STEPS * np.arange(TURN_STEPS))
_QUARTER_TURN_STEPS = HALF_TURN_STEPS // 2


def placed(template: Template) -> NDArray[np.void]:
    """Give the minutiae for a record, from left to right. Those that came from a record stay as they were.

    The standard allows any order, but bozorth3 misses most pairs unless its caller has sorted them so.
    """
    if template.texture is None:
        return template.minutiae
    minutiae = template.minutiae.copy()
    places = minutiae["x"] + 1j * minutiae["y"]
    directions = _DIRECTIONS[minutiae["angle"]]
    turns = _turns(template.texture, places + AHEAD_PX * directions, minutiae["angle"])
    forks = np.rint(places - BACK_PX * directions)
    minutiae["x"] = _within(forks.real, template.width)
    minutiae["y"] = _within(forks.imag, template.height)
    minutiae["angle"] = (
        np.rint(minutiae["angle"] + TURN_SHARE / len(AHEAD_PX) * turns.sum(axis=0)) % TURN_STEPS
    )
    return minutiae.take(np.lexsort((minutiae["y"], minutiae["x"])))


def _within(coordinates: NDArray[np.float64], side: int) -> NDArray[np.intp]:
    return np.asarray(np.minimum(np.maximum(coordinates, 0), side - 1), np.intp)


def _turns(
    texture: NDArray[np.uint8], places: NDArray[np.complex128], angles: NDArray[np.uint8]
) -> NDArray[np.float64]:
    """Give the steps from each angle to the ridges' orientation at its places, or 0 outside the print."""
    cells = places / TEXTURE_CELL_PX
    rows = _within(cells.imag, texture.shape[1])
    columns = _within(cells.real, texture.shape[2])
    steps = texture[0, rows, columns] / 2 - angles
    turns = (steps + _QUARTER_TURN_STEPS) % HALF_TURN_STEPS - _QUARTER_TURN_STEPS
    in_print = texture[2, rows, columns] > 0
    return np.asarray(np.minimum(np.maximum(turns, -MAX_TURN_STEPS), MAX_TURN_STEPS) * in_print)
