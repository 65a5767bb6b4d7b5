"""ISO/IEC 19794-4, ANSI 381 and ANSI/NIST-ITL files, read as frames."""

import subprocess
import sys

import nistitl
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import fpd
from sensor.image_records.splitting import is_image_record, split
from sensor.images import ImageError, captions, decode_image
from sensor.synthetic.prints import draw_print
from tests.sensor.image_records import (
    WRITERS,
    View,
    ansi_2004,
    iso_2005,
    iso_2011,
    nist_file,
    tagged,
    type_4,
    type_14,
    type_14_record,
)
from tests.sensor.waiting import next_event

PIXELS = draw_print("L", 1).pixels[100:260, 90:230].copy()
TINY = PIXELS[:5, :7]

every_writer = pytest.mark.parametrize("write", WRITERS)


def decoded(data, *arguments, **options):
    return decode_image(data, "record", *arguments, **options)


@every_writer
@pytest.mark.parametrize("form", ["raw", "PNG", "JPEG2000", "JPEG", "WSQ"])
def test_every_form_of_image_is_read_from_every_kind_of_record(write, form):
    view = View(PIXELS, form=form)
    frame = decoded(write(view))
    np.testing.assert_array_equal(
        frame.pixels, decoded(view.data).pixels if form in ("JPEG", "WSQ") else PIXELS
    )
    assert frame.dpi == 500


@given(
    write=st.sampled_from(WRITERS),
    shapes=st.lists(
        st.tuples(st.integers(1, 9), st.integers(1, 9), st.integers(0, 54)), min_size=1, max_size=5
    ),
    seed=st.integers(0, 1000),
)
def test_each_image_comes_out_with_its_position(write, shapes, seed):
    rng = np.random.default_rng(seed)
    views = [View(rng.integers(16, 256, shape, np.uint8), position) for *shape, position in shapes]
    data = write(*views)
    assert captions(data, "record") == [(view.position, 500, 500) for view in views]
    for index, view in enumerate(views):
        np.testing.assert_array_equal(decoded(data, index=index).pixels, view.pixels)


@given(
    qualities=st.integers(0, 4), certificates=st.none() | st.integers(0, 3), extended=st.binary(max_size=9)
)
def test_the_optional_blocks_of_2011_are_skipped(qualities, certificates, extended):
    views = View(TINY, 3), View(~TINY, 4)
    images = split(iso_2011(*views, qualities=qualities, certificates=certificates, extended=extended))
    assert [(one.caption.position, one.data) for one in images] == [(3, views[0].data), (4, views[1].data)]


@pytest.mark.parametrize("form", ["raw", "packed"])
@pytest.mark.parametrize("depth", [1, 2, 3, 4, 6, 7, 8, 10, 12, 16])
def test_bare_samples_of_any_depth_become_8_bits(form, depth):
    pixels = PIXELS[:, :-1].copy()  # so that rows start inside a byte
    pixels[0, 0] = 255
    samples = (pixels.astype(np.uint16) << 8) >> (16 - depth)
    expected = pixels if depth >= 8 else np.rint(samples * (255 / (2**depth - 1)))
    np.testing.assert_array_equal(decoded(iso_2005(View(samples, form=form, depth=depth))).pixels, expected)


def test_samples_that_start_like_a_wsq_file_are_still_samples():
    pixels = PIXELS.copy()
    pixels[0, :2] = 0xFF, 0xA0
    np.testing.assert_array_equal(decoded(iso_2005(View(pixels))).pixels, pixels)


@every_writer
def test_the_stated_resolution_counts_unless_another_is_chosen(write):
    data = write(View(PIXELS, dpi=(1000, 1000)))
    assert (decoded(data).dpi, decoded(data, 569).dpi, decoded(data, as_stated=False).dpi) == (1000, 569, 500)


@pytest.mark.parametrize("write", [iso_2005, ansi_2004, iso_2011, type_14])
@pytest.mark.parametrize(
    ("stated", "unit", "dpi", "shape"),
    [
        ((197, 197), 2, 500, (160, 140)),
        ((394, 394), 2, 1000, (160, 140)),
        ((224, 224), 2, 568.96, (160, 140)),
        ((500, 250), 1, 500, (320, 140)),
        ((300, 600), 1, 600, (160, 280)),
        ((1, 1), 0, 500, (160, 140)),  # only the pixels' shape
        ((0, 0), 1, 500, (160, 140)),
        ((72, 72), 1, 500, (160, 140)),
        ((100, 4000), 1, 500, (160, 140)),
    ],
)
def test_units_and_oblong_pixels_are_converted_and_nonsense_is_ignored(write, stated, unit, dpi, shape):
    frame = decoded(write(View(PIXELS, dpi=stated, unit=unit)))
    assert (frame.dpi, frame.pixels.shape) == (pytest.approx(dpi), shape)


@every_writer
def test_the_first_image_of_the_only_finger_is_taken_and_slaps_are_passed_over(write):
    data = write(View(~TINY, 13), View(TINY, 1), View(~TINY, 11), View(~TINY, 15))
    np.testing.assert_array_equal(decoded(data).pixels, TINY)


def resized(data, at, size):
    return data[:at] + size[0].to_bytes(2) + size[1].to_bytes(2) + data[at + 4 :]


GOOD = iso_2005(View(TINY))
AMPUTATED = (14, tagged(14, {2: 1, 13: 4, 18: b"4\x1fXX"}))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (type_4(View(TINY, 1), View(TINY, 2), View(TINY, 13)), "holds 2 fingers; .* `fpd import`"),
        (
            type_14(View(TINY, 14), View(TINY, 21)),
            "no image of a single finger, but a slap of the left .* palm",
        ),
        (nist_file([]), "no finger image of Type-4 or Type-14"),
        (nist_file([AMPUTATED]), "no finger image"),
        (iso_2011(), "no finger image"),
        (iso_2005(*[View(TINY)] * 256), "limit of 255 images"),
        (GOOD.replace(b"010", b"030", 1), "version"),
        (GOOD + GOOD, "other data follows"),
        (resized(GOOD, 41, (7, 6)), "take 42 bytes, not 35"),
        (resized(GOOD, 41, (0, 5)), "no grey image has 0×5"),
        (resized(GOOD, 41, (60000, 60000)), "60000×60000 pixels is over the limit"),
        (resized(iso_2005(View(TINY, dpi=(100, 100))), 41, (1000, 1000)), "over the limit of 400,000"),
        (type_14(View(TINY, depth=24)), "of 24 bits"),
        (type_14(View(TINY, position="\x1b[2J")), r"damaged .*x1b"),
        (type_14(View(TINY, position=10**30)), "damaged"),
        (nist_file([(14, tagged(14, {2: 1, 11: "PNG", 13: 1, 999: GOOD}))]), "not a PNG"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_record_gives_its_cause(data, cause):
    with pytest.raises(ImageError, match=f"record: .*{cause}"):
        decoded(data)


def test_a_missing_finger_and_a_buffers_zeros_spoil_nothing():
    np.testing.assert_array_equal(decoded(nist_file([AMPUTATED, type_14_record(View(TINY), 2)])).pixels, TINY)
    np.testing.assert_array_equal(decoded(GOOD + bytes(100)).pixels, TINY)


@every_writer
def test_a_record_that_is_cut_anywhere_is_refused(write):
    data = write(View(TINY, 1), View(TINY, 2))
    for end in range(len(data)):
        if is_image_record(data[:end]):
            with pytest.raises(ValueError, match=r"cut short|version"):
                split(data[:end])


@every_writer
@given(changes=st.lists(st.tuples(st.integers(4, 400), st.integers(0, 255)), min_size=1, max_size=4))
@example(changes=[(32, 0), (33, 0), (34, 0), (35, 0)])
def test_a_damaged_record_gives_a_frame_or_a_cause_and_crashes_nothing(write, changes):
    data = bytearray(write(View(TINY), View(TINY)))
    for at, value in changes:
        data[at % len(data)] = value
    try:
        assert decoded(bytes(data)).pixels.size
    except ImageError as error:
        assert error.cause.isprintable() and "crashed" not in error.cause


def test_a_file_from_another_writer_is_read():
    record = nistitl.AsciiRecord(14)
    values = {"IDC": 1, "HLL": 140, "VLL": 160, "SLC": 2, "THPS": 394, "TVPS": 394, "CGA": "NONE", "BPX": 8}
    for name, value in (values | {"FGP": [7, 8], "DATA": PIXELS.tobytes()}).items():
        setattr(record, name, value)
    data = (nistitl.Message() + record).NIST
    assert captions(data, "record") == [(7, 1000, 1000)]
    np.testing.assert_array_equal(decoded(data).pixels, PIXELS)


def test_only_the_decoder_loads_the_parser_of_nist_files():
    code = "import sys, sensor.images as s; s.decode_image(sys.stdin.buffer.read(), ''); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], input=type_4(View(TINY))).split()
    assert b"sensor.images" in loaded and b"nistitl" not in loaded


@pytest.mark.parametrize(
    ("settings", "dpi", "shape"),
    [
        ({}, 1000, (320, 140)),
        ({"rotation": 90}, 1000, (140, 320)),
        ({"dpi": 600}, 600, (160, 140)),
        ({"vertical_dpi": 750}, 750, (160, 210)),
    ],
)
def test_a_folder_scanner_takes_a_records_resolution_unless_it_has_its_own(
    inbox, opened, settings, dpi, shape
):
    scanner = opened(f"folder:{inbox}", **settings)
    (inbox / "touch.an2").write_bytes(type_14(View(PIXELS, dpi=(1000, 500))))
    frame = next_event(scanner).frame
    assert (frame.dpi, frame.pixels.shape) == (dpi, shape)


def test_other_programs_records_get_their_class(data):
    engine = fpd.Engine()
    classes = {"image-record.iso": "L", "print.jp2": "L", "one-thumb.an2": "W"}
    assert {name: engine.classify(data / "reports" / name).candidates[0] for name in classes} == classes
    assert captions((data / "reports" / "one-thumb.an2").read_bytes(), "thumb") == [(1, 500, 500)]


@every_writer
@pytest.mark.parametrize("padding", [b"\r\n", bytes(100), b"\x1a" * 100], ids=len)
def test_padding_after_the_last_image_is_ignored_but_another_file_is_not(write, padding):
    data = write(View(PIXELS))
    assert np.array_equal(decoded(data + padding).pixels, PIXELS)
    with pytest.raises(ImageError):
        decoded(data + padding + data)
    with pytest.raises(ImageError):
        decoded(data + data)
