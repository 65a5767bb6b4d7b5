# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# distutils: extra_compile_args = -O3 -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-wrapv
# distutils: include_dirs = .
# distutils: depends = fpd/kernels/each_width.h fpd/kernels/lanes.h fpd/match/kernels/phase.h
"""The slope of a ridge wave's phase, and the surroundings of its spirals."""

from libc.math cimport M_PI, atan2f, cosf, rint, sinf, sqrt
from libc.stdint cimport int8_t, int64_t, uint8_t

cdef extern from *:
    '#define SOURCE "fpd/match/kernels/phase.h"'

include "../kernels/width.pxi"

cdef extern from * nogil:
    enum: SLOPE_SUMS, TEXTURE_CELL

    void c_follow_phase "WIDEST(follow_phase)"(
        const float *, const float *, const float *, const float *, int, int, float *, float *, int8_t *
    )
    void c_sum_slopes "WIDEST(sum_slopes)"(
        const float *, const float *, const float *, const float *, const float *, int, int, float, int, int,
        int, int, float *
    )

# The lengths of a step and of a diagonal one in OpenCV's distance transform, which the network learned with.
cdef double STRAIGHT = 0.955, DIAGONAL = 1.3693


cdef const float *plane(const float[:, ::1] values, int rows, int columns) except NULL:
    """The caller keeps the array."""
    require(values.shape[0] == rows and values.shape[1] == columns, "the planes differ in size")
    return &values[0, 0]


def follow_phase(angle, normal, kx, ky):
    cdef int rows = angle.shape[0], columns = angle.shape[1]
    smaller = rows - 1, columns - 1
    result = np.empty(smaller, np.float32), np.empty(smaller, np.float32), np.empty(smaller, np.int8)
    cdef float[:, ::1] right = result[0], down = result[1]
    cdef int8_t[:, ::1] turns = result[2]
    c_follow_phase(
        plane(angle, rows, columns), plane(normal, rows, columns), plane(kx, rows, columns),
        plane(ky, rows, columns),
        rows, columns, &right[0, 0], &down[0, 0], &turns[0, 0],
    )
    return result


def sum_slopes(strength, kx, ky, right, down, float limit, origin, shape):
    cdef int rows = strength.shape[0], columns = strength.shape[1], left = origin[0], top = origin[1]
    result = np.zeros((SLOPE_SUMS, *shape), np.float32)
    cdef float[:, :, ::1] out = result
    fits = top + rows <= out.shape[1] * TEXTURE_CELL and left + columns <= out.shape[2] * TEXTURE_CELL
    require(fits and min(left, top) >= 0, "the wave lies outside the texture")
    c_sum_slopes(
        plane(strength, rows, columns), plane(kx, rows, columns), plane(ky, rows, columns),
        plane(right, rows - 1, columns - 1), plane(down, rows - 1, columns - 1),
        rows, columns, limit, left, top, out.shape[1], out.shape[2], &out[0, 0, 0],
    )
    return result


cdef inline double chamfer(int dx, int dy) noexcept:
    return DIAGONAL * min(dx, dy) + STRAIGHT * abs(dx - dy)


def depths_at(mask, const int64_t[:] ys, const int64_t[:] xs, double far_enough):
    cdef const uint8_t[:, ::1] inside = mask.view(np.uint8)
    cdef int rows = inside.shape[0], columns = inside.shape[1], k, x, y, dx, dy, row
    require(ys.shape[0] == xs.shape[0], "not as many rows as columns")
    result = np.empty(ys.shape[0])
    cdef double[::1] depths = result
    cdef double depth
    cdef const uint8_t *above
    cdef const uint8_t *below
    for k in range(ys.shape[0]):
        x = xs[k]
        y = ys[k]
        require(0 <= x < columns and 0 <= y < rows, "a place lies outside the mask's array")
        depth = min(far_enough, STRAIGHT * min(x + 1, y + 1, columns - x, rows - y))
        dy = 0
        while chamfer(0, dy) < depth:  # so neither loop leaves the array
            above = &inside[y - dy, x]
            below = &inside[y + dy, x]
            dx = 0
            while chamfer(dx, dy) < depth:
                if not (above[-dx] & above[dx] & below[-dx] & below[dx]):
                    depth = chamfer(dx, dy)
                dx += 1
            dy += 1
        depths[k] = depth
    return result


def sample_round(
    const float[:, :] values, const double complex[::1] places, const double complex[::1] directions, offsets
):
    require(places.shape[0] == directions.shape[0], "not as many places as directions")
    result = np.empty((len(offsets), places.shape[0]), np.float32)
    cdef float[:, ::1] out = result
    cdef double complex offset, point
    cdef int j, k
    for j, offset in enumerate(offsets):
        for k in range(places.shape[0]):
            point = places[k] + directions[k] * offset
            out[j, k] = values[
                min(max(<int>rint(point.imag), 0), values.shape[0] - 1),
                min(max(<int>rint(point.real), 0), values.shape[1] - 1)
            ]
    return result


def neighbours(
    const double complex[::1] places, const double complex[::1] directions, double far_enough, double near,
    double far
):
    require(places.shape[0] == directions.shape[0], "not as many places as directions")
    result = np.zeros((4, places.shape[0]))
    cdef double[:, ::1] out = result
    cdef double complex offset
    cdef double gap, reach = max(far_enough, near, far)
    cdef int j, k, spiral, agrees
    out[:2, :] = far_enough
    for j in range(places.shape[0]):
        for k in range(j):
            offset = places[j] - places[k]
            gap = offset.real * offset.real + offset.imag * offset.imag
            if gap >= reach * reach:
                continue
            gap = sqrt(gap)
            agrees = (directions[j] * directions[k].conjugate()).real >= 0
            for spiral in (j, k):
                out[agrees, spiral] = min(out[agrees, spiral], gap)
                out[2, spiral] += gap < near
                out[3, spiral] += gap < far
    return result


def phases_at_cells(
    const float complex[:, ::1] signal, const float[:, ::1] normal, const float[:, ::1] wavenumber,
    const uint8_t[:, :, ::1] texture, double complex first_centre, int steps
):
    cdef int rows = signal.shape[0], columns = signal.shape[1], row, column, x, y
    require(rows and columns and texture.shape[0] == 3, "expected a wave and a texture")
    plane(normal, rows, columns)
    plane(wavenumber, rows, columns)
    result = np.zeros((texture.shape[1], texture.shape[2]), np.uint8)
    cdef uint8_t[:, ::1] out = result
    cdef float u, v, angle, radians, stored_normal
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            if not texture[2, row, column]:
                continue
            u = first_centre.real + column * TEXTURE_CELL
            v = first_centre.imag + row * TEXTURE_CELL
            x = min(max(<int>(u + 0.5), 0), columns - 1)
            y = min(max(<int>(v + 0.5), 0), rows - 1)
            angle = normal[y, x]
            radians = atan2f(signal[y, x].imag, signal[y, x].real)
            radians += wavenumber[y, x] * ((u - x) * cosf(angle) + (v - y) * sinf(angle))
            stored_normal = M_PI * (texture[0, row, column] / 256.0 + 0.5)
            if cosf(angle - stored_normal) < 0:
                radians = -radians
            out[row, column] = <int>rint(radians * steps / (2 * M_PI)) & (steps - 1)
    return result
