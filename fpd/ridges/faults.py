"""A ridge map in, the reason why it is of no use out, if there is one."""

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.ridges.ridge_map import RidgeMap
from fpd.ridges.spectrum import RIDGE_PERIODS_PX, measure_spectrum
from fpd.verdict import Reason

MIN_CELLS = 220  # 36 mm², a third of the smallest common scanner
MIN_CLEAR_CELLS = 100
CLEAR_CELL = 0.55  # clarity
MIN_CONTRAST = 4.0  # grey levels; residue on a platen is fainter, a dry finger is not
BLANK_CONTRAST = 1.5  # grey levels
GOOD_QUALITY = 0.5  # nine prints in ten are better
MAX_PURITY = 0.95  # no skin is this regular
MAX_STRAIGHTNESS = 0.96  # ridges bend by more than this allows, stripes and lines of text do not
FINGER_CELLS = 500  # the least that counts as another finger
FINGER_PITCH_CELLS = 24  # 10 mm: two fingers' centres are no closer
MAX_FINGER_CELLS = 8500  # 14 cm², more than a rolled thumb
_WAIST = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (15, 15))


def _too_fine(ridge_map: RidgeMap) -> bool:
    """Ridges too close for the stated resolution. The filters, and so the mask, may miss them altogether."""
    spectra, finest = [ridge_map.spectrum], RIDGE_PERIODS_PX[0]
    if ridge_map.quality < GOOD_QUALITY:
        strong = ridge_map.response.contrast >= np.percentile(ridge_map.response.contrast, 95) / 2
        spectra, finest = [*spectra, measure_spectrum(ridge_map.image, strong)], 1.1 * finest
    return any(spectrum.purity > 0.4 and spectrum.period_px < finest for spectrum in spectra)


def _is_a_picture(ridge_map: RidgeMap) -> bool:
    """Photographs and writing have lone edges that run every way; ridges are even and turn slowly."""
    mask, unit, contrast = ridge_map.flow.mask, ridge_map.flow.smoothed, ridge_map.response.contrast + 0.5
    inner = mask[1:, 1:] & mask[:-1, 1:] & mask[1:, :-1]
    if not inner.any():
        return True
    unevenness = np.abs(np.log(contrast / cv2.blur(contrast, (7, 7))))[mask].mean()
    turning = (np.abs(unit[1:, 1:] - unit[:-1, 1:]) + np.abs(unit[1:, 1:] - unit[1:, :-1]))[inner].mean()
    return bool(unevenness + turning > 0.52 + 0.45 * ridge_map.spectrum.ridged)


def _several_fingers(ridge_map: RidgeMap) -> bool:
    """Broad lobes of ridges side by side. One below the other is a finger and its next joint."""
    mask = np.any([ridge_map.flow.mask, *ridge_map.other_patches], axis=0)
    touched = mask & (ridge_map.response.contrast > np.median(ridge_map.response.contrast[mask]) / 5)
    lobes = cv2.morphologyEx(cv2.medianBlur(touched.view(np.uint8), 3), cv2.MORPH_OPEN, _WAIST)
    _, _, stats, centres = cv2.connectedComponentsWithStats(lobes)
    across = centres[1:, 0][stats[1:, cv2.CC_STAT_AREA] > FINGER_CELLS]
    if mask.sum() > MAX_FINGER_CELLS or (len(across) > 1 and np.ptp(across) > FINGER_PITCH_CELLS):
        return True
    # Fingers pressed together leave no waist, but each has a core among clear ridges.
    clear = cv2.blur(ridge_map.response.clarity * mask, (13, 13), borderType=cv2.BORDER_CONSTANT) > CLEAR_CELL
    cores = [p.x for p in ridge_map.flow.singular_points if p.kind == "core" and clear[int(p.y), int(p.x)]]
    return len(cores) > 1 and max(cores) - min(cores) > FINGER_PITCH_CELLS + 4


def _why_too_small(mask: NDArray[np.bool_], centre: tuple[float, float]) -> Reason:
    """A finger that hangs over an edge of the scanner should move away from that edge."""
    x, y = centre[0] / mask.shape[1] - 0.5, centre[1] / mask.shape[0] - 0.5
    if max(abs(x), abs(y)) < 0.25:
        return Reason.TOO_SMALL
    if abs(x) > abs(y):
        return Reason.MOVE_LEFT if x > 0 else Reason.MOVE_RIGHT
    return Reason.MOVE_UP if y > 0 else Reason.MOVE_DOWN


def _why_no_ridges(ridge_map: RidgeMap) -> Reason:
    """Wet skin fills the valleys, and leaves a dark blot in the middle of a light platen."""
    image = ridge_map.image
    height, width = image.shape
    middle = image[height // 3 : -height // 3, width // 3 : -width // 3]
    if np.percentile(middle, 70) < 0.45 * np.median(image[:, [0, -1]]):
        return Reason.TOO_WET
    return (
        Reason.NO_FINGER
        if np.percentile(ridge_map.response.contrast, 90) < MIN_CONTRAST
        else Reason.NOT_A_FINGERPRINT
    )


def find_fault(ridge_map: RidgeMap) -> Reason | None:
    flow, spectrum = ridge_map.flow, ridge_map.spectrum
    if ridge_map.response.contrast.max() < BLANK_CONTRAST:
        return Reason.NO_FINGER
    if _too_fine(ridge_map):
        return Reason.WRONG_RESOLUTION
    if _is_a_picture(ridge_map):
        return _why_no_ridges(ridge_map)
    if spectrum.period_px > RIDGE_PERIODS_PX[1] and spectrum.purity > 0.5:
        return Reason.WRONG_RESOLUTION
    if not spectrum.ridged:
        return _why_no_ridges(ridge_map)
    if np.median(ridge_map.response.contrast[flow.mask]) < MIN_CONTRAST:
        return Reason.TOO_FAINT
    if _several_fingers(ridge_map):
        return Reason.SEVERAL_FINGERS
    cells, clear_cells = flow.mask.sum(), (ridge_map.response.clarity[flow.mask] > CLEAR_CELL).sum()
    straight = abs(flow.smoothed[flow.mask].mean()) > MAX_STRAIGHTNESS
    if spectrum.purity > MAX_PURITY or (straight and cells > 3 * MIN_CELLS):
        return Reason.NOT_A_FINGERPRINT
    if ridge_map.quality < GOOD_QUALITY and clear_cells < MIN_CLEAR_CELLS:
        return _why_no_ridges(ridge_map)
    if straight or cells < MIN_CELLS:
        return _why_too_small(flow.mask, flow.centre)
    return None
