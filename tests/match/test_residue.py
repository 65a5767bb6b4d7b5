import csv
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fpd.match.residue import PLACE_PERIOD_PX, REACH_PX, REACH_STEPS, _pair, is_residue
from fpd.match.template import MAX_MINUTIAE, MINUTIA
from sensor.frame import Frame
from sensor.images import read_image
from tests.benchmarks import imitated_residue
from tests.benchmarks.residue_trials import matching_residues, usable_template
from tests.match.synthetic import FINGERS, from_points, pixels_of, scattered, template, template_of
from tests.ridges.platens import laid, plain

NONE = np.empty(0, MINUTIA)
TOUCH = scattered(0).minutiae
STRANGERS = [scattered(seed).minutiae for seed in range(1, 151)]
# A second print on top often moves the minutiae too far. The benchmark measures how often.
KINDS = [kind for kind in imitated_residue.KINDS if kind is not imitated_residue.two_overlaid]


def moved(minutiae, slide=0j, degrees=0.0, swelling=0.0):
    """About the middle, with the errors of a clean second look."""
    rng = np.random.default_rng(0)
    places = minutiae["x"] + 1j * minutiae["y"].astype(float)
    change = (1 + swelling) * np.exp(1j * np.radians(degrees))
    places = places.mean() + slide + change * (places - places.mean())
    x, y = np.rint(np.array([places.real, places.imag]) + rng.normal(0, 0.5, (2, len(places))))
    angles = np.rint(minutiae["angle"] + degrees * 256 / 360 + rng.normal(0, 1, len(places))) % 256
    return from_points(x, y, angles).minutiae


def test_the_same_print_again_is_residue():
    assert is_residue(TOUCH, [TOUCH])


@pytest.mark.parametrize("place", [0, 75, 150])
def test_the_touch_is_found_anywhere_among_strangers_and_empty_prints(place):
    assert is_residue(moved(TOUCH), [NONE, *STRANGERS[:place], TOUCH, *STRANGERS[place:], NONE])


def test_no_stranger_is_the_residue_of_another():
    assert not any(is_residue(one, STRANGERS[:number]) for number, one in enumerate(STRANGERS))


@pytest.mark.parametrize(("minutiae", "earlier"), [(NONE, []), (NONE, [TOUCH]), (TOUCH, []), (TOUCH, [NONE])])
def test_nothing_is_not_residue(minutiae, earlier):
    assert not is_residue(minutiae, earlier)


def test_the_largest_prints_are_told_apart():
    first, second = (scattered(seed, MAX_MINUTIAE).minutiae for seed in (1, 2))
    assert is_residue(first, [second, first])
    assert not is_residue(first, [second])


def test_a_scrap_of_residue_is_not_hidden_by_a_whole_stranger():
    assert is_residue(np.concatenate([STRANGERS[0], TOUCH[:6]]), [TOUCH])


def poor(minutiae):
    changed = minutiae.copy()
    changed["quality"] = 110
    return changed


def test_dirt_that_two_strangers_show_is_not_residue():
    dirt = poor(TOUCH[:12])
    first, second = (np.concatenate([one, dirt]) for one in STRANGERS[:2])
    assert not is_residue(first, [second])


def test_a_poor_print_again_is_residue():
    assert is_residue(poor(TOUCH), [poor(TOUCH)])


def test_coincidences_with_different_prints_do_not_add_up():
    assert not is_residue(TOUCH, np.array_split(TOUCH, 14))


@pytest.mark.parametrize(
    "movement", [{"slide": 3}, {"slide": -2 + 2j}, {"degrees": 1.5}, {"degrees": -4}, {"swelling": 0.03}]
)
def test_a_touch_that_moved_a_little_is_not_residue_though_some_minutiae_coincide(movement):
    assert not is_residue(moved(TOUCH, **movement), [TOUCH])


def test_a_near_touch_does_not_excuse_an_exact_one():
    assert is_residue(TOUCH, [moved(TOUCH, degrees=1.5), TOUCH])


@given(st.integers(0, 10_000), st.integers(0, 2 * PLACE_PERIOD_PX))
def test_pairs_are_those_that_a_plain_search_finds(seed, corner):
    rng = np.random.default_rng(seed)
    ours, *earlier = (
        from_points(
            *corner + rng.integers(40, size=(2, 12)), rng.integers(-30, 30, 12) % 256, side=2048
        ).minutiae
        for _ in range(3)
    )
    expected = []
    for theirs, (x, y, angle, *_) in itertools.product(earlier, ours.tolist()):
        alike = [one for one in theirs.tolist() if abs((angle - one[2] + 128) % 256 - 128) <= REACH_STEPS]
        expected.append(min((np.hypot(x - one[0], y - one[1]) for one in alike), default=np.inf))
    assert np.abs(_pair(ours, earlier).gaps) == pytest.approx([gap for gap in expected if gap <= REACH_PX])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("finger", ["L1", "W1"])
def test_imitated_residue_of_a_synthetic_touch_is_refused(kind, finger):
    residue = kind(pixels_of(finger), pixels_of("R1"), np.random.default_rng(0))
    assert is_residue(template_of(residue).minutiae, [template(finger).minutiae])


@pytest.mark.parametrize("finger", FINGERS)
def test_new_synthetic_impressions_are_not_residue(finger):
    touches = [template(finger, impression).minutiae for impression in range(10)]
    assert not any(is_residue(touch, touches[:number]) for number, touch in enumerate(touches))


@pytest.mark.parametrize("dpi", [500, 569])
@pytest.mark.parametrize("left", [450, 1950])
def test_partial_residue_in_a_large_frame_is_refused_though_its_window_differs(left, dpi):
    platen, touch = plain(242)((1000, 2800)), pixels_of("L1")
    residue = 194 + 0.2 * touch[150:, 170:]
    whole = template_of(laid(platen, touch, 480, left), dpi)
    partial = template_of(laid(platen, residue, 480 + 150, left + 170), dpi)
    slid = template_of(laid(platen, touch, 480, left + 16), dpi)
    assert is_residue(partial.minutiae, [whole.minutiae])
    assert not is_residue(slid.minutiae, [whole.minutiae])


@pytest.fixture(scope="module")
def real(data):
    """Frames and templates of five Cross Match fingers."""
    rows = csv.DictReader((data / "live.csv").read_text().splitlines())
    rows = [row for row in rows if row["set"] == "crossmatch"][:40]
    frames = {(row["finger"], row["file"]): read_image(data / row["file"]) for row in rows}
    return frames, {key: usable_template(frame) for key, frame in frames.items()}


def test_real_touches_are_not_residue(real):
    touches = [template.minutiae for template in real[1].values()]
    assert not any(is_residue(touch, touches[:number]) for number, touch in enumerate(touches))


def test_a_real_touch_faded_to_grease_is_refused(real):
    for key, frame in list(real[0].items())[::4]:
        faded = usable_template(Frame((204 + 0.2 * frame.pixels).astype(np.uint8)))
        assert is_residue(faded.minutiae, [real[1][key].minutiae])


def test_hardly_any_imitated_residue_of_real_touches_would_open_the_door(real):
    rng = np.random.default_rng(0)
    residues = [one for key in list(real[0])[::8] for one in matching_residues(key, *real, rng)]
    passed = [one.kind for one in residues if not is_residue(one.minutiae, one.touches)]
    assert len(residues) > 40
    assert len(passed) <= 1, passed
