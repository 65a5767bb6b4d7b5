"""Splits a finger image record: ISO/IEC 19794-4:2005 or :2011, or ANSI INCITS 381-2004."""

import struct
from collections.abc import Iterator

from sensor.image_records.stored_image import PADDING, Caption, RawLayout, StoredImage, as_dpi

MAGIC = b"FIR\0"

_VERSION = slice(4, 8)
# These two headers end alike: the unit, the resolutions across and down, the depth and the compression.
_ISO_2005_HEADER = struct.Struct(">19xB4xHHBB2x")
_ANSI_2004_HEADER = struct.Struct(">23xB4xHHBB2x")  # it also names the maker
_BLOCK_2005 = struct.Struct(">4xB4xHHx")  # position, width and height
_HEADER_2011_BYTES = 16
_CERTIFIED_AT = 14
_QUALITIES_AT = 18  # in a block of 2011, after its length, time and scanner
_QUALITY_BYTES = 5
_CERTIFICATE_BYTES = 3
# Position, unit, resolutions across and down, depth, compression, width, height and the image's length.
_BLOCK_2011 = struct.Struct(">BxB4xHHBBxHHI")
_UNPACKED = 0  # the codes of compression. The others are for image files, which are told apart by content
_PACKED = 1


def split(data: bytes) -> Iterator[StoredImage]:
    """Raises ValueError, with what is wrong."""
    version = data[_VERSION]
    try:
        if version == b"010\0":
            yield from _split_2005(_whole(data, int.from_bytes(data[8:14])))
        elif version == b"020\0":
            yield from _split_2011(_whole(data, int.from_bytes(data[8:12])))
        else:
            raise ValueError(
                f"version {version!r} is none of ISO 19794-4:2005, ISO 19794-4:2011 and ANSI 381-2004"
            )
    except (struct.error, IndexError):
        raise ValueError("the record is damaged: a header in it is cut short") from None


def _whole(data: bytes, length: int) -> bytes:
    """Cut off the padding that may follow."""
    if len(data) < max(length, _HEADER_2011_BYTES):
        raise ValueError(f"the record is cut short or its length is wrong: it ends after {len(data):,} bytes")
    if data[length:].strip(PADDING):
        raise ValueError(f"other data follows the record's {length:,} bytes; use one file for each")
    return data[:length]


def _blocks(data: bytes, start: int) -> Iterator[bytes]:
    """Each block starts with its length. The header's count is no guide: to some it counts fingers."""
    while start < len(data):
        length = int.from_bytes(data[start : start + 4])
        if not _BLOCK_2005.size <= length <= len(data) - start:
            raise ValueError("the record is damaged: the lengths of its images do not add up to its own")
        yield data[start : start + length]
        start += length


def _layout(compression: int, width: int, height: int, depth: int) -> RawLayout | None:
    is_raw = compression in (_UNPACKED, _PACKED)
    return RawLayout(width, height, depth, packed=compression == _PACKED) if is_raw else None


def _split_2005(data: bytes) -> Iterator[StoredImage]:
    """ANSI's record has the same version. Where ISO's first block starts, it has what is too long for one."""
    first_length = int.from_bytes(data[_ISO_2005_HEADER.size : _ISO_2005_HEADER.size + 4])
    header = _ISO_2005_HEADER if first_length < len(data) else _ANSI_2004_HEADER
    unit, across, down, depth, compression = header.unpack_from(data)
    for block in _blocks(data, header.size):
        position, width, height = _BLOCK_2005.unpack_from(block)
        caption = Caption(position, as_dpi(across, unit), as_dpi(down, unit))
        yield StoredImage(caption, block[_BLOCK_2005.size :], _layout(compression, width, height, depth))


def _split_2011(data: bytes) -> Iterator[StoredImage]:
    for block in _blocks(data, _HEADER_2011_BYTES):
        at = _QUALITIES_AT + 1 + _QUALITY_BYTES * block[_QUALITIES_AT]
        if data[_CERTIFIED_AT]:
            at += 1 + _CERTIFICATE_BYTES * block[at]
        position, unit, across, down, depth, compression, *size, length = _BLOCK_2011.unpack_from(block, at)
        image = block[at + _BLOCK_2011.size :][:length]  # extended data may follow
        if len(image) < length:
            raise ValueError("the record is damaged: an image is longer than the block that holds it")
        width, height = size
        caption = Caption(position, as_dpi(across, unit), as_dpi(down, unit))
        yield StoredImage(caption, image, _layout(compression, width, height, depth))
