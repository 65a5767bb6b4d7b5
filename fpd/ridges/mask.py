"""Finds the patches of cells that fingers touched, from the clarity and contrast of their ridges."""

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.ridges.filter_bank import Response
from fpd.ridges.planes import gaussian, percentile, with_margin
from fpd.ridges.shapes import Disc

MIN_CONTRAST = 1.0  # grey levels; a clean platen's noise stays below it
RELATIVE_CONTRAST = 0.16  # of the print's strong ridges; residue and paper grain stay below it
MIN_CLARITY = 0.27  # noise reaches about 0.2
MAX_PATCHES = 4  # enough to tell one finger from several
CLARITY_SIGMA_CELLS = 1.5  # one cell's clarity is too noisy to judge; empirical
STRONG_PERCENTILE = 80  # of the clear cells' contrast, which stands for the strong ridges; empirical
SPECK = Disc(5)  # 2 mm; lines and a platen's edges are thinner
_CREASE = Disc(7)  # 3 mm: the widest gap that is bridged


def _outlines(cells: NDArray[np.bool_]) -> list[cv2.typing.MatLike]:
    """Trace the outer outline of each connected area, largest first."""
    outlines, _ = cv2.findContours(cells.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return sorted(outlines, key=cv2.contourArea, reverse=True)


def _filled(outline: cv2.typing.MatLike, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    return cv2.drawContours(np.zeros(shape, np.uint8), [outline], 0, (1,), cv2.FILLED).astype(bool)


def weightiest_patch(cells: NDArray[np.bool_], weights: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Keep only the connected area with the most weight, and fill its holes."""
    patches = [_filled(outline, cells.shape) for outline in _outlines(cells)[:MAX_PATCHES]]
    return max(patches, key=lambda patch: weights[patch].sum(), default=cells)


def depth_within(mask: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Give each place its distance to the nearest one outside the mask, or beyond the array's edge."""
    framed = with_margin(mask, 1).view(np.uint8)
    return np.asarray(cv2.distanceTransform(framed, cv2.DIST_L2, 3)[1:-1, 1:-1], np.float32)


def clear_cells(
    clarity: NDArray[np.float32], contrast: cv2.typing.MatLike, min_clarity: float
) -> NDArray[np.bool_]:
    """Mark the cells whose waves stand out from the noise and have a direction."""
    has_contrast = contrast > MIN_CONTRAST
    has_direction = gaussian(clarity, CLARITY_SIGMA_CELLS) > min_clarity
    return np.asarray(has_contrast & has_direction)


def find_patches(response: Response) -> list[NDArray[np.bool_]]:
    """Find the connected areas of ridges, with their holes filled, largest first."""
    contrast = cv2.medianBlur(response.contrast, 3)
    clear = clear_cells(response.clarity, contrast, MIN_CLARITY)
    if not clear.any():
        return []
    strong = percentile(contrast[clear], STRONG_PERCENTILE)
    ridged = clear & (contrast > RELATIVE_CONTRAST * strong)
    without_lines = SPECK.opened(ridged)
    touched = contrast > max(MIN_CONTRAST, RELATIVE_CONTRAST * strong / 2)
    patches = []
    for outline in _outlines(_CREASE.closed(without_lines))[:MAX_PATCHES]:
        # A finger is convex. A bay in the outline is a smudge, unless nothing at all touched there.
        hull = _filled(cv2.convexHull(outline), ridged.shape)
        patches.append(_filled(outline, ridged.shape) | (hull & touched))
    return patches
