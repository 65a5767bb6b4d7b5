"""Takes the finger images, Type-4 and Type-14, from an ANSI/NIST-ITL file in the traditional encoding."""

import re
from collections.abc import Iterator
from typing import Any

from sensor.image_records.stored_image import PADDING, PER_CM, Caption, RawLayout, StoredImage, as_dpi

START = re.compile(rb"1\.0{0,8}1:\d{1,9}\x1d")  # the first field, which holds its record's length

_TYPE_4 = ">xB5x?HHB"  # the likeliest position, whether the resolution is native, width, height, compression
_TYPE_4_DPI = 500.0  # unless it is native
_TYPE_4_DEPTH = 8
_MM_PER_CM = 10
_POSITIONS = range(256)  # as in the binary records


def split(data: bytes) -> Iterator[StoredImage]:
    """Raises ValueError, with what is wrong. A damaged file can take long, so call it only in the decoder."""
    try:
        message = _parse(data)
        for record in message:
            if record.type == 4:
                yield _type_4(record, message[0])
            elif record.type == 14 and record["DATA"] is not None:  # a missing finger has no image
                yield _type_14(record)
    except Exception as error:  # nistitl has its own errors for some faults, and Python's for the rest
        raise ValueError(f"the ANSI/NIST-ITL file is damaged or cut short ({error!s:.200})") from error


def _parse(data: bytes) -> Any:
    """Padding may follow the last record that the header lists."""
    import nistitl

    message = nistitl.Message()
    try:
        message.parse(data)
    except nistitl.NistException:
        if not len(message) or len(message) != len(message[0]["CNT"]):
            raise
        end = sum(getattr(record, "LEN", None) or len(record.NIST) for record in message)
        if end >= len(data) or data[end:].strip(PADDING):
            raise
    return message


def _first(record: Any, name: str) -> str:
    """Give a field's first item, or "" if it has none."""
    value = "" if record[name] is None else record[name].value
    while isinstance(value, list):
        value = value[0]
    return str(value).strip()


def _type_4(record: Any, header: Any) -> StoredImage:
    position, is_native, width, height, compression, data = record.unpack(_TYPE_4)
    dpi = _TYPE_4_DPI
    if is_native:
        px_per_mm = float(_first(header, "NTR") or 0) or float(_first(header, "NSR") or 0)
        dpi = as_dpi(px_per_mm * _MM_PER_CM, PER_CM)
    raw = None if compression else RawLayout(width, height, _TYPE_4_DEPTH)
    return StoredImage(Caption(position, dpi, dpi), data, raw)


def _type_14(record: Any) -> StoredImage:
    def number(name: str) -> int:
        return int(_first(record, name) or 0)

    unit = number("SLC")
    position = number("FGP")
    if position not in _POSITIONS:
        raise ValueError(f"no position has the code {position}")
    caption = Caption(position, as_dpi(number("THPS"), unit), as_dpi(number("TVPS"), unit))
    is_raw = _first(record, "CGA").upper() in ("NONE", "0")
    raw = RawLayout(number("HLL"), number("VLL"), number("BPX")) if is_raw else None
    return StoredImage(caption, record["DATA"].value, raw)
