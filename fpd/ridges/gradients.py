"""A 500 dpi image in, the direction and strength of its ridges in each cell out."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.ridges.flow import CELL_PX, blur

GRAIN_SIGMA_PX = 1.1  # removes pores and sensor noise, and keeps a child's ridges
SHADING_BOX_PX = 11  # a little over one ridge period: its mean is the shading, not the ridges
WINDOW_SIGMA_CELLS = 0.8  # small enough to keep the core and the delta of a tented arch apart


@dataclass(frozen=True, eq=False)
class Gradients:
    """Each is (rows, columns). `vectors` are as in Flow, but unmasked; `contrast` is in grey levels."""

    vectors: NDArray[np.complex64]
    contrast: NDArray[np.float32]


def _cell_means(values: cv2.typing.MatLike) -> NDArray[np.float32]:
    size = values.shape[1] // CELL_PX, values.shape[0] // CELL_PX
    return np.asarray(cv2.resize(values, size, interpolation=cv2.INTER_AREA), np.float32)


def measure_gradients(image: NDArray[np.uint8]) -> Gradients:
    """The structure tensor of the ridge band. The image's sides are multiples of CELL_PX."""
    fine = cv2.GaussianBlur(image.astype(np.float32), (7, 7), GRAIN_SIGMA_PX)
    band = cv2.subtract(fine, cv2.blur(fine, (SHADING_BOX_PX, SHADING_BOX_PX)))
    dx = cv2.Scharr(band, cv2.CV_32F, 1, 0, scale=1 / 32)
    dy = cv2.Scharr(band, cv2.CV_32F, 0, 1, scale=1 / 32)
    xx, yy, xy = _cell_means(dx * dx), _cell_means(dy * dy), _cell_means(dx * dy)
    energy = xx + yy
    # Each cell votes with nearly equal weight, or a pen stroke would drown the faint ridges beside it.
    weight = 1 / (energy + np.float32(0.05)) ** np.float32(0.75)
    along = (((yy - xx) - 2j * xy) * weight).astype(np.complex64)
    total = cv2.GaussianBlur(energy * weight, (0, 0), WINDOW_SIGMA_CELLS, borderType=cv2.BORDER_CONSTANT)
    vectors = blur(along, WINDOW_SIGMA_CELLS) / (total + np.float32(1e-6))
    return Gradients(vectors.astype(np.complex64), np.sqrt(energy))
