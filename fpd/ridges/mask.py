"""Ridge clarity and contrast in, the patches of cells that fingers touched out."""

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.ridges.filter_bank import Response

MIN_CONTRAST = 1.0  # grey levels; a clean platen's noise stays below it
RELATIVE_CONTRAST = 0.16  # of the print's strong ridges; residue and paper grain stay below it
MIN_CLARITY = 0.27  # noise reaches about 0.2
MAX_PATCHES = 4  # enough to tell one finger from several
_SPECK = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_GAP = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))


def _filled(outline: cv2.typing.MatLike, like: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return cv2.drawContours(np.zeros_like(like), [outline], 0, (1,), cv2.FILLED).astype(bool)


def largest_patch(cells: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """With its holes filled."""
    marked = cells.view(np.uint8)
    outlines, _ = cv2.findContours(marked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return _filled(max(outlines, key=cv2.contourArea), marked) if outlines else cells


def find_patches(response: Response) -> list[NDArray[np.bool_]]:
    """Connected areas of ridges with their holes filled, largest first."""
    contrast = cv2.medianBlur(response.contrast, 3)
    directed = (contrast > MIN_CONTRAST) & (cv2.GaussianBlur(response.clarity, (0, 0), 1.5) > MIN_CLARITY)
    if not directed.any():
        return []
    strong = float(np.percentile(contrast[directed], 80))
    ridged = (directed & (contrast > RELATIVE_CONTRAST * strong)).view(np.uint8)
    # Lines and the platen's edges are thin, and go; then creases are bridged.
    solid = np.pad(cv2.morphologyEx(ridged, cv2.MORPH_OPEN, _SPECK), len(_GAP))
    bridged = cv2.morphologyEx(solid, cv2.MORPH_CLOSE, _GAP)[len(_GAP) : -len(_GAP), len(_GAP) : -len(_GAP)]
    outlines, _ = cv2.findContours(bridged, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    # A finger is convex. A bay in the outline is a smudge, unless nothing at all touched there.
    touched = contrast > max(MIN_CONTRAST, RELATIVE_CONTRAST * strong / 2)
    return [
        _filled(outline, ridged) | (_filled(cv2.convexHull(outline), ridged) & touched)
        for outline in sorted(outlines, key=cv2.contourArea, reverse=True)[:MAX_PATCHES]
    ]
