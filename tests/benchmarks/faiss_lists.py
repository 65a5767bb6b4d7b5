"""Compares the index's inverted file with faiss's binary one. Needs `pip install faiss-cpu`.

python -m tests.benchmarks.faiss_lists [TEMPLATES]

Both hold the same bits of the same synthetic minutiae in the same lists. faiss reads the nearest lists, as
many as hold the same share of true pairs, and only finds the nearest minutiae. Ours also counts their votes.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np

from fpd.evaluation.fill import Fill
from fpd.match._kernels import Postings
from fpd.match.effort import MIN_SHORTLIST, Effort
from fpd.match.entry import CODE_BYTES, LISTS, centroids, lists_of, make_query
from tests.match.synthetic import FINGERS, template

POSTED = 52
KEY_BYTES = 12
RADIUS = 24  # bits; a search by radius is three times as fast in faiss as one for the nearest


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def milliseconds(work, items):
    start = time.process_time()
    for item in items:
        work(item)
    return 1000 * (time.process_time() - start) / len(items)


def codes_of(codes, count, start=0):
    return np.frombuffer(codes, np.uint8, count * CODE_BYTES, start).reshape(count, -1)[:, :KEY_BYTES].copy()


def ours(fill, queries, effort):
    postings = Postings()
    before = resident()
    for number, _, entry in fill:
        postings.add(number, 1, entry)
    held = resident() - before
    reach = effort.reach_of_images

    def search(query):
        lists = query.lists(effort.lists)
        postings.vote(query, query.keys(), lists, reach, reach, 1, effort.votes, effort.screened)

    return postings, held, milliseconds(search, queries), milliseconds(postings.remove, range(5))


def theirs(fill, queries, effort):
    before = resident()
    import faiss

    print(f"importing faiss takes {(resident() - before) / 1e6:.0f} MB")
    faiss.omp_set_num_threads(1)
    quantizer = faiss.IndexBinaryFlat(8 * KEY_BYTES)
    quantizer.add(codes_of(centroids(), LISTS))
    index = faiss.IndexBinaryIVF(quantizer, 8 * KEY_BYTES, LISTS)
    index.nprobe = round(effort.reach_of_images / 1.5)
    before = resident()
    for number, _, entry in fill:
        lists = lists_of(entry)[:POSTED].astype(np.int64)
        codes, ids = codes_of(entry, len(lists), 4), np.full(len(lists), number)
        index.add_core(len(lists), *map(faiss.swig_ptr, (codes, ids, lists)))
    held = resident() - before
    keys = [codes_of(query.entry, query.entry[0], 4) for query in queries]
    search_ms = milliseconds(lambda codes: index.range_search(codes, RADIUS), keys)
    assert len(index.range_search(keys[0], RADIUS)[1])
    return index, held, search_ms, milliseconds(lambda id: index.remove_ids(np.array([id])), range(5))


def main(size=100_000):
    fill = Fill(int(size))
    queries = [make_query(template(finger, touch)) for finger in FINGERS for touch in range(3)]
    effort = Effort.for_search(fill.size, 0, False, MIN_SHORTLIST, False)
    kept = []  # or the second would reuse the first's memory
    for measure in (ours, theirs):
        index, held, search_ms, remove_ms = measure(fill, queries, effort)
        kept.append(index)
        print(
            f"{measure.__name__}: {held / fill.size:.0f} bytes a template,"
            f" search {search_ms:.1f} ms, removal {remove_ms:.2f} ms"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
