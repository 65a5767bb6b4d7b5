import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fpd.quality._lines import correlate, correlate_shifted, find_breaks
from fpd.quality.faults import find_fault
from fpd.quality.scrambling import is_scrambled
from fpd.ridges.ridge_map import map_ridges
from fpd.verdict import Reason
from sensor.frame import Frame
from sensor.synthetic.prints import draw_print
from tests.quality import imitations

SENT = imitations.middle(draw_print("W", 1).pixels, (240, 192)) // 16 * 17


def without(count, start):
    return np.resize(np.delete(SENT.ravel(), np.s_[start : start + count]), SENT.shape)


def slopes(line):
    return np.pad(np.clip(line[4:].astype(int) - line[:-4], -24, 24), (0, 4))


@given(st.integers(5, 300), st.integers(0, 99))
def test_correlations_equal_the_plain_ones(width, seed):
    lines = np.random.default_rng(seed).integers(100, 140, (2, width), np.uint8)
    one, other = map(slopes, lines)
    lengths = np.sqrt((one @ one + 40 * width) * (other @ other + 40 * width))
    plain = [one @ np.roll(other, -shift) / lengths for shift in range(width)]
    assert correlate_shifted(*lines) == pytest.approx(plain)
    assert correlate(*lines) == pytest.approx(plain[0])


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 99))
def test_a_break_always_has_three_rows_on_each_side(height, width, seed):
    noise = np.random.default_rng(seed).integers(0, 256, (height, width), np.uint8)
    assert all(3 * width <= place <= noise.size - 3 * width for place in find_breaks(noise, 0, 0, 0))


def test_a_break_is_found_near_its_very_pixel():
    start = 120 * 192 + 90
    assert any(abs(place - start) < 20 for place in find_breaks(without(64, start), 2, 1.35, 1))


@pytest.mark.parametrize("turn", [np.asarray, np.rot90, np.fliplr])
@pytest.mark.parametrize(
    "pixels",
    [
        without(64, 120 * 192 + 90),
        np.resize(SENT, (239, 193)),
        np.resize(SENT, (240, 190)),
        np.random.default_rng(0).permutation(SENT.reshape(15, -1)).reshape(SENT.shape),
    ],
    ids=["lost bytes", "longer rows", "shorter rows", "shuffled blocks"],
)
def test_a_scrambled_upload_is_named_however_the_scanner_is_mounted(pixels, turn):
    assert find_fault(map_ridges(Frame(np.ascontiguousarray(turn(pixels))))) is Reason.SCRAMBLED


def test_swapped_nibbles_are_scrambled():
    pixels = draw_print("L", 1).pixels
    assert is_scrambled(pixels << 4 | pixels >> 4)


def round_window(pixels):
    down, across = np.ogrid[-1 : 1 : 1j * len(pixels), -1 : 1 : 1j * pixels.shape[1]]
    return imitations.as_grey(240 + np.clip(4 * (1.15 - down**2 - across**2), 0, 1) * (pixels / 3 - 240))


@pytest.mark.parametrize(
    "quirk",
    [
        lambda pixels: np.delete(pixels, np.s_[::9], axis=0),
        lambda pixels: pixels[np.arange(300) * 4 // 5],
        lambda pixels: np.repeat(pixels[:, ::2], 2, axis=1),
        lambda pixels: np.roll(pixels, 6),
        lambda pixels: np.vstack([pixels[:100], np.roll(pixels[100:], 3, axis=1)]),
        lambda pixels: pixels & 0xF0,
        round_window,
    ],
    ids=[
        "skipped rows",
        "repeated rows",
        "doubled columns",
        "a header",
        "a slip",
        "four bits",
        "a round window",
    ],
)
def test_the_quirks_of_a_sound_scanner_are_not_scrambling(quirk):
    assert not is_scrambled(quirk(SENT))


def test_four_bit_pixels_in_the_wrong_order_do_no_harm():
    """The filters read the mean of each pair, so nobody is locked out by a module that packs them so."""
    swapped = SENT.reshape(-1, 2)[:, ::-1].reshape(SENT.shape)
    assert find_fault(map_ridges(Frame(swapped))) is None
    assert np.array_equal(map_ridges(Frame(swapped)).flow.vectors, map_ridges(Frame(SENT)).flow.vectors)
