"""The checks for a frame whose pixels arrived in the wrong places.

The pieces of such a frame still look like ridges. What gives it away is that a row of a sound image
continues the rows above it, and that its two ends have nothing to do with each other. Sound scanners do
skip, repeat and interlace single rows, so each check asks for more than that can cause.
Every threshold is empirical.
"""

from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.quality._lines import correlate, correlate_shifted, find_breaks

MAX_PIXELS = 1_000_000  # larger frames come in files, which have their own checks
MAX_MODULE_PIXELS = 80_000  # a serial module sends no more
LEAST_SIDE_PX = 64
# Steps are mean differences between neighbouring lines.
LEAST_STEP = 2.0  # grey levels; rows that differ by less show nothing
BREAK = 1.35  # times the step between the rows near by
BEYOND_A_SKIP = 1.0  # times the step over two rows near by
SEAMLESS = 1.25  # times the step near by, for lines that belong together
# These are correlations of two lines.
SMOOTH = 0.5  # neighbouring lines of ridges have more
UNBROKEN = 0.4  # even the worst of many such pairs has more
BROKEN = 0.25  # lines from different places have less
INVERTED = -0.5  # only those of a drawn pattern have less
CLEARLY_MORE = 0.2
LEAST_SHIFT_PX = 12  # a swipe scanner's stitching slips by less
LEAST_SWINGS = 12  # times its range, that a line across ridges rises and falls in all
LEAST_CUTS = 4  # a crease or the edge of a card makes one or two
HARMLESS_OFFSET = 0.1  # of a row, by which a header that was taken for pixels may shift an image
SAMPLE_ROWS = 32  # one in so many is enough to judge the grey levels
_NIBBLES_SWAPPED = np.arange(256, dtype=np.uint8).reshape(16, 16).T.ravel()

Pixels = NDArray[np.uint8]


def is_scrambled(pixels: Pixels) -> bool:
    """Tell whether rows were torn, shuffled or cut to a wrong length. A module may be mounted sideways."""
    if pixels.size > MAX_PIXELS or min(pixels.shape) < LEAST_SIDE_PX:
        return False
    if _has_swapped_nibbles(pixels[::SAMPLE_ROWS]):
        return True
    rows = np.ascontiguousarray(pixels)
    if _has_broken_rows(rows) or _wraps_round(rows.T):
        return True
    if rows.size > MAX_MODULE_PIXELS:
        return False
    return _has_broken_rows(np.asarray(cv2.transpose(rows), np.uint8)) or _wraps_round(rows)


def _smoothness(rows: Pixels) -> float:
    """Correlate each pixel's grey level with the next one's."""
    variance = cv2.meanStdDev(rows)[1].item() ** 2 + 1
    return float(1 - cv2.norm(rows[:, 1:], rows[:, :-1], cv2.NORM_L2SQR) / (2 * rows.size * variance))


def _has_swapped_nibbles(rows: Pixels) -> bool:
    """Tell whether the grey levels make a smoother image with the halves of each byte exchanged."""
    smoothness = _smoothness(rows)
    if smoothness > 1 - CLEARLY_MORE:
        return False
    return _smoothness(np.asarray(cv2.LUT(rows, _NIBBLES_SWAPPED), np.uint8)) > smoothness + CLEARLY_MORE


def _has_broken_rows(rows: Pixels) -> bool:
    """A tear runs on from the end of one row into the next, which is the other way in a mirrored frame."""
    places = _find_breaks(rows)
    if not places:
        return False
    mirrored = np.asarray(cv2.flip(rows, 1), np.uint8)
    return _are_damage(rows, places) or _are_damage(mirrored, _find_breaks(mirrored))


def _find_breaks(rows: Pixels) -> list[int]:
    return find_breaks(rows, LEAST_STEP, BREAK, BEYOND_A_SKIP)


def _are_damage(rows: Pixels, breaks: list[int]) -> bool:
    """Look for a tear, as after lost bytes, or for many cuts, as between shuffled blocks."""
    width = rows.shape[1]
    cuts = 0
    for place in breaks:
        top, _, upper, lower, _, bottom = rows.ravel()[place - 3 * width : place + 3 * width].reshape(
            6, width
        )
        across = correlate(upper, lower)
        if not INVERTED < across < SMOOTH:
            continue
        if _is_shifted(upper, lower):
            return True
        across_a_skipped_row = min(correlate(top, upper), correlate(lower, bottom))
        cuts += across < min(BROKEN, across_a_skipped_row - CLEARLY_MORE)
    return cuts >= LEAST_CUTS


def _is_shifted(upper: Pixels, lower: Pixels) -> bool:
    """Tell whether one row continues the other further along. Evenly spaced ridges also fit close by."""
    by_shift = correlate_shifted(upper, lower)
    best = by_shift.max()
    if best < SMOOTH:
        return False
    close_by = np.concatenate([by_shift[:LEAST_SHIFT_PX], by_shift[-LEAST_SHIFT_PX:]])
    return bool(best > np.abs(close_by).max() + CLEARLY_MORE)


def _wraps_round(lines: Pixels) -> bool:
    """Tell whether the last line runs on into the first, one pixel along, with no true edge near by.

    That is how the outer columns look if rows were cut to a wrong length, or began in the wrong place.
    """
    first, last = lines[0].copy(), lines[-1].copy()
    for end, start in (last[:-1], first[1:]), (last[1:], first[:-1]):  # the frame may be mirrored
        if correlate(end, start) < SMOOTH or not _crosses_ridges(end):
            continue
        seam = _step(end, start)
        if seam > SEAMLESS * _step(last, first):  # as with banding, which is level at both ends
            continue
        reach = int(HARMLESS_OFFSET * len(lines))
        rims = *pairwise(lines[:reach].copy()), *pairwise(lines[-reach:].copy())
        usual_step = (_step(*rims[0]) + _step(*rims[-1])) / 2
        if seam < SEAMLESS * usual_step and all(correlate(*pair) > UNBROKEN for pair in rims):
            return True
    return False


def _crosses_ridges(line: Pixels) -> bool:
    """The shading at opposite edges of a round window is alike too, but it rises and falls only once."""
    return _step(line[1:], line[:-1]) * len(line) > LEAST_SWINGS * int(np.ptp(line))


def _step(one: Pixels, other: Pixels) -> float:
    return cv2.norm(one, other, cv2.NORM_L1) / len(one)
