import zlib
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fpd.match.comparison import compare
from fpd.match.template import MAX_MINUTIAE, MAX_SIDE_PX, MAX_TEMPLATE_BYTES, MINUTIA, Template, texture_shape
from fpd.match.threshold import threshold
from tests.match.synthetic import scattered, template


def noise(width, height, count, planes, seed=0):
    rng = np.random.default_rng(seed)
    minutiae = np.zeros(count, MINUTIA)
    for name, limit in zip(MINUTIA.names, (width, height, 256, 3, 256), strict=True):
        minutiae[name] = rng.integers(limit, size=count)
    texture = rng.integers(256, size=texture_shape(width, height), dtype=np.uint8)
    phases = rng.integers(256, size=texture.shape[1:], dtype=np.uint8)
    return Template(width, height, minutiae, *[texture, phases][:planes])


sides = st.integers(1, MAX_SIDE_PX)
templates = st.builds(
    noise, sides, sides, st.integers(0, MAX_MINUTIAE), st.integers(0, 2), st.integers(0, 99)
)


@given(templates)
def test_any_template_survives_storage_and_can_be_compared(any_template):
    stored = Template.from_bytes(any_template.to_bytes())
    assert np.array_equal(stored.minutiae, any_template.minutiae)
    assert np.array_equal(stored.texture, any_template.texture)
    assert np.array_equal(stored.phases, any_template.phases)
    assert compare(stored, template("L1")) < 60
    assert compare(template("L1"), stored) < 60


def test_format_1_stays_readable():
    body = bytes([5, 0, 9, 0, 64, 2, 200]) + bytes([10, 11, 108, 109, 255, 0])
    stored = Template.from_bytes(b"FPT\x01\x20\x00\x10\x00\x01\x01" + zlib.compress(body))
    assert (stored.width, stored.height) == (32, 16)
    assert stored.minutiae.tolist() == [(5, 9, 64, 2, 200)]
    assert stored.texture.tolist() == [[[10, 11]], [[108, 109]], [[255, 0]]]
    assert stored.phases is None and stored.to_bytes().startswith(b"FPT\x01")


def test_largest_template_is_within_the_limit():
    largest = noise(MAX_SIDE_PX, MAX_SIDE_PX, MAX_MINUTIAE, 2)
    assert len(largest.to_bytes()) < MAX_TEMPLATE_BYTES
    assert Template.from_bytes(largest.to_bytes()) == largest


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:5], "unreadable template"),
        (lambda data: data[:-1], "length"),
        (lambda data: data + b"x", "length"),
        (lambda data: b"PNG" + data[3:], "does not start"),
        (lambda data: data[:3] + b"\x03" + data[4:], "upgrade fpd"),
        (lambda data: data[:3] + b"\x02" + data[4:], "length"),
        (lambda data: data[:4] + b"\x10\x00" + data[6:], "outside the image"),
        (lambda data: data[:4] + b"\xff\xff" + data[6:], "limit"),
        (lambda data: data[:10] + zlib.compress(bytes(10_000_000)), "length"),
    ],
)
def test_damaged_template_names_its_fault(damage, cause):
    with pytest.raises(ValueError, match=cause):
        Template.from_bytes(damage(scattered(0).to_bytes()))


@given(st.integers(0, 200), st.binary(min_size=1, max_size=4))
def test_overwritten_bytes_never_change_the_minutiae(place, junk):
    data = scattered(0).to_bytes()
    with suppress(ValueError):
        read = Template.from_bytes(data[:place] + junk + data[place + len(junk) :])
        assert np.array_equal(read.minutiae, scattered(0).minutiae)


def test_enrolment_asks_for_more_detail_than_a_search():
    whole = template("L1")
    counts = range(len(whole.minutiae) + 1)
    parts = [replace(whole, minutiae=whole.minutiae[:count]) for count in counts]
    states = [(part.is_searchable, part.is_enrollable) for part in parts]
    assert list(dict.fromkeys(states)) == [(False, False), (True, False), (True, True)]


def test_a_template_with_phases_needs_fewer_minutiae():
    whole = template("L1")
    parts = [replace(whole, minutiae=whole.minutiae[:count]) for count in range(len(whole.minutiae))]
    least = next(part for part in parts if part.is_enrollable)
    assert not replace(least, phases=None).is_enrollable
    assert compare(least, least) > threshold(1_000)


def test_logging_a_template_shows_none_of_it():
    assert repr(scattered(0)) == "Template(width=512, height=512)"
