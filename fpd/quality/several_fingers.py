"""The check for several fingers in one frame: by the mask's lobes, by their domes, or by the seam between."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.inference import Network
from fpd.quality.domes import has_two_domes
from fpd.ridges._planes import majority
from fpd.ridges.filter_bank import CONTRAST_FLOOR
from fpd.ridges.orientation_field import planes
from fpd.ridges.planes import median, percentile
from fpd.ridges.ridge_map import RidgeMap
from fpd.ridges.shapes import Disc

MODEL = Path(__file__).parent / "models" / "two-fingers.onnx"
FINGER_CELLS = 500  # 83 mm²: the least that counts as another finger
LEAST_PAIR_CELLS = 700  # 116 mm²: less has no room for two patterns
SLIVER_SHARE = 0.25  # of the largest lobe; a smaller one is the rim of the next finger, or writing
SLIVER_CELLS = 14  # 6 mm: how far the next finger may reach into a rolled print's box
RIMMED_SIDES_CELLS = (
    56,
    90,
)  # a frame with the first side has no rim for a sliver, and with the second a whole one
FINGER_PITCH_CELLS = 24  # 10 mm: the middles of two whole fingers are no closer
FIRM_SHARE = 0.45  # of the strong ridges' contrast; residue and bare platen have less
STRONG_PERCENTILE = 85  # of the patches' contrast, which stands for their strong ridges; empirical
BROAD_GAIN = 1.8  # a cell counts in full if 1/1.8 of its contrast is broad; the network learned with this
FULL_COHERENCE = 0.7  # a cell with this much counts in full towards a dome; empirical
BOX_STEP_CELLS = 8  # the network halves its grid three times
_WAIST = Disc(15)  # 6 mm: anything narrower parts two lobes
_LONE_LINE = np.ones((5, 5), np.uint8)  # 2 mm: contrast that is narrower comes from a line


def several_fingers(ridge_map: RidgeMap) -> bool:
    """Tell whether more than one finger touched.

    The network sees the seam between fingers, even without their cores. Domes reach further than it.
    """
    if ridge_map.finger_outside:
        return True
    if np.count_nonzero(ridge_map.all_patches) < LEAST_PAIR_CELLS:
        return False
    if _has_two_lobes(ridge_map.all_patches, ridge_map.response.contrast):
        return True
    vectors = broad_ridges(ridge_map)
    return _has_two_patterns(ridge_map, vectors) and _has_two_patterns(ridge_map, _without_rim(vectors))


def _box_round(mask: NDArray[np.bool_]) -> tuple[slice, slice]:
    """Give a box round the mask in whole steps, so the network's strides fall as in the whole frame."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    rows, columns = (
        slice(start - start % BOX_STEP_CELLS, start + length + -(start + length) % BOX_STEP_CELLS)
        for start, length in ((top, height), (left, width))
    )
    return rows, columns


def _has_two_patterns(ridge_map: RidgeMap, vectors: NDArray[np.complex64]) -> bool:
    box = _box_round(ridge_map.all_patches)
    vectors = vectors[box]
    coherence = np.abs(ridge_map.response.vectors[box])
    levelled = vectors * (1 / np.maximum(coherence, FULL_COHERENCE))
    if has_two_domes(np.asarray(levelled, np.complex64)):
        return True
    # Faint residue can look like a second finger, and so can the holes that leaving it out makes.
    return _has_a_seam(vectors) and _has_a_seam(vectors * _firm_cells(ridge_map)[box])


def _without_rim(vectors: NDArray[np.complex64]) -> NDArray[np.complex64]:
    """Leave out the rim of a large frame. On a card, it holds writing and a sliver of the next finger."""
    rows, columns = (round(np.interp(side, RIMMED_SIDES_CELLS, (0, SLIVER_CELLS))) for side in vectors.shape)
    inner = np.s_[rows : len(vectors) - rows, columns : vectors.shape[1] - columns]
    kept = np.zeros_like(vectors)
    kept[inner] = vectors[inner]
    return kept


def broad_ridges(ridge_map: RidgeMap) -> NDArray[np.complex64]:
    """Give the vectors of every patch, with lone lines weakened, or a box's corner would be a fingertip."""
    contrast = ridge_map.response.contrast
    broad_share = (_broad_contrast(ridge_map) + CONTRAST_FLOOR) / (contrast + CONTRAST_FLOOR)
    weights = ridge_map.all_patches * np.minimum(BROAD_GAIN * broad_share, 1)
    return np.asarray(ridge_map.response.vectors * weights, np.complex64)


@cache
def seam_network() -> Network:
    """Load the network that gives the log odds of a seam between two patterns."""
    return Network(MODEL)


def _has_two_lobes(mask: NDArray[np.bool_], contrast: NDArray[np.float32]) -> bool:
    """Look for two lobes side by side. One below the other is a finger and its next joint."""
    _, _, width, _ = cv2.boundingRect(mask.view(np.uint8))
    has_room = width > FINGER_PITCH_CELLS + len(_WAIST.cells) and np.count_nonzero(mask) > 2 * FINGER_CELLS
    if not has_room:
        return False
    touched = mask & (contrast > median(contrast[mask]) / 3)
    lobes = _WAIST.opened(majority(touched))
    _, _, stats, centres = cv2.connectedComponentsWithStats(lobes.view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]  # the first component is the background
    is_a_finger = areas > max(FINGER_CELLS, SLIVER_SHARE * areas.max(initial=0))
    xs = centres[1:, 0][is_a_finger]
    return len(xs) > 1 and bool(np.ptp(xs) > FINGER_PITCH_CELLS)


def _broad_contrast(ridge_map: RidgeMap) -> NDArray[np.float32]:
    """Give each cell's contrast without that of lone lines."""
    opened = cv2.morphologyEx(ridge_map.response.contrast, cv2.MORPH_OPEN, _LONE_LINE)
    return np.asarray(opened, np.float32)


def _firm_cells(ridge_map: RidgeMap) -> NDArray[np.bool_]:
    """Mark the cells that a finger presses on, as opposed to residue."""
    contrast = cv2.blur(_broad_contrast(ridge_map), _LONE_LINE.shape)
    strong = percentile(contrast[ridge_map.all_patches], STRONG_PERCENTILE)
    return np.asarray(contrast >= FIRM_SHARE * strong)


def _has_a_seam(vectors: NDArray[np.complex64]) -> bool:
    log_odds = seam_network()(ridges=planes(vectors)[None])[0]
    return bool(log_odds > 0)
