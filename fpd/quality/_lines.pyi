import numpy as np
from numpy.typing import NDArray

_Pixels = NDArray[np.uint8]

def find_breaks(image: _Pixels, least_step: float, sharper: float, beyond_a_skip: float) -> list[int]:
    """Find where the rows stop continuing each other, as places in the flattened image.

    The step there is `sharper` times that between rows near by, which is at least `least_step` grey levels,
    and `beyond_a_skip` times that over two rows. Three whole rows lie before and after each place.
    """

def correlate(one: _Pixels, other: _Pixels) -> float:
    """Correlate the slopes along two lines, from -1 to 1. Nearly blank lines give about 0."""

def correlate_shifted(one: _Pixels, other: _Pixels) -> NDArray[np.float64]:
    """Do the same for every circular shift of the other line."""
