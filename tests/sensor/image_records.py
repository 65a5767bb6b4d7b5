"""Writes image records field by field, in the order of the standards' tables."""

from io import BytesIO
from typing import NamedTuple

import numpy as np
from PIL import Image

from tests.sensor.test_wsq_tiles import as_wsq

GS, RS, US, FS = b"\x1d", b"\x1e", b"\x1f", b"\x1c"
# Each standard's code for a form: ISO's of 2005, ISO's of 2011, Type-4's and Type-14's.
CODES = {
    "raw": (0, 0, 0, "NONE"),
    "packed": (1, 1, None, None),
    "WSQ": (2, 2, 1, "WSQ20"),
    "JPEG": (3, 3, 2, "JPEGB"),
    "JPEG2000": (4, 5, 5, "JP2L"),
    "PNG": (5, 6, 6, "PNG"),
}


class View(NamedTuple):
    pixels: np.ndarray
    position: int = 2
    form: str = "raw"
    dpi: tuple[int, int] = (500, 500)
    unit: int = 1
    depth: int = 8

    @property
    def data(self):
        if self.form == "raw":
            return self.pixels.astype("u1" if self.depth <= 8 else ">u2").tobytes()
        if self.form == "packed":
            bits = self.pixels.astype(int)[..., None] >> np.arange(self.depth)[::-1] & 1
            return np.packbits(bits.ravel()).tobytes()
        if self.form == "WSQ":
            return as_wsq(self.pixels)
        Image.fromarray(self.pixels).save(file := BytesIO(), self.form)
        return file.getvalue()

    @property
    def size(self):
        return self.pixels.shape[::-1]


def fields(sizes, *values):
    return b"".join(value.to_bytes(int(size)) for size, value in zip(sizes, values, strict=True))


def iso_2005(*views, maker=b""):
    body = b""
    for view in views:
        data = view.data
        body += fields("411111221", 14 + len(data), view.position, 1, 1, 80, 0, *view.size, 0) + data
    first = views[0]
    fingers = len({view.position for view in views})
    scan = fields("221122", 0x0102, 31, fingers, first.unit, 1000, 1000)
    image = fields("22112", *first.dpi, first.depth, CODES[first.form][0], 0)
    return b"FIR\x00010\0" + fields("6", 32 + len(maker) + len(body)) + maker + scan + image + body


def ansi_2004(*views):
    return iso_2005(*views, maker=fields("22", 0x0033, 0x0502))


def iso_2011(*views, qualities=0, certificates=None, extended=b""):
    body = b""
    for view in views:
        data = view.data
        block = fields("2111112122", 2020, 1, 2, 3, 4, 5, 600, 0, 0x0101, 0x0202)
        block += fields("1", qualities) + fields("122", 80, 0x000F, 0x377D) * qualities
        if certificates is not None:
            block += fields("1", certificates) + fields("21", 0x78AB, 1) * certificates
        block += fields("1112222", view.position, 0, view.unit, 1000, 1000, *view.dpi)
        block += fields("111224", view.depth, CODES[view.form][1], 0, *view.size, len(data)) + data + extended
        body += fields("4", 4 + len(block)) + block
    counts = len(views), certificates is not None, len({view.position for view in views})
    return b"FIR\x00020\0" + fields("4211", 16 + len(body), *counts) + body


def tagged(kind, values):
    texts = {tag: value if isinstance(value, bytes) else str(value).encode() for tag, value in values.items()}
    rest = b"".join(GS + b"%d.%03d:" % (kind, tag) + text for tag, text in texts.items()) + FS
    start = b"%d.001:" % kind
    return start + b"%08d" % (len(start) + 8 + len(rest)) + rest


def nist_file(records, native="19.69", transmitted="19.69"):
    """`records` are (type, bytes). A record of text comes first, as on every card."""
    records = [(2, tagged(2, {2: "00", 18: "DOE,J"})), *records]
    listed = [(1, len(records)), *((kind, place) for place, (kind, _) in enumerate(records))]
    contents = RS.join(b"%d%s%02d" % (kind, US, value) for kind, value in listed)
    header = {2: "0400", 3: contents, 4: "TEST", 5: "20200102", 9: "1", 11: native, 12: transmitted}
    return tagged(1, header) + b"".join(record for _, record in records)


def type_4_record(view, place=1):
    data = view.data
    positions = bytes([view.position, *[255] * 5])
    image = fields("1221", view.dpi[0] != 500, *view.size, CODES[view.form][2])
    return 4, fields("411", 18 + len(data), place, 1) + positions + image + data


def type_14_record(view, place=1):
    values = [
        place,
        0,
        "SOURCE",
        "20200102",
        *view.size,
        view.unit,
        *view.dpi,
        CODES[view.form][3],
        view.depth,
    ]
    return 14, tagged(14, dict(enumerate(values, 2)) | {13: view.position, 999: view.data})


def type_4(*views):
    px_per_mm = f"{views[0].dpi[0] / 25.4:05.2f}"
    return nist_file([type_4_record(view, place) for place, view in enumerate(views, 1)], "78.74", px_per_mm)


def type_14(*views):
    return nist_file([type_14_record(view, place) for place, view in enumerate(views, 1)])


WRITERS = (iso_2005, ansi_2004, iso_2011, type_4, type_14)
