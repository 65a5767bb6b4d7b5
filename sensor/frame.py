"""One grey image of one touch, with the resolution of the scanner that took it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

DEFAULT_DPI = 500.0  # nearly every scanner's; the tags in image files are too often wrong to use
MAX_ASPECT = 3.0  # of a pixel's sides; beyond it a resolution was mistyped


@dataclass(frozen=True, eq=False)
class Frame:
    """An image of a finger. `pixels` is (height, width), with dark ridges and the fingertip towards row 0."""

    pixels: NDArray[np.uint8]
    dpi: float = DEFAULT_DPI


def with_square_pixels(pixels: NDArray[np.uint8], dpi: float, vertical_dpi: float) -> Frame:
    """Enlarge the coarser direction, so that no detail is lost."""
    if dpi == vertical_dpi:
        return Frame(pixels, dpi)
    import cv2  # here, as programs that only read files do without it

    finer = max(dpi, vertical_dpi)
    squared = cv2.resize(pixels, None, fx=finer / dpi, fy=finer / vertical_dpi, interpolation=cv2.INTER_CUBIC)
    return Frame(np.asarray(squared, np.uint8), finer)
