import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fpd.quality.faults import find_fault
from fpd.ridges.ridge_map import map_ridges
from fpd.verdict import Reason
from sensor.frame import Frame
from sensor.synthetic.prints import draw_print
from tests.quality import imitations

Y, X = np.indices((360, 320))


def fault(pixels):
    return find_fault(map_ridges(Frame(np.clip(pixels, 0, 255).astype(np.uint8))))


def noise(sigma):
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 1, X.shape), (0, 0), sigma)
    return 128 + 40 * grain / grain.std()


def text(size, pitch):
    page, rng = np.full(X.shape, 255, np.uint8), np.random.default_rng(0)
    for y in range(12, 360, pitch):
        cv2.putText(page, "".join(rng.choice(list("etaoin shrdlu"), 90)), (3, y), 0, size, 0, 1, cv2.LINE_AA)
    return page


def shapes():
    picture, rng = noise(20).clip(0, 255).astype(np.uint8), np.random.default_rng(1)
    for x, y, a, b, grey in rng.integers(10, 255, (25, 5)).tolist():
        cv2.ellipse(picture, (x, y + 40), (a // 3, b // 3), a, 0, 360, grey, -1)
    return picture


@pytest.mark.parametrize("pattern", "ATLRW")
def test_a_good_print_has_no_fault(pattern):
    assert fault(draw_print(pattern, 1).pixels) is None


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_blank_frame_has_no_finger(grey):
    assert fault(np.full(X.shape, grey)) is Reason.NO_FINGER


@pytest.mark.parametrize(
    "draw",
    [
        lambda: noise(0.3),
        lambda: noise(1.5),
        lambda: noise(2.5),
        lambda: 128 + 100 * np.cos((X + 0.4 * Y) / 1.55),
        lambda: 255 * (Y // 5 % 2),
        lambda: 255 * ((X // 6 + Y // 6) % 2),
        lambda: 128 + 100 * np.cos(np.hypot(X - 160, Y - 180) / 1.5),
        lambda: text(0.3, 10),
        lambda: text(0.8, 28),
        shapes,
    ],
)
def test_noise_stripes_text_and_pictures_are_not_fingerprints(draw):
    assert fault(draw()) is Reason.NOT_A_FINGERPRINT


def test_residue_on_the_platen_is_too_faint():
    assert fault(230 + 0.06 * draw_print("L", 1).pixels) is Reason.TOO_FAINT


def test_a_blot_is_too_wet():
    assert fault(np.where(np.hypot(X - 160, (Y - 180) / 1.3) < 110, 20, 240)) is Reason.TOO_WET


@pytest.mark.parametrize("scale", [0.5, 2])
def test_ridges_that_contradict_the_resolution_say_so(scale):
    pixels = cv2.resize(draw_print("W", 1).pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    assert fault(pixels) is Reason.WRONG_RESOLUTION


def test_two_fingers_are_refused():
    assert fault(np.hstack([draw_print("L", 1).pixels, draw_print("W", 1).pixels])) is Reason.SEVERAL_FINGERS


def middle(pattern, seed):
    """As a small scanner sees it, with ridges up to the edges."""
    pixels = draw_print(pattern, seed).pixels
    top, left = (np.array(pixels.shape) - (280, 210)) // 2
    return pixels[top : top + 280, left : left + 210]


@pytest.mark.parametrize("quarters", range(4))
@pytest.mark.parametrize("patterns", ["LW", "RR", "TL", "WW"])
def test_two_fingers_without_a_gap_are_refused_any_way_up(patterns, quarters):
    pair = np.hstack([middle(pattern, seed) for seed, pattern in enumerate(patterns)])
    assert fault(np.rot90(pair, quarters)) is Reason.SEVERAL_FINGERS


@pytest.mark.parametrize(("patterns", "rows"), [("AA", 280), ("AL", 280), ("LW", 150)])
def test_arches_and_tips_without_a_gap_are_refused(patterns, rows):
    pair = np.hstack([middle(pattern, seed)[:rows] for seed, pattern in enumerate(patterns)])
    assert fault(pair) is Reason.SEVERAL_FINGERS


@pytest.mark.parametrize("patterns", ["AA", "LA"])
def test_faint_residue_beside_a_finger_is_no_second_finger(patterns):
    finger, residue = (middle(pattern, seed) for seed, pattern in enumerate(patterns))
    assert fault(np.hstack([finger, 170 + 0.25 * residue])) is None


def test_one_fingertip_above_another_is_refused():
    assert fault(np.vstack([middle("L", 0), middle("R", 1)])) is Reason.SEVERAL_FINGERS


@pytest.mark.parametrize("seed", range(20))
def test_the_two_cores_of_a_whorl_are_one_finger(seed):
    assert fault(draw_print("W", seed).pixels) is None


@pytest.mark.parametrize("pattern", "ATLRW")
def test_a_pale_print_in_the_box_of_a_card_has_no_fault(pattern):
    pale = 170 + 0.2 * middle(pattern, 2)
    boxed = np.pad(np.pad(np.pad(pale, 20, constant_values=255), 3), 20, constant_values=255)
    assert fault(boxed) is None


def test_a_print_too_large_for_a_finger_because_of_its_resolution_says_so():
    wide = np.pad(draw_print("A", 1).pixels[60:-60, 60:-60], 190, mode="reflect")
    assert fault(cv2.resize(wide, None, fx=1.42, fy=1.42)) is Reason.WRONG_RESOLUTION


@pytest.mark.parametrize(
    ("top", "left", "reason"),
    [
        (0, 110, Reason.MOVE_DOWN),
        (260, 110, Reason.MOVE_UP),
        (130, 0, Reason.MOVE_RIGHT),
        (130, 220, Reason.MOVE_LEFT),
        (130, 110, Reason.TOO_SMALL),
    ],
)
def test_a_small_touch_is_told_where_to_move(top, left, reason):
    pixels = np.full(X.shape, 240)
    pixels[top : top + 100, left : left + 100] = draw_print("W", 1).pixels[120:220, 110:210]
    assert fault(pixels) is reason


@given(st.integers(1, 90), st.integers(1, 90), st.integers(0, 99))
def test_a_tiny_frame_is_rejected(height, width, seed):
    assert fault(np.random.default_rng(seed).integers(0, 256, (height, width))) is not None


def test_every_reason_has_advice():
    assert all(reason.advice.endswith(".") for reason in Reason)


@pytest.mark.parametrize("spoil", [imitations.speckled, imitations.grainy, imitations.dry, imitations.wet])
@pytest.mark.parametrize("pattern", "ALW")
def test_a_noisy_dry_or_wet_print_is_used(pattern, spoil):
    assert fault(spoil(draw_print(pattern, 1).pixels, np.random.default_rng(0))) is None


@pytest.mark.parametrize("rows", [24, 32, 48])
@pytest.mark.parametrize("top", [10, 100, 220])
def test_a_strip_of_sharp_ridges_is_too_small_and_not_without_ridges(top, rows):
    assert fault(middle("L", 1)[top : top + rows]) is Reason.TOO_SMALL


def test_a_fingertip_that_peeps_over_the_edge_is_told_to_move():
    pixels = np.full(X.shape, 240)
    pixels[-32:, 110:210] = middle("L", 1)[20:52, 55:155]
    assert fault(pixels) is Reason.MOVE_UP


@pytest.mark.parametrize("seed", range(3))
def test_a_sliver_of_the_next_finger_is_passed_over_but_four_fingers_are_not(seed):
    rng = np.random.default_rng(seed)
    prints = [draw_print(pattern, seed).pixels for pattern in "WLRA"]
    rolled = [imitations.scaled(pixels, 1.25) for pixels in prints[:2]]
    assert fault(imitations.with_a_sliver(*rolled, rng)) is None
    assert fault(imitations.slap(prints, rng)) is Reason.SEVERAL_FINGERS


@pytest.mark.parametrize(
    "draw", [imitations.memory_dump, imitations.noise, imitations.writing, imitations.pattern]
)
def test_what_is_no_print_is_rejected(draw):
    rng = np.random.default_rng(0)
    assert all(fault(draw(rng)) for _ in range(8))


def test_skin_so_dry_that_only_specks_show_is_told_to_press_harder():
    pixels = draw_print("W", 1).pixels
    faults = set()
    for seed in range(5):
        touches = imitations.grain(pixels.shape, 2.5, np.random.default_rng(seed)) < -0.8
        faults.add(fault(np.where(touches & (pixels < 128), pixels, 255)))
    assert Reason.TOO_FAINT in faults <= {Reason.TOO_FAINT, None}
