from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]
_Points = NDArray[np.complex128]

def follow_phase(
    angle: _Floats, normal: _Floats, kx: _Floats, ky: _Floats
) -> tuple[_Floats, _Floats, NDArray[np.int8]]:
    """Give `right`, `down` and `turns` of `Steps`."""

def sum_slopes(
    strength: _Floats,
    kx: _Floats,
    ky: _Floats,
    right: _Floats,
    down: _Floats,
    limit: float,
    origin: tuple[int, int],
    shape: tuple[int, int],
) -> _Floats:
    """Sum five planes over a texture's cells. The wave starts at the sample `origin`, as x and y.

    The slope is the expected one plus the steps, up to `limit`. Its weight is the product of the strengths at
    two corners. The planes are the two parts of the ridges' doubled angle times the squared slope, the
    slope's length, and 1, all times the weight; and the strength.
    """

def depths_at(
    mask: NDArray[np.bool_], ys: NDArray[np.int64], xs: NDArray[np.int64], far_enough: float
) -> NDArray[np.float64]:
    """Give what `depth_within` gives at these places, but no more than `far_enough`."""

def sample_round(
    values: _Floats, places: _Points, directions: _Points, offsets: Sequence[complex]
) -> _Floats:
    """Read the nearest value to place + direction × offset, as (offsets, places)."""

def neighbours(
    places: _Points, directions: _Points, far_enough: float, near: float, far: float
) -> NDArray[np.float64]:
    """Give four rows: the gaps to the nearest opposed and agreeing spirals, and counts within two radii."""

def phases_at_cells(
    signal: NDArray[np.complex64],
    normal: NDArray[np.float32],
    wavenumber: NDArray[np.float32],
    texture: NDArray[np.uint8],
    first_centre: complex,
    steps: int,
) -> NDArray[np.uint8]:
    """Read the phase at each clear cell's centre, in `steps`, a power of 2. `first_centre` is in samples."""
