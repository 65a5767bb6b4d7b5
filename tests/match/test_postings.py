"""The inverted file's kernels, against slow and obvious versions."""

from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fpd.evaluation.fill import Fill
from fpd.match._kernels import Postings, posted
from fpd.match.entry import LISTS, Query, centroids, make_entry, make_query
from tests.match.synthetic import from_points, template

ALL = 31
POSTED = 52
POINT = np.dtype([("x", "<i2"), ("y", "<i2"), ("angle", "u1"), ("rest", "u1")])


@cache
def entries():
    return [entry for _, _, entry in Fill(30)] + [make_entry(template("L1", touch)) for touch in (0, 2)]


@cache
def query():
    return make_query(template("L1", 1))


def parts(entry):
    """Each minutia's bits, point and list."""
    count = entry[0]
    codes = np.frombuffer(entry, np.uint8, 16 * count, 4).reshape(count, 16)
    points = np.frombuffer(entry, POINT, count, 4 + 16 * count)
    lists = np.frombuffer(entry, "<u2", count, len(entry) - 2 * count)
    return np.unpackbits(codes, axis=1, bitorder="little"), points, lists


def in_few_lists(entry):
    """So that a few templates fill many groups."""
    lists = query().lists(1)[parts(entry)[2] % 16, 0]
    return entry[: -lists.nbytes] + lists.tobytes()


def vote(postings, classes=ALL, kept=10, probe=None, reach=1000):
    probe = probe or query()
    return postings.vote(probe, probe.keys(), probe.lists(64), reach, reach, classes, kept, 100)


def filled(held):
    postings = Postings()
    for id, (classes, entry) in held.items():
        postings.add(id, classes, entry)
    return postings


def slow_choice(held, ours, offered, reach):
    lengths = np.bincount(np.concatenate([parts(entry)[2][:POSTED] for entry in held]), minlength=LISTS)
    crowding = (16 + lengths[offered]) / (16 + len(held) * POSTED / LISTS)
    is_near = np.arange(1, len(offered) + 1) * np.sqrt(crowding) <= reach / (1 + (ours / 40) ** 2)
    return [offered[0], *offered[is_near]]


def slow_distances(ours, codes):
    """By nibbles, as each is rounded."""
    values = query().descriptors[ours, :96]
    costs = (codes[:, :96] != (values > 0)) * (240 * abs(values) / abs(values).sum())
    return np.floor(costs.reshape(-1, 24, 4).sum(axis=2) + 0.5).sum(axis=1)


def slow_votes(held, kept, reach):
    """For each template: the probe's minutia, the weight and the template's minutia, of each vote."""
    votes = {}
    for ours, offered in enumerate(query().lists(64)):
        read = slow_choice(held, ours, offered, reach)
        near = []
        for id, entry in enumerate(held):
            codes, points, lists = (part[:POSTED] for part in parts(entry))
            distances = slow_distances(ours, codes)
            chosen = np.isin(lists, read) & (distances <= 64)
            near += [(distances[k], id, points[k]) for k in np.flatnonzero(chosen)]
        for distance, id, point in near:
            if sum(other < distance for other, _, _ in near) < kept:
                as_near = sum(other <= distance for other, _, _ in near)
                weight = max(np.log(0.135 * len(held) / (as_near + 1)), 0.1)
                votes.setdefault(id, []).append((parts(query().entry)[1][ours], weight, point))
    return votes


def slow_agreement(votes):
    ours = np.array([complex(point["x"], point["y"]) for point, _, _ in votes])
    theirs = np.array(
        [4 * complex(max(point["x"], 0) // 4, max(point["y"], 0) // 4) for _, _, point in votes]
    )
    turns = np.exp([1j * np.pi / 128 * (int(b["angle"]) - int(a["angle"])) for a, _, b in votes])
    weights = np.array([weight for _, weight, _ in votes])
    supports = []
    for seed, turn in enumerate(turns):
        spans = ours - ours[seed]
        misses = theirs - theirs[seed] - turn * spans
        fits = np.maximum(1 - abs(misses) ** 2 / (10**2 + abs(0.18 * spans) ** 2), 0)
        agrees = (spans != 0) & ((turns / turn).real > 0.92)
        supports.append(weights[seed] + (agrees * fits * weights).sum())
    return max(supports)


@pytest.mark.parametrize("is_crowded", [False, True])
@pytest.mark.parametrize(("kept", "reach"), [(1, 1000), (10, 1000), (10, 7.3)])
def test_promise_is_the_weight_of_the_votes_that_agree_on_a_placement(kept, reach, is_crowded):
    held = [in_few_lists(entry) if is_crowded else entry for entry in entries()]
    found = vote(filled({id: (1, entry) for id, entry in enumerate(held)}), kept=kept, reach=reach)
    expected = {id: slow_agreement(votes) for id, votes in slow_votes(held, kept, reach).items()}
    assert found == pytest.approx(expected, rel=1e-3)
    assert list(found.values()) == sorted(found.values(), reverse=True)
    assert is_crowded or set(list(found)[:2]) == {30, 31}


@pytest.mark.parametrize("count", [1, 16, 64])
def test_a_minutias_lists_are_those_of_the_most_alike_centroids(count):
    bits = np.unpackbits(np.frombuffer(centroids(), np.uint8), bitorder="little").reshape(LISTS, 32, 4)
    nibbles = np.einsum("mnb,cnb->mcn", query().descriptors.reshape(-1, 32, 4), 2.0 * bits - 1)
    likeness = np.floor(110 * nibbles + 0.5).sum(axis=2)
    chosen = np.take_along_axis(likeness, query().nearest(centroids(), count).astype(int), axis=1)
    assert np.abs(chosen + np.sort(-likeness)[:, :count]).max() <= 1  # a step, for rounding


def test_plain_and_vector_kernels_vote_alike():
    postings = filled({id: (1, in_few_lists(entry)) for id, entry in enumerate(entries())})
    plain = Query(query().entry, query().descriptors, False)
    assert vote(postings, probe=plain) == vote(postings)


CHANGE = st.tuples(
    st.sampled_from(["add", "add", "move", "remove"]),
    st.integers(-12, 12),
    st.sampled_from([1, 1, 1, 1, 3, 4, ALL]),
    st.integers(0, 31),
)


@settings(max_examples=50)
@given(st.lists(CHANGE, min_size=20, max_size=60), st.integers(1, ALL))
def test_after_any_changes_it_votes_as_a_new_one_with_only_the_searched_classes(changes, searched):
    postings, held = Postings(), {}
    for change, id, classes, which in changes:
        if change == "add":
            held[id] = classes, in_few_lists(entries()[which])
            postings.add(id, *held[id])
        elif change == "move":
            postings.move(id, classes)
            if id in held:
                held[id] = classes, held[id][1]
        else:
            assert postings.remove(id) == bool(held.pop(id, None))
    wanted = {id: filed for id, filed in held.items() if filed[0] & searched}
    assert (sorted(postings.ids(searched)), postings.count(searched)) == (sorted(wanted), len(wanted))
    assert vote(postings, searched) == pytest.approx(vote(filled(wanted)), rel=1e-4)


def test_ids_that_share_a_hash_stay_apart():
    postings, bare = Postings(), make_entry(from_points([], [], []))
    ids = np.random.default_rng(0).integers(2**63, size=20_000).tolist()
    for id in ids:
        postings.add(id, 1, bare)
    assert all(map(postings.remove, ids[::2]))
    assert [id for id in ids if postings.holds(id)] == ids[1::2]


@given(st.integers(0, 96), st.integers(0, 40), st.integers(0, 1000))
def test_random_bytes_of_the_right_length_are_held_safely(count, side, seed):
    entry = bytes([count, side, side, seed % 2]) + np.random.default_rng(seed).bytes(24 * count + 3 * side**2)
    postings = filled({1: (ALL, entry)})
    assert np.isfinite(list(vote(postings).values())).all()
    assert postings.count(ALL, only_records=True) == 1 - seed % 2
    assert postings.remove(1)


@given(st.integers(0, 2000), st.integers(0, 2000), st.binary(max_size=3))
def test_a_block_that_is_cut_or_altered_is_refused_or_held_safely(end, place, other):
    block = posted(1, 1, entries()[0]) + posted(2, 2, entries()[1])
    postings = Postings()
    with suppress(ValueError):
        postings.add_block((block[:place] + other + block[place + len(other) :])[:end], ALL, 0)
    assert np.isfinite(list(vote(postings).values())).all()
    assert all(map(postings.remove, postings.ids(ALL)))
    assert postings.count(ALL) == 0
