"""Reads image files and standard image records as frames. Formats are told apart by content."""

import atexit
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensor import decoder
from sensor.frame import DEFAULT_DPI, MAX_ASPECT, Frame, with_square_pixels
from sensor.image_records.positions import single_fingers
from sensor.image_records.splitting import is_image_record
from sensor.image_records.stored_image import Caption

MAX_BYTES = 32 << 20  # the largest image allowed, as uncompressed RGB
MAX_PIXELS = 10_000_000  # four fingers at 1,000 dpi fit; also holds after enlarging to 500 dpi
MIN_DPI = 100.0  # below, a ridge and its valley are under two pixels
MAX_DPI = 4000.0  # eight times the usual
HOT_SHARE = 1e-4  # of the pixels: room for a sensor's defects, and far less than any ridge
WHITE_4_BITS = 15
PIECE_SAMPLES = 1 << 18  # converted at a time, since each copy of the largest image in floats takes 40 MB


class ImageError(ValueError):
    """The file `name` cannot be used, for the reason in `cause`."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(name, cause)
        self.name = name
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.name}: {self.cause}"


def read_image(path: Path, dpi: float = DEFAULT_DPI, *, as_stated: bool = True) -> Frame:
    """Read a file as `decode_image` does. Raises `ImageError`."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        cause = error.strerror or str(error)
        raise ImageError(str(path), cause.lower()) from error
    return decode_image(data, str(path), dpi, as_stated=as_stated)


def decode_image(
    data: bytes, name: str, dpi: float = DEFAULT_DPI, *, index: int | None = None, as_stated: bool = True
) -> Frame:
    """Decode an image, safely for any bytes and from any thread. `name` is for error messages.

    An image record must be of one finger, unless `index` picks one of its `captions`. The resolution that it
    states counts, unless `dpi` is not the default or `as_stated` is false.
    """
    if not MIN_DPI <= dpi <= MAX_DPI:
        raise ImageError(name, f"a resolution of {dpi:g} dpi is not between {MIN_DPI:g} and {MAX_DPI:g}")
    across = down = dpi
    if is_image_record(data):
        listed = captions(data, name)
        index = _only_finger(listed, name) if index is None else index
        if as_stated and dpi == DEFAULT_DPI and _states_resolution(listed[index]):
            _, across, down = listed[index]
    enlarged_dpi = max(across, down, DEFAULT_DPI)
    max_pixels = round(MAX_PIXELS * across * down / enlarged_dpi**2)
    mode, body = _ask_decoder(f"{max_pixels} {index or 0}", data, name)
    (width,) = decoder.WIDTH.unpack_from(body)
    return with_square_pixels(_grey_levels(mode, body).reshape(-1, width), across, down)


def captions(record: bytes, name: str) -> list[Caption]:
    """List the images of a file for which `is_image_record` holds. Raises `ImageError`."""
    _, body = _ask_decoder(decoder.LIST, record, name)
    return [Caption(*values) for values in decoder.CAPTION.iter_unpack(body)]


def _only_finger(listed: list[Caption], name: str) -> int:
    """Give the index of a finger's first image. Which of several fingers is meant cannot be guessed."""
    try:
        fingers = single_fingers([caption.position for caption in listed])
    except ValueError as error:
        raise ImageError(name, str(error)) from error
    count = len(set(fingers.values()))
    if count > 1:
        raise ImageError(name, f"the record holds {count} fingers; give one, or enrol all with `fpd import`")
    return min(fingers)


def _states_resolution(caption: Caption) -> bool:
    coarser, finer = sorted((caption.dpi, caption.vertical_dpi))
    return coarser >= MIN_DPI and finer <= min(MAX_DPI, coarser * MAX_ASPECT)


def _grey_levels(mode: str, body: bytes) -> NDArray[np.uint8]:
    """Turn the decoder's samples into one byte a pixel."""
    if mode == "F":
        return _from_deep(np.frombuffer(body, np.float32, offset=decoder.WIDTH.size))
    samples = np.frombuffer(body, np.uint8, offset=decoder.WIDTH.size)
    if mode == "LA":
        samples = _without_alpha(grey=samples[::2], alpha=samples[1::2])
    return _as_8_bits(samples, float(samples.max()))


def _pieces(samples: NDArray[Any]) -> Iterator[slice]:
    return (slice(start, start + PIECE_SAMPLES) for start in range(0, len(samples), PIECE_SAMPLES))


def _without_alpha(grey: NDArray[np.uint8], alpha: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Flatten an image without losing its ridges.

    Alpha may cut out the finger, be the only copy of the print, or repeat it as libfprint's files do.
    """
    if np.ptp(alpha) == 0:
        return grey
    if grey.min() == 255:
        return alpha
    flattened = np.empty_like(grey)
    swing_before = 0.0
    swing_after = 0.0
    for piece in _pieces(grey):
        levels = grey[piece].astype(np.float32)
        on_white = 255 - (255 - levels) * alpha[piece] / 255
        flattened[piece] = on_white.round()
        swing_before += float(np.abs(np.diff(levels)).sum())
        swing_after += float(np.abs(np.diff(on_white)).sum())
    keeps_the_ridges = swing_after > swing_before / 2
    return flattened if keeps_the_ridges else grey


def _finite(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.nan_to_num(samples).clip(0, None)


def _brightest(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """Pick the brightest HOT_SHARE of the samples and one more, darkest first."""
    count = len(samples) - int((len(samples) - 1) * (1 - HOT_SHARE))
    of_pieces = [np.sort(_finite(samples[piece]))[-count:].copy() for piece in _pieces(samples)]
    return np.sort(np.concatenate(of_pieces))[-count:]


def _from_deep(samples: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Reduce deep samples to 8 bits.

    A few hot pixels, over twice as bright as all the rest, are dimmed, or they would pass for more depth.
    """
    brightest = _brightest(samples)

    def cooled(levels: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.where(levels / 2 > brightest[0], brightest[0], levels)

    white = float(cooled(brightest).max())
    pixels = np.empty(len(samples), np.uint8)
    for piece in _pieces(samples):
        pixels[piece] = _as_8_bits(cooled(_finite(samples[piece])), white)
    return pixels


def _as_8_bits(samples: NDArray[np.uint8 | np.float32], brightest: float) -> NDArray[np.uint8]:
    """Scale to 8 bits. Cameras put 4, 10, 12 or 14 bits in a wider sample, so `brightest` tells the depth."""
    if brightest <= 1:
        return (samples * 255).round().astype(np.uint8)
    if brightest <= WHITE_4_BITS:
        return (samples * (255 // WHITE_4_BITS)).astype(np.uint8)
    extra_bits = int(brightest).bit_length() - 8
    if extra_bits <= 0:
        return samples.astype(np.uint8)
    extra_bits += extra_bits % 2  # depths are even
    return (samples // 2.0**extra_bits).astype(np.uint8)


_idle_decoders: list["subprocess.Popen[bytes]"] = []  # as many as have ever been busy at once


def _ask_decoder(subject: str, data: bytes, name: str) -> tuple[str, bytes]:
    if not data:
        raise ImageError(name, "the file is empty")
    if len(data) > MAX_BYTES:
        raise ImageError(name, f"the file is over the limit of {MAX_BYTES >> 20} MiB")
    process = _take_decoder()
    assert process.stdin and process.stdout
    try:
        decoder.send(process.stdin, subject, data)
        answer, body = decoder.receive(process.stdout)
    except BaseException as error:  # also Ctrl-C, after which the pipes are out of step
        _stop(process)
        if isinstance(error, EOFError | BrokenPipeError):
            raise ImageError(name, "the image is damaged: its decoder crashed or took too long") from None
        raise
    _idle_decoders.append(process)
    if answer == "error":
        raise ImageError(name, body.decode(errors="replace"))
    return answer, body


def _take_decoder() -> "subprocess.Popen[bytes]":
    """Take an idle decoder that is still alive, or start one."""
    while True:
        try:
            process = _idle_decoders.pop()
        except IndexError:  # asking first would race with other threads
            return _start_decoder()
        if process.poll() is None:
            return process
        _stop(process)


def _start_decoder() -> "subprocess.Popen[bytes]":
    paths = list(filter(None, sys.path))
    home = str(Path(decoder.__file__).parents[1])
    if home not in paths:  # in a checkout, this package can be found by other means
        paths.insert(0, home)
    process = subprocess.Popen(
        [sys.executable, "-S", "-P", decoder.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        start_new_session=True,  # Ctrl-C is for its parent; it ends when its input does
    )
    assert process.stdout
    try:
        decoder.receive(process.stdout)
    except EOFError:
        _stop(process)
        raise RuntimeError("the image decoder did not start; is Pillow installed?") from None
    return process


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with suppress(BrokenPipeError), process:  # leaving closes its pipes and waits for it
        process.kill()


@atexit.register
def _stop_idle_decoders() -> None:
    while _idle_decoders:
        _stop(_idle_decoders.pop())


os.register_at_fork(after_in_child=_idle_decoders.clear)  # two processes cannot share one's pipes
