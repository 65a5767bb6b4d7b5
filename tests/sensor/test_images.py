import multiprocessing
import os
import signal
import struct
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import pytest
import wsq  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sensor import images
from sensor.images import MAX_BYTES, ImageError, decode_image, read_image
from sensor.synthetic.prints import draw_print
from tests.sensor.test_wsq_tiles import as_wsq

PIXELS = draw_print("L", 1).pixels[100:260, 90:230].copy()
WHITE = np.full_like(PIXELS, 255)
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "PPM", "WSQ", "JPEG2000")


def saved(image, kind="PNG", **options):
    if kind == "WSQ":
        return as_wsq(image)
    file = BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, kind, **options)
    return file.getvalue()


def turned(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(np.rot90(PIXELS), kind, exif=exif)


def with_shuffled_palette():
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(np.argsort(order).astype(np.uint8)[PIXELS])
    image.putpalette(order.repeat(3).tobytes())
    return image


def pgm(brightest, samples):
    return b"P5\n# a comment\n140 160\n%d\n" % brightest + samples.tobytes()


SAME = {
    "tiff": saved(PIXELS, "TIFF", compression="tiff_lzw"),
    "bmp": saved(PIXELS, "BMP"),
    "pgm": saved(PIXELS, "PPM"),
    "rgb": saved(np.dstack([PIXELS] * 3)),
    "palette": saved(with_shuffled_palette(), "TIFF"),
    "16 bits": saved(PIXELS.astype(np.uint16) * 257),
    "16 bits, big-endian": saved((PIXELS.astype(np.uint16) * 257).astype(">u2"), "TIFF"),
    "16-bit pgm": pgm(65535, (PIXELS.astype(np.uint16) * 257).astype(">u2")),
    "12 bits in 16": saved(PIXELS.astype(np.uint16) << 4),
    "10 bits in 16": saved(PIXELS.astype(np.uint16) << 2, "TIFF"),
    "8 bits in 16": saved(PIXELS.astype(np.uint16)),
    "floats": saved(PIXELS.astype(np.float32) / 255, "TIFF"),
    "opaque alpha": saved(np.dstack([PIXELS] * 3 + [WHITE])),
    "unset alpha": saved(np.dstack([PIXELS, ~WHITE])),
    "black ink in alpha": saved(np.dstack([~WHITE, ~PIXELS])),
    "white paper in alpha": saved(np.dstack([WHITE, PIXELS])),
    "print repeated in alpha": saved(np.dstack([PIXELS, PIXELS])),
    "exif turn": turned("PNG"),
    "tiff turn": turned("TIFF"),
}
CLOSE = {
    "jpeg": saved(PIXELS, "JPEG", quality=90),
    "jpeg turn": turned("JPEG"),
    "cmyk": saved(Image.fromarray(PIXELS).convert("CMYK"), "JPEG", quality=90),
    "wsq": saved(PIXELS, "WSQ"),
    "4-bit pgm": pgm(15, PIXELS >> 4),
    "4 bits in 8": saved(PIXELS >> 4),
    "4-bit palette": saved(Image.fromarray(PIXELS).quantize(16), bits=4),
}
CLEAN = {kind: saved(PIXELS, kind) for kind in FORMATS}


@pytest.mark.parametrize("form", SAME)
def test_every_lossless_form_gives_the_same_pixels(form):
    np.testing.assert_array_equal(decode_image(SAME[form], form).pixels, PIXELS)


@pytest.mark.parametrize("form", CLOSE)
def test_every_lossy_form_gives_the_same_print(form):
    assert np.abs(decode_image(CLOSE[form], form).pixels.astype(int) - PIXELS).mean() < 12


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_a_hot_pixel_does_not_change_the_depth(bits):
    samples = PIXELS.astype(np.uint16) << (bits - 8)
    samples[0, 0] = 65535
    np.testing.assert_array_equal(decode_image(saved(samples), "hot").pixels.flat[1:], PIXELS.flat[1:])


LARGE = np.tile(PIXELS, (13, 14))
LARGE_FORMS = {
    "grey": lambda: LARGE,
    "12 bits in 16": lambda: LARGE.astype(np.uint16) << 4,
    "black ink in alpha": lambda: np.dstack([np.zeros_like(LARGE), ~LARGE]),
    "print repeated in alpha": lambda: np.dstack([LARGE, LARGE]),
}


@pytest.mark.parametrize("form", LARGE_FORMS)
def test_a_large_image_is_converted_without_whole_copies_in_floats(form):
    data = saved(LARGE_FORMS[form](), "TIFF")
    tracemalloc.start()
    try:
        pixels = decode_image(data, form).pixels
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(pixels, LARGE)
    assert peak < 8 * LARGE.size


def test_the_depth_is_read_off_the_whole_of_a_large_image():
    expected = LARGE.copy()
    expected[: len(LARGE) // 2] //= 16
    samples = expected.astype(np.uint16) << 4
    samples.flat[::50_000] = 65535
    wrong = decode_image(saved(samples, "TIFF"), "dark above").pixels != expected
    assert not wrong[samples < 65535].any()


@pytest.mark.parametrize("platen", [120, 240])
def test_residue_is_as_faint_in_16_bits_as_in_8(platen):
    residue = platen + PIXELS // 20
    np.testing.assert_array_equal(
        decode_image(saved(residue.astype(np.uint16) * 257), "faint").pixels, residue
    )


def test_without_the_wsq_package_only_wsq_is_refused(tmp_path, monkeypatch):
    (tmp_path / "wsq.py").write_text("raise ModuleNotFoundError")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(images, "_idle_decoders", [])
    try:
        with pytest.raises(ImageError, match="pip install wsq"):
            decode_image(CLOSE["wsq"], "print")
        np.testing.assert_array_equal(decode_image(CLEAN["TIFF"], "print").pixels, PIXELS)
    finally:
        images._stop_idle_decoders()


def test_a_transparent_background_is_white():
    inside = np.zeros_like(PIXELS)
    inside[20:-20, 20:-20] = 255
    frame = decode_image(saved(np.dstack([PIXELS & inside, inside])), "cut out")
    np.testing.assert_array_equal(frame.pixels, PIXELS | ~inside)


def test_content_counts_and_neither_the_extension_nor_the_dpi_tag(tmp_path):
    (path := tmp_path / "PRINT.JPG").write_bytes(saved(PIXELS, dpi=(72, 72)))
    assert (read_image(path).dpi, read_image(path, 569).dpi) == (500, 569)
    np.testing.assert_array_equal(read_image(path).pixels, PIXELS)


def claiming(width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + CLEAN["PNG"][24:29]
    return CLEAN["PNG"][:12] + header + struct.pack(">I", zlib.crc32(header)) + CLEAN["PNG"][33:]


@pytest.mark.parametrize(
    ("content", "dpi", "cause"),
    [
        (None, 500, "no such file"),
        (lambda: b"", 500, "empty"),
        (lambda: b"Dear diary", 500, "not a PNG"),
        (lambda: saved(PIXELS, "GIF"), 500, "not a PNG"),
        (lambda: bytes(MAX_BYTES + 1), 500, "limit of 32 MiB"),
        (lambda: claiming(60000, 60000), 500, "60000×60000 pixels is over the limit"),
        (lambda: claiming(1000, 1000), 100, "over the limit of 400,000"),
        (lambda: CLEAN["PNG"], 1, "1 dpi"),
        (lambda: CLEAN["PNG"], float("nan"), "nan dpi"),
    ],
)
def test_an_unusable_file_gives_its_name_and_the_cause(tmp_path, content, dpi, cause):
    path = tmp_path / "bad.png"
    if content:
        path.write_bytes(content())
    with pytest.raises(ImageError, match=f"bad.png: .*{cause}"):
        read_image(path, dpi)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("share", [0.5, 0.98])
def test_a_truncated_file_is_an_error_and_prints_nothing(kind, share, capfd):
    if kind == "WSQ":
        images._stop_idle_decoders()  # so that the next one starts while output is captured
    with pytest.raises(ImageError, match="damaged"):
        decode_image(CLEAN[kind][: int(len(CLEAN[kind]) * share)], kind)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", FORMATS)
@given(changes=st.lists(st.tuples(st.integers(2, 900), st.integers(0, 255)), min_size=1, max_size=6))
def test_a_damaged_file_gives_a_frame_or_an_error_and_spoils_no_other(kind, changes):
    expected = decode_image(CLEAN[kind], kind).pixels
    data = bytearray(CLEAN[kind])
    for at, value in changes:
        data[at] = value
    try:
        assert decode_image(bytes(data), "damaged").pixels.ndim == 2
    except ImageError as error:
        assert error.name == "damaged"
    np.testing.assert_array_equal(decode_image(CLEAN[kind], kind).pixels, expected)


def test_a_decoder_that_died_is_replaced():
    decode_image(CLEAN["PNG"], "first")
    for process in images._idle_decoders:
        os.kill(process.pid, signal.SIGKILL)
        process.wait()
    np.testing.assert_array_equal(decode_image(CLEAN["PNG"], "second").pixels, PIXELS)


def test_threads_and_forked_children_each_get_their_own_image():
    def brightness(level):
        return decode_image(saved(np.full((300, 300), level, np.uint8)), "flat").pixels[0, 0]

    def count_up():
        assert [brightness(level) for level in range(20, 40)] == list(range(20, 40))

    count_up()
    child = multiprocessing.get_context("fork").Process(target=count_up)
    child.start()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(brightness, range(100, 140))) == list(range(100, 140))
    child.join()
    assert child.exitcode == 0


def test_other_programs_files_give_the_same_prints(data):
    folder = data / "formats" / "images"
    pairs = [(folder / f"{name}.png", folder / f"{name}.jpg") for name in ("arch", "whorl")]
    pairs.append((folder / "crossmatch-012_3_1.tif", data / "live" / "crossmatch" / "012_3_1.png"))
    for first, second in pairs:
        assert np.abs(read_image(first).pixels.astype(int) - read_image(second).pixels).mean() < 1
    assert read_image(data / "formats" / "wsq" / "cmp00015.wsq").pixels.shape == (670, 436)
