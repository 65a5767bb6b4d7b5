"""Tells an image record from other files, and splits it into its images."""

from itertools import islice

from sensor.image_records import iso, nist
from sensor.image_records.stored_image import StoredImage

MAX_IMAGES = 255  # as many as ISO's first edition can count
START_BYTES = 32  # enough to tell


def is_image_record(data: bytes) -> bool:
    return data.startswith(iso.MAGIC) or nist.START.match(data) is not None


def split(data: bytes) -> list[StoredImage]:
    """Give one image or more, or raise a ValueError that says what is wrong."""
    is_iso = data.startswith(iso.MAGIC)
    images = list(islice(iso.split(data) if is_iso else nist.split(data), MAX_IMAGES + 1))
    if len(images) > MAX_IMAGES:
        raise ValueError(f"the record is over the limit of {MAX_IMAGES} images")
    if not images:
        raise ValueError("the record holds no finger image" + ("" if is_iso else " of Type-4 or Type-14"))
    return images
