"""The peer of every benchmark: NIST's mindtct and bozorth3, through nbis-py (the extra `bench`)."""

import time
from functools import cache

import cv2
import nbis
import numpy as np

from sensor.frame import DEFAULT_DPI


@cache
def _extractor():
    settings = nbis.NbisExtractorSettings(
        min_quality=0.0, get_center=False, check_fingerprint=False, compute_nfiq2=False, ppi=None
    )
    return nbis.new_nbis_extractor(settings)


def as_png(frame):
    """At 500 dpi, and compressed: the binding copies each byte in Python, which costs more than decoding."""
    scale = DEFAULT_DPI / frame.dpi
    pixels = cv2.resize(frame.pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    return cv2.imencode(".png", pixels, [cv2.IMWRITE_PNG_COMPRESSION, 6])[1].tobytes()


def extract(png):
    """The peer's template; `one.compare(other)` gives its score."""
    return _extractor().extract_minutiae(png)


def timed(call, *arguments):
    """The result, and the CPU seconds that it took."""
    start = time.process_time()
    result = call(*arguments)
    return result, time.process_time() - start


def extraction_seconds(frames):
    """P: the peer's median time to extract one template."""
    return float(np.median([timed(extract, as_png(frame))[1] for frame in frames]))
