"""One image of a standard record, as the record holds it."""

from typing import NamedTuple

PADDING = b"\0\r\n\x1a"  # after a record: the rest of a scanner's buffer, or what a transfer has added
CM_PER_INCH = 2.54
PER_INCH = 1  # both standards' codes for the unit of a resolution
PER_CM = 2
ROUND_DPI = 250  # scanners are built for its multiples
ROUNDING_SHARE = 0.005  # 500 dpi is written as 196 or 197 pixels a centimetre


class Caption(NamedTuple):
    """What a record says of an image. A resolution of 0 is one that it does not state."""

    position: int
    dpi: float
    vertical_dpi: float


class RawLayout(NamedTuple):
    """The shape of an image that is stored as bare samples, row by row, with 0 for black."""

    width: int
    height: int
    depth: int  # in bits
    packed: bool = False  # otherwise a sample takes one byte, or two with the high one first


class StoredImage(NamedTuple):
    caption: Caption
    data: bytes
    raw: RawLayout | None  # None if `data` is an image file


def as_dpi(resolution: float, unit: int) -> float:
    """Give 0 for any other unit, with which a record states only the shape of its pixels."""
    dpi = resolution * {PER_INCH: 1, PER_CM: CM_PER_INCH}.get(unit, 0)
    rounded = round(dpi / ROUND_DPI) * ROUND_DPI
    return float(rounded if abs(dpi - rounded) <= ROUNDING_SHARE * dpi else dpi)
