"""Standard minutiae records in, templates out, and back.

Reads ISO/IEC 19794-2:2005 and :2011, and ANSI INCITS 378-2004. Writes the first.
"""

import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fpd.match.template import MINUTIA, Template

MAX_RECORD_BYTES = 1 << 20
MAX_POSITION = 10
MAX_VIEWS_OF_A_FINGER = 16  # a view's number has four bits
PX_PER_CM = 197  # 500 dpi
PLAUSIBLE_PX_PER_CM = range(39, 1576)  # 100 to 4,000 dpi
UNSTATED_QUALITY = 75  # of 100: about the mean of our own minutiae
LOWEST_QUALITY = 15  # as for our own; other makers' scales have no agreed meaning

_MAGIC = b"FMR\0"
_SHORTEST_ANSI = 26
_FIELDS = [("kind_and_x", ">u2"), ("y", ">u2"), ("angle", "u1"), ("quality", "u1")]
_LAYOUTS = {5: np.dtype(_FIELDS[:-1]), 6: np.dtype(_FIELDS)}  # by bytes a minutia
_COORDINATE = 0x3FFF


class FingerView(NamedTuple):
    """`position` is 0 if unknown, 1 to 5 for the right thumb to little finger, 6 to 10 for the left."""

    position: int
    template: Template


class _Image(NamedTuple):
    width: int
    height: int
    x_px_per_cm: int
    y_px_per_cm: int


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.offset = 0

    def take(self, size: int) -> bytes:
        if self.offset + size > len(self._data):
            raise ValueError(f"the record is cut short: it ends after {len(self._data)} bytes")
        self.offset += size
        return self._data[self.offset - size : self.offset]

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(">" + layout, self.take(struct.calcsize(">" + layout)))

    def number(self, layout: str) -> int:
        return self.numbers(layout)[0]

    def finish(self, *stated_lengths: int) -> None:
        """Scanners' libraries often save their whole buffer, so zeros may follow."""
        if self.offset not in stated_lengths:
            raise ValueError(f"the record says it has {stated_lengths[0]} bytes, but it has {self.offset}")
        if any(self._data[self.offset :]):
            raise ValueError(f"other data follows the record's {self.offset} bytes; use one file for each")


def _view(reader: _Reader, position: int, image: _Image, turn: int = 256, size: int = 6) -> FingerView:
    """Reads a count, the minutiae and the extended data. `turn` is the steps of angle in a full turn."""
    if position > MAX_POSITION:
        raise ValueError(f"position {position} is not that of a single finger")
    if not all(resolution in PLAUSIBLE_PX_PER_CM for resolution in image[2:]):
        raise ValueError(f"a resolution of {image[2]} by {image[3]} pixels a centimetre is not a scanner's")
    if size not in _LAYOUTS:
        raise ValueError(f"a minutia has 5 or 6 bytes, not {size}")
    stored = np.frombuffer(reader.take(reader.number("B") * size), _LAYOUTS[size])
    reader.take(reader.number("H"))  # ridge counts, cores and makers' own data
    x, y = stored["kind_and_x"] & _COORDINATE, stored["y"] & _COORDINATE
    if (x > image.width).any() or (y > image.height).any():
        raise ValueError(f"a minutia lies outside the image of {image.width} by {image.height} pixels")
    x_scale, y_scale = PX_PER_CM / image.x_px_per_cm, PX_PER_CM / image.y_px_per_cm
    width, height = round(image.width * x_scale), round(image.height * y_scale)
    quality = stored["quality"] if size == 6 else np.zeros(len(stored))
    quality = np.where(
        (quality == 0) | (quality > 100), UNSTATED_QUALITY, np.maximum(quality, LOWEST_QUALITY)
    )
    minutiae = np.empty(len(stored), MINUTIA)
    minutiae["x"] = np.rint(x * x_scale).clip(0, max(width - 1, 0)).astype(int)
    minutiae["y"] = np.rint(y * y_scale).clip(0, max(height - 1, 0)).astype(int)
    minutiae["angle"] = np.rint(stored["angle"] * (-256 / turn)) % 256  # theirs turn anticlockwise
    minutiae["kind"], minutiae["quality"] = stored["kind_and_x"] >> 14, np.rint(quality * 2.55)
    return FingerView(position, Template(width, height, minutiae))


def _iso_2005(reader: _Reader) -> Iterator[FingerView]:
    length, *image, count = reader.numbers("I2x4HBx")
    for _ in range(count):
        yield _view(reader, reader.number("B2x"), _Image(*image))
    reader.finish(length)


def _ansi_2004(reader: _Reader) -> Iterator[FingerView]:
    length = reader.number("H") or reader.number("I")
    *image, count = reader.numbers("6x4HBx")
    for _ in range(count):
        yield _view(reader, reader.number("B2x"), _Image(*image), turn=180)
    reader.finish(length, length + 2)  # a published sample is two bytes longer than it says


def _iso_2011(reader: _Reader) -> Iterator[FingerView]:
    length, count, certified = reader.numbers("IHB")
    for _ in range(count):
        reader.take(5 * reader.number("18xB"))  # the view's length, time and scanner, then its qualities
        reader.take(3 * reader.number("B") if certified else 0)
        position, x_resolution, y_resolution, width, height, form = reader.numbers("BxHHxHHB")
        yield _view(reader, position, _Image(width, height, x_resolution, y_resolution), size=form >> 4)
    reader.finish(length)


def read_record(data: bytes) -> list[FingerView]:
    """Every view, at 500 dpi, or a ValueError that says what is wrong."""
    if len(data) > MAX_RECORD_BYTES:
        raise ValueError(f"a minutiae record has at most {MAX_RECORD_BYTES} bytes")
    if not data.startswith(_MAGIC):
        raise ValueError("not an ISO 19794-2 or ANSI 378 minutiae record: it does not start with 'FMR'")
    reader = _Reader(data)
    version = reader.take(8)[4:]
    if version == b"030\0":
        views = list(_iso_2011(reader))
    elif version in (b" 20\0", b"020\0"):
        # Only the length tells them apart: four bytes in ISO; in ANSI two, or two zeros and then four.
        is_ansi = int.from_bytes(data[8:10]) >= _SHORTEST_ANSI or 0 < int.from_bytes(data[8:12]) <= 16
        views = list(_ansi_2004(reader) if is_ansi else _iso_2005(reader))
    else:
        raise ValueError(f"version {version!r} is not ISO 19794-2:2005, ISO 19794-2:2011 or ANSI 378-2004")
    if not views:
        raise ValueError("the record holds no finger")
    return views


def write_record(views: Sequence[FingerView]) -> bytes:
    """An ISO/IEC 19794-2:2005 record. It has no place for the texture, so that is left out."""
    if not 0 < len(views) <= 255:
        raise ValueError(f"a record holds 1 to 255 impressions, not {len(views)}")
    body, written = b"", Counter[int]()
    for position, template in views:
        if not 0 <= position <= MAX_POSITION:
            raise ValueError(f"position {position} is not that of a single finger")
        if written[position] == MAX_VIEWS_OF_A_FINGER:
            raise ValueError(f"a record holds at most {MAX_VIEWS_OF_A_FINGER} impressions of one finger")
        minutiae = template.minutiae
        stored = np.empty(len(minutiae), _LAYOUTS[6])
        stored["kind_and_x"], stored["y"] = minutiae["kind"].astype(int) << 14 | minutiae["x"], minutiae["y"]
        stored["angle"] = -minutiae["angle"].astype(int) % 256
        stored["quality"] = np.rint(minutiae["quality"] / 2.55).clip(1, 100)
        body += bytes([position, written[position] << 4, round(100 * template.quality), len(minutiae)])
        body += stored.tobytes() + bytes(2)
        written[position] += 1
    width, height = max(view.template.width for view in views), max(view.template.height for view in views)
    header = struct.pack(">I2x4HBx", 24 + len(body), width, height, PX_PER_CM, PX_PER_CM, len(views))
    return _MAGIC + b" 20\0" + header + body
