# cython: language_level=3, boundscheck=False, wraparound=False
# distutils: extra_compile_args = -O3 -ffp-contract=off -fno-math-errno -fno-trapping-math
# distutils: include_dirs = fpd/match
# distutils: depends = fpd/match/kernels/entry.h fpd/match/kernels/screen.h fpd/match/kernels/pairing.h fpd/match/kernels/warp.h fpd/match/kernels/lags.h fpd/match/kernels/evidence.h fpd/match/kernels/nearest.h fpd/match/kernels/lists.h fpd/match/kernels/votes.h fpd/match/kernels/dispatch.h
"""Python's way into the C of kernels/. Contraction is off so that x86-64 and aarch64 round alike."""

from cpython.bytes cimport PyBytes_AS_STRING
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uintptr_t
from libc.stdlib cimport calloc, free
from posix.stdlib cimport posix_memalign

import numpy as np

cdef extern from "kernels/dispatch.h" nogil:
    enum:
        MAX_POINTS
        NIBBLES
        CODE_BYTES
        LISTS
        MAX_READ
        ALL_CLASSES
        OF_RECORDS
        BUCKETS
        NO_SLOT
    ctypedef struct Minutiae:
        int count
    ctypedef struct Prepared:
        Minutiae minutiae
    ctypedef struct Slot:
        int64_t id
        uint8_t bucket
    ctypedef struct Posted:
        int64_t id
        uint8_t bucket
    ctypedef struct InvertedFile:
        uint32_t templates[BUCKETS]
        Slot *slots
        uint32_t last_slot
    ctypedef struct Key:
        pass
    ctypedef struct Lookup:
        const Minutiae *minutiae
        const Key *keys
        const uint16_t *lists
        int offered
        float reach_of_images, reach_of_records
        int classes
        uint32_t kept
    ctypedef struct Votes:
        void *all
        void *spare
    ctypedef struct Nominee:
        uint32_t slot
        float promise
    ctypedef struct Nominees:
        Nominee *all
        int count, room
    ctypedef struct Evidence:
        pass
    ctypedef struct Pairing:
        int count
        int ours[MAX_POINTS]
        int theirs[MAX_POINTS]
    void fill_angle_tables()
    bint is_entry(const uint8_t *, size_t, bint)
    void prepare(const uint8_t *, const float *, Prepared *)
    void screen_entries(const Prepared *, const uint8_t **, size_t, float *, bint)
    void examine_entry(const Prepared *, const uint8_t *, Pairing *, Evidence *, bint)
    float seed_entry(const Prepared *, const uint8_t *, bint)
    void find_lists(const Prepared *, const uint8_t *, int, uint16_t *, bint)
    void free_contents(InvertedFile *)
    uint32_t *link_to(InvertedFile *, int64_t)
    void make_posted(int64_t, int, const uint8_t *, size_t, Posted *)
    size_t posted_size(const Posted *, size_t)
    bint add_template(InvertedFile *, const Posted *)
    bint remove_template(InvertedFile *, int64_t)
    bint move_template(InvertedFile *, uint32_t, int)
    bint take_votes(const InvertedFile *, const Lookup *, Votes *, Nominees *, bint)

fill_angle_tables()


cdef const uint8_t *checked(bytes entry, bint needs_lists=False) except NULL:
    cdef const uint8_t *start
    if entry is not None:
        start = <const uint8_t *>PyBytes_AS_STRING(entry)
        if is_entry(start, len(entry), True) or not needs_lists and is_entry(start, len(entry), False):
            return start
    raise ValueError("damaged index entry: its length does not agree with its header")


cdef addresses_of(tuple entries):
    return np.array([<uintptr_t>checked(entry) for entry in entries], np.uintp)


cdef int checked_classes(int classes) except -1:
    if not 0 < classes <= ALL_CLASSES:
        raise ValueError("a template that is filed under no partition could never be found")
    return classes


def posted(int64_t id, int classes, bytes entry):
    cdef Posted one
    make_posted(id, checked_classes(classes), checked(entry, needs_lists=True), len(entry), &one)
    return (<char *>&one)[:posted_size(&one, sizeof(one))]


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

    def screen(self, entries):
        cdef tuple held = tuple(entries)
        promise = np.empty(len(held), np.float32)
        cdef uintptr_t[::1] addresses = addresses_of(held)
        cdef float[::1] out = promise
        with nogil:
            screen_entries(self.probe, <const uint8_t **>&addresses[0], out.shape[0], &out[0], self.wide)
        return promise

    def support(self, entries):
        cdef tuple held = tuple(entries)
        support = np.empty(len(held), np.float32)
        cdef uintptr_t[::1] addresses = addresses_of(held)
        cdef float[::1] out = support
        cdef Py_ssize_t k
        with nogil:
            for k in range(out.shape[0]):
                out[k] = seed_entry(self.probe, <const uint8_t *>addresses[k], self.wide)
        return support

    def examine(self, entries):
        cdef tuple held = tuple(entries)
        evidence = np.empty((len(held), sizeof(Evidence) // sizeof(float)), np.float32)
        cdef uintptr_t[::1] addresses = addresses_of(held)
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

    def nearest(self, bytes centroids not None, int count):
        if len(centroids) != LISTS * CODE_BYTES or not 0 < count <= MAX_READ:
            raise ValueError(f"expected {LISTS} centroids, and a count of 1 to {MAX_READ}")
        lists = np.zeros((self.probe.minutiae.count, count), np.uint16)
        cdef uint16_t[:, ::1] out = lists
        cdef const uint8_t *codes = centroids
        with nogil:
            find_lists(self.probe, codes, count, &out[0, 0], self.wide)
        return lists


cdef class Postings:
    cdef InvertedFile *file
    cdef Votes votes

    def __cinit__(self):
        self.file = <InvertedFile *>calloc(1, sizeof(InvertedFile))
        if not self.file:
            raise MemoryError

    def __dealloc__(self):
        free(self.votes.all)
        free(self.votes.spare)
        if self.file:
            free_contents(self.file)
            free(self.file)

    def add(self, int64_t id, int classes, bytes entry):
        self.add_block(posted(id, classes, entry), ALL_CLASSES, 0)

    def add_block(self, bytes block not None, int of_any, int of_none):
        cdef const char *start = block
        cdef size_t left = len(block), size
        cdef const Posted *one
        while left:
            one = <const Posted *>start
            size = posted_size(one, left)
            if not size:
                raise ValueError("damaged block of the index")
            if one.bucket & of_any and not one.bucket & of_none:
                remove_template(self.file, one.id)
                if not add_template(self.file, one):
                    raise MemoryError
            start += size
            left -= size

    def move(self, int64_t id, int classes):
        cdef uint32_t slot = link_to(self.file, id)[0]
        if slot != NO_SLOT and not move_template(self.file, slot, checked_classes(classes)):
            raise MemoryError

    def remove(self, int64_t id):
        return remove_template(self.file, id)

    def holds(self, int64_t id):
        return link_to(self.file, id)[0] != NO_SLOT

    def count(self, int classes, bint only_records=False):
        cdef Py_ssize_t bucket, total = 0
        for bucket in range(OF_RECORDS if only_records else 0, BUCKETS):
            if bucket & classes:
                total += self.file.templates[bucket]
        return total

    def ids(self, int classes):
        cdef Slot *slots = self.file.slots
        cdef uint32_t slot
        return [slots[slot].id for slot in range(1, self.file.last_slot + 1) if slots[slot].bucket & classes]

    def vote(
        self, Query query not None, bytes keys not None, const uint16_t[:, ::1] lists, float reach_of_images,
        float reach_of_records, int classes, int kept, int wanted,
    ):
        cdef int count = query.probe.minutiae.count
        cdef bint fits = len(keys) == count * <int>sizeof(Key) and len(lists) == count and lists.shape[1] <= MAX_READ
        if not fits or np.max(lists, initial=0) >= LISTS or kept < 1 or wanted < 1:
            raise ValueError("the keys and the lists are not those of the query")
        cdef const char *first_key = keys
        cdef Lookup lookup = Lookup(
            &query.probe.minutiae, <const Key *>first_key, &lists[0, 0], lists.shape[1], reach_of_images,
            reach_of_records, classes, kept,
        )
        cdef uint8_t[::1] room = np.empty(wanted * sizeof(Nominee), np.uint8)
        cdef Nominees best = Nominees(<Nominee *>&room[0], 0, wanted)
        cdef bint is_done
        with nogil:
            is_done = take_votes(self.file, &lookup, &self.votes, &best, query.wide)
        if not is_done:
            raise MemoryError
        cdef int k
        return {self.file.slots[best.all[k].slot].id: best.all[k].promise for k in range(best.count)}
