"""The check that finds two fingers by their domes: the places round which ridges bend.

Fingers pressed together leave no waist in the mask, but their domes point the same way. A whorl's two do not.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.ridges.cores import CoreFilter

RING_RADIUS_CELLS = 6.5  # of the ridges round a dome's middle; so wide that an arch answers too
RING_SIGMA_CELLS = 2.5  # the ring's thickness
REACH_CELLS = 11  # of the kernel: the radius and about two sigmas
APART_ACROSS_CELLS = 18  # one finger's domes are closer, measured across the way that they point
APART_ANY_WAY_CELLS = 30  # and closer than this in any direction
SECOND_DOME = 0.66  # a loop's strength is about 0.85 and an arch's 0.55; a lone finger's second reaches 0.62
SAME_WAY = 0.95  # the length of the mean of two headings that are 36° apart
OPPOSITE_WAYS = 0.5  # and of two that are 120° apart
FAR_CREDIT = 0.085  # added to a second dome that lies well to the side, so that arches count
OUTDONE_BY = 0.1  # a dome belongs to one near by that is so much stronger; empirical
_PEAK_NEIGHBOURS = np.ones((7, 7), np.uint8)


def _ring(distances: NDArray[np.float64]) -> NDArray[np.float64]:
    off_ring = (distances - RING_RADIUS_CELLS) / RING_SIGMA_CELLS
    return np.exp(-(off_ring**2) / 2)


_DOME_FILTER = CoreFilter(REACH_CELLS, _ring)


def _find_domes(vectors: NDArray[np.complex64]) -> tuple[NDArray[np.complex128], NDArray[np.complex64]]:
    """Find the place, as x + iy, and the vector of every dome that could count as a second one."""
    correlation = _DOME_FILTER.correlate(vectors)
    strength = np.abs(correlation)
    is_peak = strength >= cv2.dilate(strength, _PEAK_NEIGHBOURS)
    is_strong = strength > SECOND_DOME - FAR_CREDIT
    y, x = np.nonzero(is_peak & is_strong)
    return x + 1j * y, correlation[y, x]


def has_two_domes(vectors: NDArray[np.complex64]) -> bool:
    """Tell whether two strong domes lie far apart and point the same way."""
    places, domes = _find_domes(vectors)
    if len(domes) < 2:
        return False
    strengths = np.abs(domes)
    headings = domes / strengths

    # Each array below has a value for every pair of domes.
    offset = places[:, None] - places
    mean_heading = (headings[:, None] + headings) / 2
    across = np.abs((offset * np.exp(-1j * np.angle(mean_heading))).imag)
    are_far_apart = (across > APART_ACROSS_CELLS) | (np.abs(offset) > APART_ANY_WAY_CELLS)

    weaker = np.minimum.outer(strengths, strengths)
    credit = np.interp(across, (APART_ACROSS_CELLS, APART_ANY_WAY_CELLS), (0, FAR_CREDIT))
    disagreement = np.maximum(SAME_WAY - np.abs(mean_heading), 0)
    are_strong = weaker + credit - disagreement > SECOND_DOME
    # A whorl's lower dome is no finger of its own, even if something further off points the same way.
    are_of_a_whorl = (np.abs(offset) <= APART_ANY_WAY_CELLS) & (np.abs(mean_heading) < OPPOSITE_WAYS)
    is_outdone = (are_of_a_whorl & (strengths > strengths[:, None] + OUTDONE_BY)).any(axis=1)
    return bool((are_far_apart & are_strong)[np.ix_(~is_outdone, ~is_outdone)].any())
