"""Makes the standard record of a frame with NIST's mindtct. Needs nbis-py (the extra `bench`)."""

import struct
from functools import cache

import cv2
import nbis  # type: ignore[import-untyped, import-not-found, unused-ignore]
import numpy as np

from fpd.match.record_views import PX_PER_CM, STORED_MINUTIA
from sensor.frame import DEFAULT_DPI, Frame

_OWN_HEADER = struct.Struct(">14xHH7xB")  # nbis-py's: width, height and the number of minutiae
_STANDARD_HEADER = struct.Struct(">14xHH9xB")  # the same, up to the first view's minutiae
_BEST_OWN_QUALITY = 63


@cache
def _extractor() -> nbis.NbisExtractor:
    settings = nbis.NbisExtractorSettings(
        min_quality=0.0, get_center=False, check_fingerprint=False, compute_nfiq2=False, ppi=None
    )
    return nbis.new_nbis_extractor(settings)


def with_standard_header(written: bytes) -> bytes:
    """What nbis-py writes, as ISO/IEC 19794-2:2005. The qualities stay on its scale of 0 to 63."""
    width, height, count = _OWN_HEADER.unpack_from(written)
    view = bytes([0, 0, 0, count]) + written[_OWN_HEADER.size :] + bytes(2)
    header = struct.pack(">I2x4HBx", 24 + len(view), width, height, PX_PER_CM, PX_PER_CM, 1)
    return b"FMR\0 20\0" + header + view


def for_bozorth3(record: bytes) -> nbis.Minutiae:
    """Load an ISO/IEC 19794-2:2005 record of one view, with its minutiae in the order in which they stand."""
    width, height, count = _STANDARD_HEADER.unpack_from(record)
    minutiae = np.frombuffer(record, STORED_MINUTIA[6], count, _STANDARD_HEADER.size).copy()
    minutiae["quality"] = np.minimum(minutiae["quality"], _BEST_OWN_QUALITY)
    length = _OWN_HEADER.size + minutiae.nbytes
    header = record[:8] + struct.pack(">I2xHH7xB", length, width, height, count)
    return _extractor().load_iso_19794_2_2005(header + minutiae.tobytes())


def nbis_record(frame: Frame) -> bytes:
    """As nbis-py writes it, with a header of its own."""
    scale = DEFAULT_DPI / frame.dpi
    pixels = cv2.resize(frame.pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    png = cv2.imencode(".png", pixels, [cv2.IMWRITE_PNG_COMPRESSION, 6])[1].tobytes()
    return bytes(_extractor().extract_minutiae(png).to_iso_19794_2_2005())
