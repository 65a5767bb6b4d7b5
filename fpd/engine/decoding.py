"""Decodes a caller's image in this process, with the errors of the library."""

from fpd.results import BadImage
from sensor.frame import DEFAULT_DPI, Frame
from sensor.images import ImageError, captions, decode_image


def frame_of(image: bytes, dpi: float = DEFAULT_DPI, index: int | None = None) -> Frame:
    try:
        return decode_image(image, "image", dpi, index=index)
    except ImageError as error:
        raise BadImage(error.cause) from error


def positions_in(record: bytes) -> list[int]:
    try:
        return [caption.position for caption in captions(record, "image")]
    except ImageError as error:
        raise BadImage(error.cause) from error
