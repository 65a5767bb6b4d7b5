"""A frame in, a map of its ridges at 500 dpi out."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.ridges.filter_bank import Response, filter_ridges, halved
from fpd.ridges.flow import CELL_PX, MAX_CELLS, Flow
from fpd.ridges.mask import find_patches
from fpd.ridges.spectrum import WINDOW_PX, Spectrum, measure_spectrum
from sensor.frame import DEFAULT_DPI, Frame


@dataclass(frozen=True, eq=False)
class RidgeMap:
    """The largest print in a frame."""

    image: NDArray[np.uint8]  # the whole frame at 500 dpi: (rows × CELL_PX, columns × CELL_PX), dark ridges
    flow: Flow
    response: Response
    spectrum: Spectrum
    other_patches: tuple[NDArray[np.bool_], ...]  # (rows, columns) masks of smaller areas of ridges

    @cached_property
    def all_patches(self) -> NDArray[np.bool_]:
        return np.asarray(np.any([self.flow.mask, *self.other_patches], axis=0))

    @cached_property
    def strongest_waves(self) -> Spectrum:
        """The filters, and so the mask, may altogether miss ridges that are too fine or too coarse."""
        contrast = self.response.contrast
        return measure_spectrum(self.image, contrast >= np.percentile(contrast, 95) / 2)

    @property
    def quality(self) -> float:
        """From 0 to 1: the mean clarity over the print."""
        return float(self.response.clarity[self.flow.mask].sum() / max(self.flow.mask.sum(), 1))


def at_500_dpi(frame: Frame) -> NDArray[np.uint8]:
    """Scaled, cut to the middle MAX_CELLS, and cut or padded at the bottom and right to whole cells."""
    scale = DEFAULT_DPI / frame.dpi
    limit = int(MAX_CELLS * CELL_PX / scale)
    top, left = (max(0, side - limit) // 2 for side in frame.pixels.shape)
    pixels: cv2.typing.MatLike = frame.pixels[top : top + limit, left : left + limit]
    if scale != 1:
        size = [max(1, round(side * scale)) for side in pixels.shape[::-1]]
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if scale < 0.7 else cv2.INTER_CUBIC)
    padded = np.pad(pixels, [(0, max(0, WINDOW_PX - side)) for side in pixels.shape], mode="edge")
    height, width = (side - side % CELL_PX for side in padded.shape)
    return np.ascontiguousarray(padded[:height, :width], np.uint8)


def map_ridges(frame: Frame) -> RidgeMap:
    """Always gives a map; its mask is empty if the frame has no ridges."""
    image = at_500_dpi(frame)
    response = filter_ridges(halved(image))
    mask, *others = find_patches(response) or [np.zeros(response.contrast.shape, bool)]
    vectors = np.where(response.vectors == 0, np.float32(1e-3), response.vectors)  # zero means outside
    return RidgeMap(
        image,
        Flow(np.asarray(vectors * mask, np.complex64)),
        response,
        measure_spectrum(image, mask),
        tuple(others),
    )
