"""The checks for a frame whose ridges are too close or too far apart for its stated resolution.

The spectrum only raises the suspicion, since noise and writing have waves of any length. The proof is that
the frame shows a finger's ridges when it is mapped at another resolution.
Every threshold is empirical.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.quality.skin import Skin
from fpd.ridges.mask import MIN_CLARITY
from fpd.ridges.orientation_field import CELL_PX
from fpd.ridges.ridge_map import RidgeMap, map_ridges
from fpd.ridges.spectrum import COARSEST_RIDGES_PX
from sensor.frame import DEFAULT_DPI, Frame

USUAL_PERIOD_PX = 9.5
# The coarsest ridges at 250 dpi are as close as the finest at 500, so up to here either may be true.
DOUBTFUL_PERIOD_PX = 6.2
POOR_DOUBTFUL_PERIOD_PX = 7.0  # the mask of a poor print may hold only its coarsest part
MAX_HALVED_CELLS = 1500  # a larger print would be too large for a finger at twice the size
CLEARER = 1.45  # times the ridges' evidence; enlarging a print of the right resolution gains less
LARGER = 1.35  # the same for the area of the ridges. Noise makes a print less clear, but no smaller
LIKELY_COARSE_PERIOD_PX = 0.9 * COARSEST_RIDGES_PX
LEAST_PRINT_CELLS = 150  # for a proof; writing has smaller patches that look like ridges
SAMPLE_PX = 640  # the side of the part that is mapped again, so that a large frame takes no longer


def _evidence(ridge_map: RidgeMap) -> float:
    """Add up by how much the cells are clearer than noise."""
    return float(np.maximum(ridge_map.response.clarity[ridge_map.all_patches] - MIN_CLARITY, 0).sum())


def _sample(ridge_map: RidgeMap, scale: float) -> NDArray[np.uint8]:
    """Cut out as much round the middle of the contrast as is SAMPLE_PX a side when scaled."""
    side = round(SAMPLE_PX / scale)
    moments = cv2.moments(ridge_map.response.contrast**2)
    middle = CELL_PX * np.array([moments["m01"], moments["m10"]]) / moments["m00"]
    furthest = np.maximum(np.array(ridge_map.image.shape) - side, 0)
    top, left = np.clip(middle - side / 2, 0, furthest).astype(int)
    return ridge_map.image[top : top + side, left : left + side]


def _mapped(sample: NDArray[np.uint8], scale: float) -> Skin:
    return Skin(map_ridges(Frame(sample, DEFAULT_DPI / scale)))


def _is_a_print(skin: Skin) -> bool:
    is_spaced_well = DOUBTFUL_PERIOD_PX < skin.ridge_map.spectrum.period_px < COARSEST_RIDGES_PX
    return is_spaced_well and skin.cells > LEAST_PRINT_CELLS and skin.has_ridges


def ridges_too_fine(skin: Skin) -> bool:
    """Tell whether what passes for a print shows far more when it is taken to be of half the resolution."""
    ridge_map = skin.ridge_map
    period_px = ridge_map.spectrum.period_px
    doubtful_px = POOR_DOUBTFUL_PERIOD_PX if ridge_map.is_poor else DOUBTFUL_PERIOD_PX
    if period_px > doubtful_px or skin.cells > MAX_HALVED_CELLS:
        return False
    sample = _sample(ridge_map, 2)
    as_stated = _mapped(sample, 1)
    enlarged = _mapped(sample, 2)
    if period_px < DOUBTFUL_PERIOD_PX and _evidence(enlarged.ridge_map) > 4 * CLEARER * _evidence(
        as_stated.ridge_map
    ):
        return True
    return enlarged.sure_cells > 4 * LARGER * as_stated.sure_cells


def ridges_too_coarse(ridge_map: RidgeMap) -> bool:
    """Tell whether the mask's waves are too far apart for ridges, and are ridges all the same."""
    return ridge_map.spectrum.period_px > COARSEST_RIDGES_PX and is_a_print_when_reduced(ridge_map)


def is_a_print_when_enlarged(ridge_map: RidgeMap) -> bool:
    return _is_a_print(_mapped(_sample(ridge_map, 2), 2))


def is_a_print_when_reduced(ridge_map: RidgeMap) -> bool:
    """Writing beside a print has long waves too, so the reduced frame must show more ridges than this one."""
    period_px = ridge_map.strongest_waves.period_px
    if period_px < LIKELY_COARSE_PERIOD_PX:
        return False
    scale = USUAL_PERIOD_PX / period_px
    reduced = _mapped(_sample(ridge_map, scale), scale)
    return _is_a_print(reduced) and reduced.ridge_map.spectrum.ridged > max(ridge_map.spectrum.ridged, 0.5)
