# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# distutils: extra_compile_args = -O3 -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-wrapv
# distutils: include_dirs = .
# distutils: depends = fpd/kernels/each_width.h fpd/kernels/lanes.h fpd/match/kernels/surroundings.h
"""Minutiae and texture in, what each minutia sees round it, turned to its own direction, out."""

cdef extern from *:
    '#define SOURCE "fpd/match/kernels/surroundings.h"'

include "../kernels/width.pxi"

cdef extern from * nogil:
    enum: CHANNELS, MAX_ANCHORS

    void c_survey "WIDEST(survey)"(
        const float *, int, const float *, int, int, float, const float *, int, float *
    )


def survey(const float[:, ::1] minutiae, cells, float cell_px, anchors):
    fits = minutiae.shape[1] == 5 and cells.shape[2] == 4 and anchors.shape[1] == 3
    require(fits, "expected minutiae of 5 values, cells of 4 and anchors of 3")
    cdef int rows = cells.shape[0], columns = cells.shape[1], count = len(anchors)
    require(count <= MAX_ANCHORS, "too many anchors")
    with_margin = np.zeros((rows + 3, columns + 3, 4), np.float32)
    with_margin[1:-2, 1:-2] = cells
    views = np.empty((minutiae.shape[0], CHANNELS * count), np.float32)
    cdef const float[:, :, ::1] padded = with_margin
    cdef const float[:, ::1] places = anchors
    cdef float[:, ::1] out = views
    c_survey(
        &minutiae[0, 0], minutiae.shape[0], &padded[0, 0, 0], rows, columns, cell_px, &places[0, 0], count,
        &out[0, 0],
    )
    return views
