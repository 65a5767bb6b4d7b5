# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# distutils: extra_compile_args = -O3 -ffp-contract=off
"""Minutiae and texture in, what each minutia sees round it, turned to its own direction, out."""

from libc.math cimport floor

import numpy as np

cdef enum:
    CHANNELS = 7


def survey(
    const float[:, ::1] minutiae, const float[:, :, ::1] cells, float cell_px, const float[:, ::1] anchors
):
    if minutiae.shape[1] != 5 or cells.shape[2] != 4 or anchors.shape[1] != 3:
        raise ValueError("expected minutiae of 5 values, cells of 4 and anchors of 3")
    views = np.zeros((minutiae.shape[0], CHANNELS, anchors.shape[0]), np.float32)
    cdef float[:, :, ::1] out = views
    cdef const float[:, ::1] columns = np.ascontiguousarray(np.asarray(anchors).T)
    cdef Py_ssize_t i, j, a, k, row, column, count = anchors.shape[0]
    cdef float c, s, dx, dy, u, v, turn_c, turn_s, weight, quality
    cdef float mixed[4]
    cdef float *seen
    cdef const float *anchor = &columns[0, 0]
    cdef float reach2 = np.max(np.hypot(columns[0], columns[1]) + 1 / np.sqrt(columns[2])) ** 2
    for i in range(minutiae.shape[0]):
        c, s, seen = minutiae[i, 2], minutiae[i, 3], &out[i, 0, 0]
        for j in range(minutiae.shape[0]):
            dx, dy = minutiae[j, 0] - minutiae[i, 0], minutiae[j, 1] - minutiae[i, 1]
            if j == i or dx * dx + dy * dy > reach2:
                continue
            u, v, quality = c * dx + s * dy, c * dy - s * dx, minutiae[j, 4]
            turn_c, turn_s = c * minutiae[j, 2] + s * minutiae[j, 3], c * minutiae[j, 3] - s * minutiae[j, 2]
            for a in range(count):
                dx, dy = u - anchor[a], v - anchor[count + a]
                weight = max(<float>1 - (dx * dx + dy * dy) * anchor[2 * count + a], <float>0)
                weight *= weight * quality
                seen[a] += weight
                seen[count + a] += weight * turn_c
                seen[2 * count + a] += weight * turn_s
        for a in range(count):
            u = (minutiae[i, 0] + c * anchors[a, 0] - s * anchors[a, 1]) / cell_px - 0.5
            v = (minutiae[i, 1] + s * anchors[a, 0] + c * anchors[a, 1]) / cell_px - 0.5
            mixed[:] = [0, 0, 0, 0]
            for row in range(max(<int>floor(v), 0), min(<int>floor(v) + 2, cells.shape[0])):
                for column in range(max(<int>floor(u), 0), min(<int>floor(u) + 2, cells.shape[1])):
                    weight = (1 - abs(v - row)) * (1 - abs(u - column))
                    for k in range(4):
                        mixed[k] += weight * cells[row, column, k]
            turn_c, turn_s = c * c - s * s, 2 * c * s
            seen[3 * count + a] = turn_c * mixed[0] + turn_s * mixed[1]
            seen[4 * count + a] = turn_c * mixed[1] - turn_s * mixed[0]
            seen[5 * count + a] = mixed[2]
            seen[6 * count + a] = mixed[3]
    return views.reshape(minutiae.shape[0], CHANNELS * count)
