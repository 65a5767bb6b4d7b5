# cython: language_level=3, boundscheck=False, wraparound=False
# distutils: extra_compile_args = -O3
"""Filtering with a different kernel at each pixel, in integers so that every machine agrees."""

from libc.string cimport memcpy

import numpy as np

cdef enum:
    SIDE = 16


def steer(const short[:, ::1] padded, const int[:, ::1] choices, const short[:, :, ::1] kernels):
    cdef Py_ssize_t rows = choices.shape[0], columns = choices.shape[1], y, x, i
    if padded.shape[0] != rows + SIDE - 1 or padded.shape[1] != columns + SIDE - 1:
        raise ValueError("the image is not padded by one kernel")
    if kernels.shape[1] != 2 or kernels.shape[2] != SIDE * SIDE or np.max(choices) >= kernels.shape[0]:
        raise ValueError("the kernels do not fit the choices")
    responses = np.zeros((rows, columns, 2), np.float32)
    cdef float[:, :, ::1] out = responses
    cdef short window[SIDE * SIDE]
    cdef const short *kernel
    cdef int even, odd
    with nogil:
        for y in range(rows):
            for x in range(columns):
                if choices[y, x] < 0:
                    continue
                for i in range(SIDE):
                    memcpy(window + i * SIDE, &padded[y + i, x], SIDE * sizeof(short))
                kernel = &kernels[choices[y, x], 0, 0]
                even = odd = 0
                for i in range(SIDE * SIDE):
                    even += window[i] * kernel[i]
                    odd += window[i] * kernel[SIDE * SIDE + i]
                out[y, x, 0] = even
                out[y, x, 1] = odd
    return responses.view(np.complex64)[..., 0]
