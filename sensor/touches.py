"""A stream of frames in, one `Touch` with the best frame and one `Lifted` for each finger out.

A finger is ridge contrast above that of the empty platen, cell by cell. So scratches and the greasy
print of the last person count for nothing, and neither does a change of lighting.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from sensor.frame import Frame
from sensor.scanner import Lifted, Touch

WORKING_DPI = 250.0  # the coarsest at which ridges stay clear
CELL_PX = 12  # 1.2 mm at that resolution
MIN_CONTRAST = 4.0  # grey levels above the empty platen's; camera noise stays near 1
MIN_CELLS = 25  # 37 mm², a fingertip that only just touches
SETTLE_S = 0.2  # a finger has settled when no frame has been clearly better for this long
CLEARLY_BETTER = 1.05
MAX_SETTLE_S = 1.0
LIFT_S = 0.15  # longer than a dropped frame or a bounce
LIFTED_SHARE = 0.25  # of the touch's best strength; what stays is residue
MAX_HOLD_S = 10.0  # what stays longer is dirt, which must not leave the reader deaf
DRIFT = 0.01  # share of new dust or mist that joins the platen with each idle frame


class TouchDetector:
    def __init__(self, empty: Frame) -> None:
        self._platen = _contrast(empty)
        self.forget()

    def forget(self) -> None:
        """Drop the touch in progress."""
        self._best: Touch | None = None
        self._strength = 0.0
        self._reported = False
        self._arrived_at = self._improved_at = self._seen_at = 0.0

    @property
    def settling(self) -> bool:
        """While this holds, every frame is worth a look."""
        return self._best is not None and not self._reported

    def see(self, frame: Frame, now: float) -> Touch | Lifted | None:
        contrast = _contrast(frame)
        np.minimum(self._platen, contrast, out=self._platen)
        excess = contrast - self._platen
        ridged = excess[excess > MIN_CONTRAST]
        strength = float(ridged.sum()) if ridged.size >= MIN_CELLS else 0.0  # large, dark and sharp is best
        if self._best is None:
            if not strength:
                self._platen += DRIFT * excess
                return None
            self._arrived_at = now
        if strength > self._strength * LIFTED_SHARE:
            self._seen_at = now
        if not self._reported:
            return self._settle(Touch(frame, now), strength)
        if now - self._seen_at < LIFT_S and now - self._arrived_at < MAX_HOLD_S:
            return None
        self._platen = contrast
        self.forget()
        return Lifted()

    def _settle(self, touch: Touch, strength: float) -> Touch | None:
        now = touch.touched_at
        if strength > self._strength * CLEARLY_BETTER:
            self._improved_at = now
        if strength > self._strength:
            self._best, self._strength = touch, strength
        self._reported = now - self._improved_at >= SETTLE_S or now - self._arrived_at >= MAX_SETTLE_S
        return self._best if self._reported else None


def _contrast(frame: Frame) -> NDArray[np.float32]:
    """The mean swing at the scale of ridges, for each cell."""
    step = max(1, round(frame.dpi / WORKING_DPI))
    small = cv2.resize(frame.pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    swing = cv2.absdiff(cv2.GaussianBlur(small, (3, 3), 0), cv2.blur(small, (7, 7)))
    return np.asarray(cv2.blur(swing, (CELL_PX, CELL_PX))[::CELL_PX, ::CELL_PX], np.float32)
