"""Tells the ridges of a finger from whatever else the filters answer to.

A clear print needs only a glance. For the rest the restorer is asked, which has learned what ridges look
like through noise, dry skin and wet skin: it is sure of most of a poor print, and of little of a picture.

The thresholds are empirical: they have no derivation, and work on the training prints.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from fpd.ridges.filter_bank import CONTRAST_FLOOR
from fpd.ridges.mask import depth_within
from fpd.ridges.orientation_field import OrientationField
from fpd.ridges.planes import box_mean
from fpd.ridges.restorer import Restorer
from fpd.ridges.ridge_map import GOOD_QUALITY, RidgeMap
from fpd.ridges.spectrum import FINEST_RIDGES_PX, Spectrum, measure_spectrum

MAX_PURITY = 0.95  # no skin is this regular
RULED = 0.993  # straightness; a strip of skin wanders by more, stripes and lines of text do not
STREAKED = 0.93  # straightness too, which the restorer also reads into writing, creases and streaks
NEIGHBOURHOOD_CELLS = 7  # a cell's contrast is compared with the mean over this
# A clear print has at least this share of ridged windows, as in Spectrum, and at most this unevenness.
PLAINLY_RIDGED = 0.5
PLAINLY_EVEN = 0.35
SURELY_RIDGED = 0.8  # a patch with so many, and of so many cells, need not be even
SURELY_CELLS = 800
LEAST_MIDDLE_CELLS = 220  # if only the middle of the patch speaks for it
MAX_RESTORED_CELLS = 12_000  # twice a rolled print. The restorer's memory grows with the area
SURE = 0.5  # the coherence of a restored cell that is no guess
LEAST_SURE_CELLS = 60  # 10 mm²
LEAST_SURE_SHARE = 0.33  # of the mask
MAX_UNEVENNESS = 0.55  # of wet skin; pictures have lone edges, and so more
SURE_BEYOND_UNEVENNESS = 0.05  # the more uneven the contrast, the larger the share must be
BLOTCHY_PERIOD_PX = 13.5  # longer waves may be blobs or writing
# Straight ridges must be sharp: these are the least shares of sure cells and of ridged windows.
SHARP_SURE_SHARE = 0.75
SHARPLY_RIDGED = 0.7

restorer = cache(Restorer)


def straightness(vectors: NDArray[np.complex64]) -> float:
    """From 0 for ridges that run every way, to 1 for parallel ones."""
    return float(abs(vectors.sum()) / (np.abs(vectors).sum() + 1e-6))


@dataclass(frozen=True, eq=False)
class Skin:
    """The largest patch of a ridge map, which may or may not be a finger's."""

    ridge_map: RidgeMap

    @cached_property
    def cells(self) -> int:
        return int(np.count_nonzero(self.ridge_map.flow.mask))

    @cached_property
    def straightness(self) -> float:
        return straightness(self.ridge_map.flow.vectors)

    @cached_property
    def restored(self) -> OrientationField:
        return restorer().restore(self.ridge_map)

    @property
    def sure_cells(self) -> int:
        """How many cells the restorer is sure of, within the mask or beyond it."""
        return int(np.count_nonzero(self.restored.coherence > SURE))

    @property
    def is_too_regular(self) -> bool:
        return self.ridge_map.spectrum.purity > MAX_PURITY or self.straightness > RULED

    @cached_property
    def has_ridges(self) -> bool:
        """Whether these are a finger's ridges, however few."""
        ridge_map = self.ridge_map
        spectrum = ridge_map.spectrum
        if self.is_too_regular or spectrum.period_px < FINEST_RIDGES_PX:  # an empty mask has no period
            return False
        mask = ridge_map.flow.mask
        is_clear = not ridge_map.is_poor and self.straightness < STREAKED
        is_beyond_doubt = spectrum.ridged >= SURELY_RIDGED and self.cells > SURELY_CELLS
        if is_clear and (is_beyond_doubt or self._is_even(mask, spectrum)):
            return True
        if self.cells > MAX_RESTORED_CELLS:
            return spectrum.ridged >= PLAINLY_RIDGED / 2
        return self._restorer_sees_ridges() or self._has_a_clear_middle()

    def _is_even(self, cells: NDArray[np.bool_], spectrum: Spectrum) -> bool:
        return spectrum.ridged >= PLAINLY_RIDGED and self._unevenness(cells) < PLAINLY_EVEN

    def _has_a_clear_middle(self) -> bool:
        """A print in a card's box or a black border has lone edges too, but not in its middle."""
        ridge_map = self.ridge_map
        depth = depth_within(ridge_map.flow.mask)
        middle = depth > depth.max() / 3
        if (
            np.count_nonzero(middle) < LEAST_MIDDLE_CELLS
            or straightness(ridge_map.flow.vectors[middle]) > STREAKED
        ):
            return False
        is_clear = ridge_map.response.clarity[middle].mean() > GOOD_QUALITY
        return bool(is_clear) and self._is_even(middle, measure_spectrum(ridge_map.image, middle))

    def _unevenness(self, cells: NDArray[np.bool_]) -> float:
        """The mean logarithm of the ratio between a cell's contrast and that round it."""
        contrast = self.ridge_map.response.contrast + CONTRAST_FLOOR
        return float(np.abs(np.log((contrast / box_mean(contrast, NEIGHBOURHOOD_CELLS))[cells])).mean())

    def _restorer_sees_ridges(self) -> bool:
        if self.restored is self.ridge_map.flow:  # it saw no finger
            return False
        sure = (self.restored.coherence > SURE) & self.ridge_map.flow.mask
        if np.count_nonzero(sure) < LEAST_SURE_CELLS:
            return False
        share = np.count_nonzero(sure) / self.cells
        unevenness = self._unevenness(sure)
        if unevenness > MAX_UNEVENNESS or share < max(LEAST_SURE_SHARE, unevenness + SURE_BEYOND_UNEVENNESS):
            return False
        # Ridges that have run together leave blobs in rows, which the restorer follows.
        is_blotchy = self.ridge_map.spectrum.period_px > BLOTCHY_PERIOD_PX
        if is_blotchy and measure_spectrum(self.ridge_map.image, sure).ridged < PLAINLY_RIDGED:
            return False
        is_sharp = share > SHARP_SURE_SHARE and self.ridge_map.spectrum.ridged >= SHARPLY_RIDGED
        return bool(is_sharp or straightness(self.restored.vectors[sure]) < STREAKED)
