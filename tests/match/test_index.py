import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

from fpd.match import index as index_module
from fpd.match.comparison import compare
from fpd.match.effort import MIN_SHORTLIST
from fpd.match.entry import make_entry, make_query
from fpd.match.index import Index, Search
from fpd.match.threshold import threshold
from tests.match.synthetic import scattered, template

LARGEST_ID = 2**63 - 1


@cache
def strangers():
    return [make_entry(scattered(seed)) for seed in range(40)] + [make_entry(template("L2"))]


def crowded(count):
    index = Index()
    for key in range(count):
        index.add(key, ("L", "LW", "R")[key % 3], strangers()[key % len(strangers())])
    return index


def test_search_scores_as_a_comparison_does_and_ranks_the_best_first():
    index = crowded(20)
    index.add(LARGEST_ID, "L", make_entry(template("L1")))
    hits = index.search(template("L1", 1), limit=5).hits
    assert hits[0] == (LARGEST_ID, pytest.approx(compare(template("L1", 1), template("L1")), abs=1e-3))
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert len(hits) == 5


def test_other_partitions_are_not_searched_and_shared_ones_count_once():
    index = crowded(30)
    index.add(99, "A", make_entry(template("L1")))
    found = index.search(template("L1"), "LW", limit=64)
    assert found.searched == 20
    assert sorted(hit.template_id for hit in found.hits) == [key for key in range(30) if key % 3 < 2]
    assert index.search(template("L1"), "T") == Search([], 0)


def test_thousands_are_searched_with_one_preparation_and_a_few_full_comparisons(monkeypatch):
    index, prepared, scored, score = crowded(6000), [], [], index_module.score
    index.add(LARGEST_ID, "LW", make_entry(template("L1")))
    few = 3 * MIN_SHORTLIST  # the strangers are records
    monkeypatch.setattr(index_module, "make_query", lambda probe: prepared.append(probe) or make_query(probe))
    monkeypatch.setattr(index_module, "score", lambda rows: scored.append(len(rows)) or score(rows))
    found = index.search(template("L1", 1))
    assert (len(prepared), scored, found.searched) == (1, [few], 6001)
    assert [hit.template_id for hit in found.hits if hit.score > threshold(6001)] == [LARGEST_ID]


def test_a_high_limit_finds_every_duplicate():
    index, entry = crowded(600), make_entry(template("W1"))
    for key in range(1000, 1300):
        index.add(key, "W", entry)
    hits = index.search(template("W1", 1), limit=400).hits
    assert [hit.template_id for hit in hits if hit.score > threshold(900)] == list(range(1000, 1300))


def test_refiled_template_moves_and_removed_one_is_gone():
    index = crowded(3)
    index.add(2, "A", strangers()[0])
    assert (
        len(index),
        index.search(scattered(0), "R").searched,
        index.search(scattered(0), "A").searched,
    ) == (3, 0, 1)
    index.remove(2)
    assert (len(index), 2 in index, 1 in index) == (2, False, True)
    with pytest.raises(KeyError):
        index.remove(2)


@pytest.mark.parametrize(
    "damage", [lambda entry: b"", lambda entry: entry[:-1], lambda entry: b"\xff" + entry[1:]]
)
def test_damaged_entry_is_refused_and_the_old_one_stays(damage):
    index = crowded(1)
    with pytest.raises(ValueError, match="damaged index entry"):
        index.add(0, "L", damage(strangers()[0]))
    assert index.search(scattered(0)).hits[0].score > threshold(1)


def test_template_needs_a_partition():
    with pytest.raises(ValueError, match="no partition"):
        Index().add(1, "", strangers()[0])


def test_searches_stay_right_while_templates_come_and_go():
    index, probe = crowded(3000), template("L1", 1)
    index.add(LARGEST_ID, "L", make_entry(template("L1")))
    with ThreadPoolExecutor(2) as pool:
        searches = [pool.submit(index.search, probe) for _ in range(12)]
        key = 0
        while not searches[-1].done():
            index.remove(key)
            index.add(key + 3000, "LR"[key % 2], bytes(memoryview(strangers()[key % 40])))
            key += 1
    assert {search.result().hits[0].template_id for search in searches} == {LARGEST_ID}
    assert len(index) == 3001


def test_a_search_covers_what_was_added_or_refiled_after_it_began():
    index = crowded(300)
    index.add(1000, "A", make_entry(template("L1")))
    with index.searching(make_query(template("L1", 1)), "L") as finish:
        index.add(1001, "L", make_entry(template("L1")))
        index.add(1002, "R", make_entry(template("L1")))
        index.refile(1000, "AL")
        hits = finish(index.entries).hits
    assert [hit.template_id for hit in hits if hit.score > threshold(300)] == [1000, 1001]


def test_matching_needs_no_opencv():
    code = "import sys, fpd.match.index, fpd.match.records, fpd.match.probe; sys.exit('cv2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
