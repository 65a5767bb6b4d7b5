"""Measures how closely the ridges bend round each cell as they do round a core."""

from collections.abc import Callable
from functools import lru_cache, partial

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.ridges.orientation_field import as_complex, as_pairs

Weights = Callable[[NDArray[np.float64]], NDArray[np.float64]]


class CoreFilter:
    """The field round an ideal core, out to `reach` cells. `weights` gives each distance its say."""

    def __init__(self, reach: int, weights: Weights) -> None:
        self.reach = reach
        steps = np.arange(-reach, reach + 1)
        offsets = np.add.outer(1j * steps, steps)
        weight = weights(np.abs(offsets))
        weight[offsets == 0] = 0  # the core itself has no direction
        conjugate = np.asarray(weight / weight.sum() * np.exp(-1j * np.angle(offsets)), np.complex64)
        # A scanner's prints come in a few sizes.
        self._kernel = lru_cache(maxsize=12)(partial(_fourier_transform, conjugate[::-1, ::-1]))

    def correlate(self, vectors: NDArray[np.complex64]) -> NDArray[np.complex64]:
        """Give each cell a vector: how closely the ridges bend round it, and which way that bend points.

        An upright core gives 1j. The field counts as empty beyond its edge.
        """
        rows, columns = vectors.shape
        reach = self.reach
        shape = (cv2.getOptimalDFTSize(rows + 2 * reach), cv2.getOptimalDFTSize(columns + 2 * reach))
        field = _fourier_transform(vectors, shape)
        kernel = self._kernel(shape)
        padded = as_complex(cv2.idft(cv2.mulSpectrums(field, kernel, 0), flags=cv2.DFT_SCALE))
        return padded[reach : reach + rows, reach : reach + columns]


def _fourier_transform(field: NDArray[np.complex64], shape: tuple[int, int]) -> cv2.typing.MatLike:
    rows, columns = field.shape
    padded = np.zeros(shape, np.complex64)
    padded[:rows, :columns] = field
    return cv2.dft(as_pairs(padded))
