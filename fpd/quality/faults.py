"""The checks that reject a frame, and the reason that each gives to the person at the scanner.

A threshold that is marked empirical has no derivation: it is a value that works on the training prints.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.quality.resolution import (
    DOUBTFUL_PERIOD_PX,
    LIKELY_COARSE_PERIOD_PX,
    is_a_print_when_enlarged,
    is_a_print_when_reduced,
    ridges_too_coarse,
    ridges_too_fine,
)
from fpd.quality.scrambling import is_scrambled
from fpd.quality.several_fingers import FINGER_CELLS, several_fingers
from fpd.quality.skin import MAX_RESTORED_CELLS, PLAINLY_RIDGED, STREAKED, Skin, straightness
from fpd.ridges.orientation_field import CELL_PX
from fpd.ridges.planes import median, percentile
from fpd.ridges.ridge_map import RidgeMap
from fpd.ridges.spectrum import WINDOW_PX, Spectrum, measure_spectrum
from fpd.verdict import Reason

BLANK_CONTRAST = 1.5  # grey levels; a little above a clean platen's noise
MIN_CONTRAST = 4.0  # grey levels; residue on a platen is fainter
# A dry finger may be fainter too, but touches firmly in places. Both are empirical.
FIRM_PERCENTILE = 90
MIN_FIRM_CONTRAST = 6.0

MIN_CELLS = 220  # 36 mm², a third of the smallest common scanner
MAX_SCRAP_CELLS = 300  # a smaller print has contrast in up to so many, as its rim has some too
SCRAP_RIDGED = 0.6  # the least share of its windows that hold ridges; empirical
MAX_FINGER_CELLS = 10_000  # 17 cm², more than a rolled thumb with the writing round it
MAX_STRAIGHTNESS = 0.96  # straighter ridges are the tip or the side of a finger, and show no pattern

OFF_CENTRE = 0.25  # of the frame's side, from its middle: the patch's centre lies in an outer quarter
BLOT_PERCENTILE = 70  # so much of the frame's middle must be dark for a wet finger; empirical
BLOT_SHADE = 0.45  # dark, as a share of the platen's grey level; empirical
SPECK_PERCENTILES = 2, 50, 90  # of the grey levels: specks, the usual pixel, and the platen
BARE_SHADE = 0.1  # a pixel that is darker than the platen by less than this share of a speck is bare
BUSY_PERCENTILE = 90  # a frame is empty unless a tenth of it has contrast; empirical


def find_fault(ridge_map: RidgeMap) -> Reason | None:
    """Say why a frame is of no use, or None if it holds one usable print."""
    return fault_of(Skin(ridge_map))


def fault_of(skin: Skin) -> Reason | None:
    """Run the checks in order. Each relies on those before it having passed."""
    ridge_map = skin.ridge_map
    if ridge_map.response.contrast.max() < BLANK_CONTRAST:
        return Reason.NO_FINGER
    if not skin.is_too_regular and is_scrambled(ridge_map.frame.pixels):
        return Reason.SCRAMBLED
    if not skin.has_ridges:
        return _why_no_ridges(skin)
    if ridges_too_fine(skin) or ridges_too_coarse(ridge_map):
        return Reason.WRONG_RESOLUTION
    if _is_too_faint(ridge_map):
        return Reason.TOO_FAINT
    if np.count_nonzero(ridge_map.all_patches) > MAX_FINGER_CELLS or several_fingers(ridge_map):
        return _why_too_large(ridge_map)
    if skin.cells < MIN_CELLS or skin.straightness > MAX_STRAIGHTNESS:
        return _why_too_small(ridge_map.flow.mask)
    return None


def _is_too_faint(ridge_map: RidgeMap) -> bool:
    contrast = ridge_map.response.contrast[ridge_map.flow.mask]
    return median(contrast) < MIN_CONTRAST and percentile(contrast, FIRM_PERCENTILE) < MIN_FIRM_CONTRAST


def _why_too_large(ridge_map: RidgeMap) -> Reason:
    """Tell several fingers from one that was scanned more finely than is stated."""
    is_coarse = ridge_map.spectrum.period_px > LIKELY_COARSE_PERIOD_PX
    return (
        Reason.WRONG_RESOLUTION
        if is_coarse and is_a_print_when_reduced(ridge_map)
        else Reason.SEVERAL_FINGERS
    )


def _why_too_small(mask: NDArray[np.bool_]) -> Reason:
    """Advise a finger that hangs over an edge of the scanner to move away from that edge."""
    down, right = np.argwhere(mask).mean(axis=0) / mask.shape - 0.5
    if max(abs(right), abs(down)) < OFF_CENTRE:
        return Reason.TOO_SMALL
    if abs(right) > abs(down):
        return Reason.MOVE_LEFT if right > 0 else Reason.MOVE_RIGHT
    return Reason.MOVE_UP if down > 0 else Reason.MOVE_DOWN


def _has_a_dark_blot(image: NDArray[np.uint8]) -> bool:
    """Look for wet skin, which fills the valleys and leaves a dark blot in the middle of a light platen."""
    height, width = image.shape
    middle = image[height // 3 : -height // 3, width // 3 : -width // 3]
    platen_shade = median(image[:, [0, -1]])
    return bool(percentile(middle, BLOT_PERCENTILE) < BLOT_SHADE * platen_shade)


def _is_dry_skin(skin: Skin) -> bool:
    """Look for dark specks that follow a finger's flow, on what is mostly bare platen."""
    if skin.cells > MAX_RESTORED_CELLS or skin.sure_cells < MIN_CELLS:
        return False
    if straightness(skin.restored.vectors) > STREAKED:
        return False
    middles = skin.ridge_map.image[CELL_PX // 2 :: CELL_PX, CELL_PX // 2 :: CELL_PX][skin.restored.mask]
    darkest, usual, platen = np.percentile(middles, SPECK_PERCENTILES)
    return bool(platen - usual < BARE_SHADE * (platen - darkest))


def _is_a_finger(ridge_map: RidgeMap, patch: NDArray[np.bool_]) -> bool:
    is_curved = straightness(ridge_map.response.vectors[patch]) < MAX_STRAIGHTNESS
    return is_curved and measure_spectrum(ridge_map.image, patch).ridged >= PLAINLY_RIDGED


def _is_a_scrap(ridge_map: RidgeMap) -> bool:
    """Tell whether the frame shows only a few ridges: too few for the mask, but plain in the spectrum."""
    contrast = ridge_map.response.contrast
    firm = _firmest(contrast)
    if contrast.max() < 2 * MIN_CONTRAST or np.count_nonzero(firm) > MAX_SCRAP_CELLS:
        return False
    spectra = measure_spectrum(ridge_map.image, firm), _spectrum_inside(ridge_map.image, firm)
    return any(
        one.ridged >= SCRAP_RIDGED and DOUBTFUL_PERIOD_PX < one.period_px < LIKELY_COARSE_PERIOD_PX
        for one in spectra
    )


def _spectrum_inside(image: NDArray[np.uint8], cells: NDArray[np.bool_]) -> Spectrum:
    """Measure a band through the middle, since a thin strip's own edges outweigh its ridges."""
    left, top, width, height = cv2.boundingRect(cells.view(np.uint8))
    box = image[CELL_PX * top : CELL_PX * (top + height), CELL_PX * left : CELL_PX * (left + width)]
    lengthwise = box if width > height else box.T
    middle = len(lengthwise) // 2
    band = lengthwise[middle - CELL_PX // 2 : middle + CELL_PX // 2]
    widened = np.pad(band, (WINDOW_PX - CELL_PX) // 2, mode="edge")
    return measure_spectrum(widened, np.ones(np.array(widened.shape) // CELL_PX, bool))


def _firmest(contrast: NDArray[np.float32]) -> NDArray[np.bool_]:
    return np.asarray(contrast > contrast.max() / 3)


def _why_no_ridges(skin: Skin) -> Reason:
    """Say what a frame holds instead, whose largest patch has no ridges."""
    ridge_map = skin.ridge_map
    contrast = ridge_map.response.contrast
    if _is_a_scrap(ridge_map):
        return _why_too_small(_firmest(contrast))
    is_drawn = skin.cells > MIN_CELLS and skin.is_too_regular
    may_be_a_print = not is_drawn and np.count_nonzero(contrast > MIN_CONTRAST) > MIN_CELLS / 2
    if may_be_a_print and (is_a_print_when_reduced(ridge_map) or is_a_print_when_enlarged(ridge_map)):
        return Reason.WRONG_RESOLUTION
    others = [patch for patch in ridge_map.other_patches if np.count_nonzero(patch) > FINGER_CELLS]
    if sum(_is_a_finger(ridge_map, patch) for patch in others) > 1:
        return Reason.SEVERAL_FINGERS  # the largest patch is a smudged one, or a card's writing
    if _has_a_dark_blot(ridge_map.image):
        return Reason.TOO_WET
    if _is_dry_skin(skin):
        return Reason.TOO_FAINT
    is_empty = percentile(contrast, BUSY_PERCENTILE) < MIN_CONTRAST
    return Reason.NO_FINGER if is_empty else Reason.NOT_A_FINGERPRINT
