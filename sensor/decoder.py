"""Decodes image files to raw pixels, in a process of its own.

The decoders are written in C. On a damaged file the one for WSQ can crash, spin or call exit(), and
several of them print. Here that costs one image. Image records are split here too. `sensor.images` runs
this file and talks to it over pipes. It imports no numpy, so that it starts fast and stays small.
"""

import ctypes
import os
import resource
import signal
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import IO, TYPE_CHECKING

from sensor.image_records.splitting import is_image_record, split
from sensor.image_records.stored_image import RawLayout

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_MEMORY_BYTES = 1 << 30  # several copies of the largest colour image allowed
CPU_S = 1.0  # with the next, about ten times what a small board needs
CPU_S_PER_PIXEL = 4e-6
CPU_S_PER_RECORD_BYTE = 1e-7
STRIP_PIXELS = 1 << 18  # converted at a time, since each copy of the largest image takes 40 MB
FORMATS = ("PNG", "JPEG", "BMP", "PPM", "WSQ", "TIFF", "JPEG2000")  # Pillow's PPM covers PGM
WSQ_MAGIC = b"\xff\xa0"
TIFF_PHOTOMETRIC = 262  # the tag that says which end of the scale is white
WHITE_IS_ZERO = 0
WHITE_16_BITS = 65535
LOCK_VARIABLE = "FPD_MLOCKALL"  # a daemon that has locked its memory leaves the flags here

HEADER = struct.Struct("=16sQ")  # what the message is, and the length of its body
WIDTH = struct.Struct("=I")  # starts the body of an image
LIST = "list"  # the subject of a request for an image record's captions, and of its answer
CAPTION = struct.Struct("=Bdd")

Reply = tuple[str, bytes | bytearray]


def send(pipe: IO[bytes], subject: str, body: bytes | bytearray) -> None:
    pipe.write(HEADER.pack(subject.encode(), len(body)))
    pipe.write(body)
    pipe.flush()


def receive(pipe: IO[bytes]) -> tuple[str, bytes]:
    """Read one message's subject and body. Raises EOFError if the other side has gone."""
    subject, length = HEADER.unpack(_read_exactly(pipe, HEADER.size))
    if length > MAX_MEMORY_BYTES:  # only a broken sender says so
        raise EOFError
    return subject.rstrip(b"\0").decode(errors="replace"), _read_exactly(pipe, length)


def _read_exactly(pipe: IO[bytes], length: int) -> bytes:
    data = pipe.read(length)
    if len(data) != length:
        raise EOFError
    return data


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    while True:
        send(replies, *_answer(*receive(requests)))


def _answer(subject: str, data: bytes) -> Reply:
    """`data` is a file. The subject is LIST, or the pixel limit and the index of the image that is wanted."""
    raw = None
    if is_image_record(data):
        try:
            with _cpu_limit(CPU_S_PER_RECORD_BYTE * len(data)):
                images = split(data)
            if subject == LIST:
                return LIST, b"".join(CAPTION.pack(*image.caption) for image in images)
            _, data, raw = images[int(subject.split()[1])]
        except (ValueError, IndexError) as error:
            return _error(str(error))
    max_pixels = int(subject.split()[0])
    if raw is None and data.startswith(WSQ_MAGIC):
        return _decode_in_child(data, max_pixels)
    return _decode(data, max_pixels, raw)


def _error(cause: str) -> Reply:
    """A cause may quote the file, so it is made fit for a terminal."""
    return "error", "".join(char if char.isprintable() else "?" for char in cause).encode()


@contextmanager
def _cpu_limit(extra_s: float = 0) -> Iterator[None]:
    signal.setitimer(signal.ITIMER_PROF, CPU_S + extra_s)  # its signal ends the process
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _decode_in_child(data: bytes, max_pixels: int) -> Reply:
    """Decode in a fresh process, as the WSQ decoder keeps its tables in globals and can overrun them."""
    if "wsq" not in sys.modules:
        return "error", b"a WSQ image needs the package wsq: run `pip install wsq` in fpd's environment"
    read_end, write_end = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            _lock_like_the_daemon()
            send(os.fdopen(write_end, "wb"), *_decode(data, max_pixels))
        finally:
            os._exit(0)
    os.close(write_end)
    try:
        with os.fdopen(read_end, "rb") as pipe:
            return receive(pipe)
    except EOFError:
        return "error", b"the WSQ image is damaged or cut short"
    finally:
        os.waitpid(child, 0)


def _decode(data: bytes, max_pixels: int, raw: RawLayout | None = None) -> Reply:
    """Give the image's mode, then its WIDTH and rows; or "error", then the cause."""
    from PIL import ImageOps, UnidentifiedImageError

    from sensor.image_records.raw import from_samples

    try:
        with _cpu_limit():
            width, height = (raw.width, raw.height) if raw else _open(data).size
        if width * height > max_pixels:
            return _error(f"{width}×{height} pixels is over the limit of {max_pixels:,}")
        with _cpu_limit(CPU_S_PER_PIXEL * max(width * height, 0)):
            if raw:
                return _rows(from_samples(data, raw))
            _open(data).verify()
            image = _open(data)
            ImageOps.exif_transpose(image, in_place=True)
            return _rows(image)
    except UnidentifiedImageError:
        return _error("not a PNG, JPEG, JPEG 2000, TIFF, BMP, PGM or WSQ image, or its header is damaged")
    except Exception as error:  # each of Pillow's parsers has its own ways to fail
        return _error(f"the image is damaged or cut short ({error})")


def _open(data: bytes) -> "Image":
    from PIL import Image, ImageFile

    image = Image.open(BytesIO(data), formats=[name for name in FORMATS if name in Image.OPEN])
    # The wsq package describes its data in plain tuples, which Pillow 13.1 refuses.
    image.tile = [ImageFile._Tile(*tile) for tile in image.tile]
    return image


def _rows(image: "Image") -> tuple[str, bytearray]:
    """Convert the image to grey, a strip at a time."""
    tiff_tags = getattr(image, "tag_v2", {})
    negative = tiff_tags.get(TIFF_PHOTOMETRIC) == WHITE_IS_ZERO
    body = bytearray(WIDTH.pack(image.width))
    step = max(1, STRIP_PIXELS // image.width)
    for top in range(0, image.height, step):
        strip = image.crop((0, top, image.width, min(top + step, image.height)))
        grey = _without_colour(strip, negative)
        body += grey.tobytes()
    return grey.mode, body


def _without_colour(image: "Image", negative: bool) -> "Image":
    """Convert to mode L, LA, or F for anything deeper than 8 bits."""
    if image.mode.startswith(("I", "F")):
        deep = image.convert("F")
        # Pillow itself turns a negative only up to 8 bits.
        return deep.point(lambda level: WHITE_16_BITS - level) if negative else deep
    if image.has_transparency_data:
        return image.convert("RGBA").convert("LA")
    return image.convert("L")


def _lock_like_the_daemon() -> None:
    """Keep images out of swap. A lock outlasts neither fork nor exec, so each process takes its own."""
    if flags := os.environ.get(LOCK_VARIABLE):
        ctypes.CDLL(None).mlockall(int(flags))


def main() -> None:
    _lock_like_the_daemon()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what C code prints must not land among the replies
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # a lower limit is in force
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))

    with suppress(ModuleNotFoundError):  # an extra on ARM
        import wsq  # noqa: F401  (registers the format)
    from PIL import Image, Jpeg2KImagePlugin, TiffImagePlugin  # noqa: F401

    Image.preinit()
    Image.MAX_IMAGE_PIXELS = None  # the request has a lower limit
    send(replies, "ready", b"")
    with suppress(EOFError):
        serve(sys.stdin.buffer, replies)


if __name__ == "__main__":
    main()
