# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# distutils: extra_compile_args = -O3 -ffp-contract=off -fno-math-errno
"""Compares the rows of an image with each other. The sums are of whole numbers, so every CPU agrees."""

from libc.math cimport sqrt
from libc.stdint cimport int16_t, int32_t, uint8_t
from libc.stdlib cimport abs

import numpy as np

cdef enum:
    SLOPE_PX = 4  # half a ridge period, at which ridges stand out most from noise
    FULL_SLOPE = 24  # grey levels; steeper edges count no more, or one pen stroke would outweigh the ridges
    BLANK_POWER = 40  # of a slope; lines with less correlate with nothing
    REACH_ROWS = 3


cdef inline int32_t difference(const uint8_t *one, const uint8_t *other, int length) noexcept nogil:
    cdef int32_t total = 0
    cdef int x
    for x in range(length):
        total += abs(one[x] - other[x])
    return total


cdef inline int32_t product(const int16_t *one, const int16_t *other, int length) noexcept nogil:
    cdef int32_t total = 0
    cdef int x
    for x in range(length):
        total += one[x] * other[x]
    return total


cdef inline double find_slopes(const uint8_t *line, int width, int16_t *slopes) noexcept nogil:
    """Fill in `width` slopes, the last of which are zero, and give their length as a vector."""
    cdef int16_t rise
    cdef int x
    for x in range(width - SLOPE_PX):
        rise = line[x + SLOPE_PX] - line[x]
        slopes[x] = min(max(rise, -FULL_SLOPE), FULL_SLOPE)
    for x in range(width - SLOPE_PX, width):
        slopes[x] = 0
    return sqrt(product(slopes, slopes, width) + BLANK_POWER * width)


def find_breaks(const uint8_t[:, ::1] image, double least_step, double sharper, double beyond_a_skip):
    cdef int width = image.shape[1], y, x, start, cut
    cdef int32_t usual, whole, skipped, moved, most
    cdef const uint8_t *pixels = &image[0, 0]
    cdef int32_t[::1] steps = np.empty(image.shape[0], np.int32)  # from the row above
    for y in range(1, image.shape[0]):
        steps[y] = difference(&image[y - 1, 0], &image[y, 0], width)
    found = []
    for y in range(REACH_ROWS + 2, image.shape[0] - REACH_ROWS - 1):
        # A loss within a row spoils two steps, so each is compared with the steps that are two rows away.
        usual = max(steps[y - 2], steps[y + 2])
        is_peak = steps[y] > max(steps[y - 1], sharper * usual) and steps[y] >= steps[y + 1]
        if not is_peak or min(steps[y - 2], steps[y + 2]) < least_step * width:
            continue
        whole = steps[y] + max(steps[y - 1] - usual, steps[y + 1] - usual, 0)
        skipped = max(
            difference(&image[y - 4, 0], &image[y - 2, 0], width),
            difference(&image[y + 1, 0], &image[y + 3, 0], width),
        )
        if whole <= beyond_a_skip * skipped:
            continue
        # Slide a window of one row's length to where its pixels differ most from those above them.
        start = cut = (y - 1) * width
        moved = most = 0
        for x in range(start, start + 2 * width):
            moved += abs(pixels[x + width] - pixels[x]) - abs(pixels[x] - pixels[x - width])
            if moved > most:
                most = moved
                cut = x + 1
        found.append(cut)
    return found


def correlate(const uint8_t[::1] one, const uint8_t[::1] other):
    cdef int width = one.shape[0]
    if other.shape[0] != width or width <= SLOPE_PX:
        raise ValueError("the lines are too short, or differ in length")
    cdef int16_t[:, ::1] slopes = np.empty((2, width), np.int16)
    cdef double lengths = find_slopes(&one[0], width, &slopes[0, 0])
    lengths *= find_slopes(&other[0], width, &slopes[1, 0])
    return product(&slopes[0, 0], &slopes[1, 0], width) / lengths


def correlate_shifted(const uint8_t[::1] one, const uint8_t[::1] other):
    cdef int width = one.shape[0], shift
    if other.shape[0] != width or width <= SLOPE_PX:
        raise ValueError("the lines are too short, or differ in length")
    cdef int16_t[::1] slopes = np.empty(3 * width, np.int16)  # the other's twice, so that a shift wraps round
    cdef double lengths = find_slopes(&one[0], width, &slopes[0])
    find_slopes(&other[0], width, &slopes[width])
    lengths *= find_slopes(&other[0], width, &slopes[2 * width])
    result = np.empty(width)
    cdef double[::1] by_shift = result
    for shift in range(width):
        by_shift[shift] = product(&slopes[0], &slopes[width + shift], width) / lengths
    return result
