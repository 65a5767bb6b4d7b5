"""Makes an image of a record's bare samples."""

import math

from PIL import Image

from sensor.image_records.stored_image import RawLayout

MAX_DEPTH = 16  # bits, in every standard


def from_samples(data: bytes, layout: RawLayout) -> Image.Image:
    """Up to 8 bits are scaled to 8. Deeper samples stay as they are, like those of any deep image."""
    width, height, depth, packed = layout
    if not 1 <= depth <= MAX_DEPTH or min(width, height) < 1:
        raise ValueError(f"no grey image has {width}×{height} pixels of {depth} bits")
    bits = depth if packed else 8 * math.ceil(depth / 8)
    needed = math.ceil(width * height * bits / 8)
    if len(data) != needed:
        raise ValueError(f"{width}×{height} pixels of {depth} bits take {needed:,} bytes, not {len(data):,}")
    if bits % 8:
        no_padding = 0  # a row may start in the middle of a byte
        image = Image.frombytes("F", (width, height), data, "bit", bits, no_padding)
    else:
        image = Image.frombytes("L" if bits == 8 else "I;16B", (width, height), data)
    if depth >= 8:
        return image
    scale = 255 / (2**depth - 1)
    return image.convert("L").point([min(round(level * scale), 255) for level in range(256)])
