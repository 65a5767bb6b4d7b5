from dataclasses import replace
from itertools import permutations

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fpd.match._surroundings import survey
from fpd.match.comparison import compare
from fpd.match.descriptors import describe
from fpd.match.entry import Query, make_entry, make_query, pack
from fpd.match.patch import cut_patch
from fpd.match.scoring import Evidence, score
from fpd.match.threshold import threshold
from tests.match.synthetic import FINGERS, from_points, in_step, pixels_of, scattered, template, template_of

MATCH = threshold(1_000)


def bare(whole):
    return replace(whole, texture=None, phases=None)


def without_phases(whole):
    return replace(whole, phases=None)


@pytest.mark.parametrize("probe_form", [replace, bare])
@pytest.mark.parametrize("enrolled_form", [replace, without_phases, bare])
def test_only_the_same_finger_matches_with_or_without_texture(probe_form, enrolled_form):
    for finger in FINGERS:
        assert compare(probe_form(template(finger, 1)), enrolled_form(template(finger))) > MATCH
    for one, other in permutations(FINGERS, 2):
        assert compare(probe_form(template(one, 1)), enrolled_form(template(other))) < threshold(1)


@pytest.mark.parametrize("degrees", [25, -45, 90, 180])
def test_a_turned_print_matches(degrees):
    turn = cv2.getRotationMatrix2D((184, 208), degrees, 1) + np.array([[0, 0, 60], [0, 0, 40]])
    turned = cv2.warpAffine(pixels_of("L1", 1), turn, (500, 500), borderMode=cv2.BORDER_REPLICATE)
    assert compare(template_of(turned), template("L1")) > MATCH


def test_skin_dragged_by_two_ridges_matches():
    pixels = pixels_of("W1", 1)
    y, x = np.indices(pixels.shape, np.float32)
    dragged = cv2.remap(
        pixels, x + 9 * np.tanh((y - 208) / 50), y * 1.06 - 12, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    assert compare(template_of(dragged), template("W1")) > MATCH


@pytest.mark.parametrize("change", [np.asarray, np.rot90, np.invert])
def test_the_ridges_of_one_finger_coincide_even_turned_or_inverted(change):
    assert in_step(template_of(change(pixels_of("W1", 1))), make_entry(template("W1"))) > 0.7


def test_the_same_minutiae_on_other_ridges_score_less():
    probe, enrolled = template("W1", 1), template("W1")
    shuffled = replace(enrolled, phases=np.random.default_rng(0).permuted(enrolled.phases))
    assert in_step(probe, make_entry(shuffled)) < 0.2
    assert compare(probe, shuffled) < compare(probe, enrolled) - 30


def test_a_mirrored_print_is_another_finger():
    assert compare(template_of(pixels_of("W1")[:, ::-1]), template("W1")) < threshold(1)


@pytest.mark.parametrize("count", [0, 1, 2, 4, 7])
def test_a_few_minutiae_cannot_match_even_if_all_agree(count):
    ridges_could_make_up_for_the_rest = count > 4
    whole = without_phases(template("L1")) if ridges_could_make_up_for_the_rest else template("L1")
    few = replace(whole, minutiae=whole.minutiae[:count])
    assert max(compare(few, few), compare(few, template("L1")), compare(template("L1"), few)) < MATCH


def test_a_carpet_of_minutiae_matches_nobody():
    rng = np.random.default_rng(0)
    y, x = (150 + 13 * np.mgrid[:15, :17]).reshape(2, -1)
    for angles in (np.zeros(255), rng.integers(256, size=255)):
        carpet = from_points(x, y, angles, quality=255)
        assert max(
            max(compare(carpet, template(f)), compare(template(f), carpet)) for f in FINGERS
        ) < threshold(1)


def test_pairs_are_the_minutiae_that_were_moved():
    first = scattered(3).minutiae
    places = (first["x"] + 1j * first["y"] - (250 + 250j)) * np.exp(1j * np.pi / 4) * 1.04 + (260 + 245j)
    moved = from_points(places.real[::-1], places.imag[::-1], (first["angle"][::-1].astype(int) + 32) % 256)
    pairs = make_query(scattered(3)).pair(make_entry(moved))
    ours = cut_patch(scattered(3)).angles[pairs[:, 0]]
    theirs = cut_patch(moved).angles[pairs[:, 1]]
    assert len(pairs) == 40
    assert np.exp(1j * (theirs - ours)) == pytest.approx(np.exp(1j * np.pi / 4))


def test_likeness_from_the_tables_is_the_plain_dot_product():
    probe, enrolled = template("L1", 1), template("L1")
    ours, theirs = make_query(probe).pair(make_entry(enrolled)).T
    products = (describe(cut_patch(probe))[ours] * np.sign(describe(cut_patch(enrolled))[theirs])).sum(axis=1)
    found = Evidence.of(make_query(probe).examine([make_entry(enrolled)]))
    assert found.likeness[0] == pytest.approx(products.clip(0).sum(), rel=0.01)


def test_surroundings_equal_their_definition():
    minutiae = np.array([[24, 24, 0, 1, 1], [26, 40, -1, 0, 0.5]], np.float32)  # pointing down, and left
    cells = np.zeros((4, 4, 4), np.float32)
    cells[2, 1] = 0.6, 0.8, 0.3, 1
    seen = survey(minutiae, cells, 16, np.array([[16, 0, 1 / 100]], np.float32))[0]
    weight = 0.5 * (1 - 4 / 100) ** 2
    assert seen == pytest.approx([weight, 0, weight, -0.6, -0.8, 0.3, 1])


def test_plain_and_vector_kernels_agree_exactly():
    patch = cut_patch(template("L1", 1))
    entries = [make_entry(template(finger)) for finger in FINGERS]
    plain, wide = (Query(pack(patch, describe(patch)), describe(patch), wide) for wide in (False, True))
    assert np.array_equal(plain.screen(entries), wide.screen(entries))
    assert np.array_equal(plain.support(entries), wide.support(entries))
    assert np.array_equal(plain.examine(entries), wide.examine(entries))
    assert np.array_equal(plain.lists(8), wide.lists(8))


@given(st.integers(0, 96), st.integers(0, 40), st.integers(0, 40), st.integers(0, 1000))
def test_random_bytes_of_the_right_length_match_nobody(count, rows, columns, seed):
    entry = bytes([count, rows, columns, seed % 3]) + np.random.default_rng(seed).bytes(
        22 * count + 3 * rows * columns
    )
    query = make_query(template("L1"))
    assert np.isfinite(query.screen([entry]) + query.support([entry])).all()
    assert score(query.examine([entry]))[0] < MATCH


def test_threshold_follows_the_gallery_and_the_rate():
    assert [threshold(size) for size in (0, 1, 1_000, 100_000)] == pytest.approx([40, 40, 70, 90])
    assert threshold(1_000, 1e-6) == pytest.approx(90)


@pytest.mark.parametrize("rate", [0, 1, -0.1, float("nan")])
def test_impossible_false_match_rate_is_refused(rate):
    with pytest.raises(ValueError, match="between 0 and 1"):
        threshold(10, rate)
