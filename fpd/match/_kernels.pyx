# cython: language_level=3, boundscheck=False, wraparound=False
# distutils: extra_compile_args = -O3 -ffp-contract=off -fno-math-errno -fno-trapping-math
# distutils: include_dirs = fpd/match
# distutils: depends = fpd/match/kernels/entry.h fpd/match/kernels/screen.h fpd/match/kernels/pairing.h fpd/match/kernels/evidence.h fpd/match/kernels/dispatch.h
"""Python's way into the C of kernels/. Contraction is off so that x86-64 and aarch64 round alike."""

from cpython.bytes cimport PyBytes_AS_STRING
from cpython.dict cimport PyDict_Next
from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t, uintptr_t
from libc.stdlib cimport free
from posix.stdlib cimport posix_memalign

import numpy as np

cdef extern from "kernels/dispatch.h" nogil:
    enum:
        MAX_POINTS
        NIBBLES
    ctypedef struct Prepared:
        pass
    ctypedef struct Evidence:
        pass
    ctypedef struct Pairing:
        int count
        int ours[MAX_POINTS]
        int theirs[MAX_POINTS]
    const char *borrow_bytes "PyBytes_AS_STRING"(PyObject *)
    void fill_angle_tables()
    bint is_entry(const uint8_t *, size_t)
    void prepare(const uint8_t *, const float *, Prepared *)
    void screen_entries(const Prepared *, const uint8_t **, size_t, float *, bint)
    void examine_entry(const Prepared *, const uint8_t *, Pairing *, Evidence *, bint)

cdef enum:
    SPARE_ROOM = 1024  # for what other threads add while the arrays are being made

fill_angle_tables()


cdef const uint8_t *checked(bytes entry) except NULL:
    if entry is None or not is_entry(<const uint8_t *>PyBytes_AS_STRING(entry), len(entry)):
        raise ValueError("damaged index entry: its length does not agree with its header")
    return <const uint8_t *>PyBytes_AS_STRING(entry)


def check_entry(entry):
    checked(entry)


cdef class Query:
    cdef Prepared *probe
    cdef bint wide

    def __cinit__(self, bytes entry, const float[:, ::1] descriptors, bint wide=True):
        if descriptors.shape[0] != checked(entry)[0] or descriptors.shape[1] != 4 * NIBBLES:
            raise ValueError("the descriptors are not those of the entry")
        if posix_memalign(<void **>&self.probe, 64, sizeof(Prepared)):
            raise MemoryError
        self.wide = wide
        prepare(checked(entry), &descriptors[0, 0], self.probe)

    def __dealloc__(self):
        free(self.probe)

    def screen(self, dict shelf not None):
        cdef Py_ssize_t room = len(shelf) + SPARE_ROOM, place = 0, count = 0
        ids, promise = np.empty(room, np.int64), np.empty(room, np.float32)
        cdef long long[::1] id_view = ids
        cdef uintptr_t[::1] entries = np.empty(room, np.uintp)
        cdef float[::1] out = promise
        cdef PyObject *key
        cdef PyObject *entry
        # Borrowed, since counting references would fetch every entry from memory twice more.
        while count < room and PyDict_Next(shelf, &place, &key, &entry):
            id_view[count] = <object>key
            entries[count] = <uintptr_t>borrow_bytes(entry)
            count += 1
        with nogil:
            screen_entries(self.probe, <const uint8_t **>&entries[0], count, &out[0], self.wide)
        return ids[:count], promise[:count]

    def examine(self, entries):
        cdef tuple held = tuple(entries)
        evidence = np.empty((len(held), sizeof(Evidence) // sizeof(float)), np.float32)
        cdef uintptr_t[::1] addresses = np.array([<uintptr_t>checked(entry) for entry in held], np.uintp)
        cdef float[:, ::1] out = evidence
        cdef Pairing pairing
        cdef Py_ssize_t k
        with nogil:
            for k in range(out.shape[0]):
                examine_entry(self.probe, <const uint8_t *>addresses[k], &pairing, <Evidence *>&out[k, 0], self.wide)
        return evidence

    def pair(self, bytes entry):
        cdef Pairing pairing
        cdef Evidence evidence
        examine_entry(self.probe, checked(entry), &pairing, &evidence, self.wide)
        pairs = [(pairing.ours[k], pairing.theirs[k]) for k in range(pairing.count)]
        return np.array(pairs, np.intp).reshape(-1, 2)
