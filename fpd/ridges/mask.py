"""Ridge strength and direction in, the patches of cells that fingers touched out."""

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.ridges.gradients import Gradients

MIN_CONTRAST = 0.45  # grey levels a pixel; a clean platen's noise stays below it
RELATIVE_CONTRAST = 0.17  # of the print's strong ridges; residue and paper grain stay below it
MIN_COHERENCE = 0.3  # noise reaches about 0.2
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
MAX_PATCHES = 4  # enough to tell one finger from several


def find_patches(gradients: Gradients) -> list[NDArray[np.bool_]]:
    """Connected areas of ridges with their holes filled, largest first."""
    contrast = cv2.medianBlur(gradients.contrast, 3)
    coherence = cv2.GaussianBlur(np.abs(gradients.vectors), (0, 0), 1.5)
    directed = (contrast > MIN_CONTRAST) & (coherence > MIN_COHERENCE)
    if not directed.any():
        return []
    strong = float(np.percentile(contrast[directed], 80))
    ridged = (directed & (contrast > RELATIVE_CONTRAST * strong)).view(np.uint8)
    # Lines and the platen's edges are thin, and go; then creases are bridged.
    solid = cv2.morphologyEx(cv2.morphologyEx(ridged, cv2.MORPH_OPEN, _DISC), cv2.MORPH_CLOSE, _DISC)
    outlines, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [
        cv2.drawContours(np.zeros_like(ridged), [outline], 0, (1,), cv2.FILLED).astype(bool)
        for outline in sorted(outlines, key=cv2.contourArea, reverse=True)[:MAX_PATCHES]
    ]
