"""Makes the map of a frame's ridges at 500 dpi, which every later stage reads."""

from dataclasses import dataclass
from functools import cached_property, reduce

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.ridges.filter_bank import Response, filter_ridges, halved
from fpd.ridges.mask import find_patches
from fpd.ridges.orientation_field import CELL_PX, MAX_CELLS, OrientationField
from fpd.ridges.planes import percentile
from fpd.ridges.spectrum import WINDOW_PX, Spectrum, measure_spectrum
from fpd.ridges.window import Box, Window, find_window
from sensor.frame import DEFAULT_DPI, Frame

GOOD_QUALITY = 0.5  # nine prints in ten are better
PEAK_PERCENTILE = 95  # of the contrast; cells with half of that hold the strongest waves
AVERAGING_SCALE = 0.7  # an image that shrinks further is averaged, as interpolation would alias its ridges
LEAST_VECTOR = np.float32(1e-3)  # for a cell without direction, since zero means outside the print


@dataclass(frozen=True, eq=False)
class RidgeMap:
    """The largest print in a frame. Of a frame over MAX_CELLS a side, only a window round it is mapped."""

    frame: Frame  # as it came
    image: NDArray[np.uint8]  # the frame or window at 500 dpi, in whole cells, with dark ridges
    flow: OrientationField
    response: Response
    spectrum: Spectrum
    other_patches: tuple[NDArray[np.bool_], ...]  # (rows, columns) masks of smaller areas of ridges
    origin_px: tuple[int, int]  # x, y of the window in the frame, at 500 dpi
    finger_outside: bool  # another finger lies beyond the window

    @cached_property
    def all_patches(self) -> NDArray[np.bool_]:
        return reduce(np.logical_or, self.other_patches, self.flow.mask)

    @cached_property
    def strongest(self) -> NDArray[np.bool_]:
        """The cells with the highest contrast. The mask may miss too fine or too coarse ridges."""
        contrast = self.response.contrast
        return np.asarray(contrast >= percentile(contrast, PEAK_PERCENTILE) / 2)

    @cached_property
    def strongest_waves(self) -> Spectrum:
        return measure_spectrum(self.image, self.strongest)

    @cached_property
    def quality(self) -> float:
        """The mean clarity over the print, from 0 to 1."""
        mask = self.flow.mask
        return float(self.response.clarity[mask].sum() / max(np.count_nonzero(mask), 1))

    @property
    def is_poor(self) -> bool:
        return self.quality < GOOD_QUALITY


def _scaled(frame: Frame) -> NDArray[np.uint8]:
    """Scale a frame to 500 dpi, and cut or pad it at the bottom and right to whole cells."""
    scale = DEFAULT_DPI / frame.dpi
    pixels: cv2.typing.MatLike = frame.pixels
    too_narrow_for_a_print = min(pixels.shape) * scale < WINDOW_PX / 2
    if too_narrow_for_a_print:  # padding all of its length would multiply it
        limit = int(MAX_CELLS * CELL_PX / scale)
        pixels = pixels[:limit, :limit]
    if scale != 1:
        size = [max(1, round(side * scale)) for side in pixels.shape[::-1]]
        interpolation = cv2.INTER_AREA if scale < AVERAGING_SCALE else cv2.INTER_CUBIC
        pixels = cv2.resize(pixels, size, interpolation=interpolation)
    if min(pixels.shape) < WINDOW_PX:
        padding = [(0, max(0, WINDOW_PX - side)) for side in pixels.shape]
        pixels = np.pad(pixels, padding, mode="edge")
    height, width = (side - side % CELL_PX for side in pixels.shape)
    return np.asarray(pixels[:height, :width], np.uint8)


def _windowed(frame: Frame) -> tuple[NDArray[np.uint8], Window]:
    """Take all of a frame that fits MAX_CELLS, or else the part round its print."""
    image = _scaled(frame)
    rows, columns = (side // CELL_PX for side in image.shape)
    fits = max(rows, columns) <= MAX_CELLS
    window = Window(Box(0, 0, rows, columns), finger_outside=False) if fits else find_window(image)
    return image[window.box.pixels].copy(), window


def at_500_dpi(frame: Frame) -> NDArray[np.uint8]:
    """Give the image of a frame's ridge map, without the rest of the map."""
    image, _ = _windowed(frame)
    return image


def map_ridges(frame: Frame) -> RidgeMap:
    """Map a frame's ridges. If it has none, the map's mask is empty."""
    image, window = _windowed(frame)
    response = filter_ridges(halved(image))
    patches = find_patches(response)
    mask = patches[0] if patches else np.zeros(response.contrast.shape, bool)
    vectors = np.where(response.vectors == 0, LEAST_VECTOR, response.vectors)
    return RidgeMap(
        frame=frame,
        image=image,
        flow=OrientationField(np.asarray(vectors * mask, np.complex64)),
        response=response,
        spectrum=measure_spectrum(image, mask),
        other_patches=tuple(patches[1:]),
        origin_px=(window.box.left * CELL_PX, window.box.top * CELL_PX),
        finger_outside=window.finger_outside,
    )
