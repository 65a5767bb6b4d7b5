from dataclasses import replace

import numpy as np
import pytest

from fpd.match.comparison import JOINING_HANDICAP, compare, compare_to_finger
from fpd.match.entry import make_query
from fpd.match.joining import _Warp, join
from fpd.match.patch import MAX_POINTS, MAX_SIDE_CELLS, cut_patch
from fpd.match.scoring import score
from fpd.match.threshold import threshold
from tests.match.synthetic import FINGERS, in_step, pixels_of, scattered, template, template_of, window


def row_of_windows(finger):
    return [template_of(window(finger, number, 0, y)) for number, y in enumerate((0, -60, 60))]


def skin_cells(patch):
    return np.count_nonzero(patch.clarities > 0.3)


def test_a_warp_carries_places_and_directions_there_and_back():
    sources = np.random.default_rng(0).uniform(0, 200, (20, 2)) @ [1, 1j]

    def skin(places):
        return places * np.exp(0.7j) + 0.08 * places.conj() + 30

    warp = _Warp(sources, skin(sources))
    assert warp.forth(sources) == pytest.approx(skin(sources), abs=1.5)
    assert warp.back(warp.forth(sources)) == pytest.approx(sources, abs=0.01)
    moved = skin(sources + 1j) - skin(sources)
    assert warp.directions_back(sources, moved) == pytest.approx(np.full(20, 1j), abs=0.05)


def test_joined_windows_show_more_skin_and_match_better_than_any_of_them():
    parts = row_of_windows("W1")
    joined = join(list(map(cut_patch, parts)))
    probe = template("W1", 3)
    assert joined.impressions == 3
    assert skin_cells(joined.patch) > 1.3 * skin_cells(cut_patch(parts[0]))
    found = score(make_query(probe).examine([joined.query.bare_entry]))[0]
    assert found > max(compare(probe, part) for part in parts) + JOINING_HANDICAP


def test_the_ridges_of_a_turned_part_are_carried_over_in_step():
    first = template_of(window("W1", 0, 0, -50))
    turned = template_of(np.rot90(window("W1", 0, 0, 50)))
    joined = join([cut_patch(first), cut_patch(turned)])
    only_in_the_second = template_of(pixels_of("W1")[260:])
    assert in_step(only_in_the_second, joined.query.bare_entry) > 0.6


def test_a_near_miss_is_made_good_by_the_joined_impressions():
    parts = row_of_windows("L1")
    probe = template("L1", 3)
    best = max(compare(probe, part) for part in parts)
    assert compare_to_finger(make_query(probe), parts, needed=best + 1) > best + 1
    assert compare_to_finger(make_query(probe), parts, needed=best - 1) == pytest.approx(best)


def test_joined_impressions_match_no_other_finger():
    joined = join([cut_patch(template("L1", impression)) for impression in range(3)])
    assert len(joined.patch.places) <= MAX_POINTS and max(joined.patch.clarities.shape) <= MAX_SIDE_CELLS
    for finger in set(FINGERS) - {"L1"}:
        assert score(make_query(template(finger)).examine([joined.query.bare_entry]))[0] < threshold(1)


def test_another_finger_and_a_record_are_left_out():
    record = replace(template("L1", 1), texture=None, phases=None)
    patches = list(map(cut_patch, [template("L1"), template("W1"), record]))
    assert join(patches).impressions == 1
    assert join([cut_patch(scattered(0)), patches[0]]).impressions == 1


def test_an_impression_without_phases_joins_but_leaves_none():
    joined = join([cut_patch(template("L1")), cut_patch(replace(template("L1", 1), phases=None))])
    assert joined.impressions == 2 and joined.patch.past_ridge is None
