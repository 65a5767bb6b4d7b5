"""Turns a print's ridges into a clean complex wave, in which the matcher finds minutiae.

Gabor filters steered by the local orientation and period (Hong, Wan and Jain 1998), in quadrature.
The work is done on samples of 2 px, which still gives a child's ridges three samples a period.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.ridges._gabor import Survey, choose_kernels, steer, weigh_angles
from fpd.ridges._planes import halve
from fpd.ridges.filter_bank import CONTRAST_FLOOR
from fpd.ridges.orientation_field import CELL_PX, OrientationField, as_complex, as_pairs, blur
from fpd.ridges.planes import gaussian, gaussian_of_each, with_margin
from fpd.ridges.ridge_map import RidgeMap
from fpd.ridges.window import Box

SAMPLE_PX = 2
CELL = CELL_PX // SAMPLE_PX  # in samples, as are all lengths below
SIDE = 16  # of a kernel: three or four periods

# The matcher's models were trained on waves made with the values below. Those with no reason are empirical.
# First the contrast is evened out.
PIXEL_NOISE_SIGMA_PX = 0.6
SHADING_SIGMA = 1.4  # what is left after this blur is shading, not ridges
CONTRAST_SIGMA = 1.8
FAINT_SHARE = 0.1  # of the mean contrast; fainter waves are not amplified in full
MAX_AMPLITUDE = 1.5

# Then a survey finds each cell's direction and period.
TYPICAL_PERIODS = (3.25, 6)  # the print's typical period is kept within 6.5 to 12 px
PERIOD_STEPS = 4  # a sample; the typical period is rounded to these, so that few banks are ever made
SURVEY_ANGLES = 16
SURVEY_PERIODS = (0.72, 1.0, 1.33)  # times the print's typical period; dragged skin strays that far
SURVEY_SIGMA = 3.4
# A wave must be strong both near by and further out; wider circles would flatten the core.
NEAR_SIGMA_CELLS = 0.7
FAR_SIGMA_CELLS = 1.8
GUIDANCE = 3.5  # where the guide is sure, a wave along it counts e to this power times more
DIRECTION_SIGMA_CELLS = 0.55
PERIOD_SIGMA_CELLS = 2.0
STRAIGHTNESS_SIGMA_CELLS = 1.0

# Last, each sample is filtered by the kernel that fits it.
STEERED_ANGLES = 32
STEERED_PERIODS = np.geomspace(2.8, 7.5, 10)  # 5.6 to 15 px
# This window bridges pores and creases, and keeps minutiae a period apart.
ACROSS_SIGMA = 2.15
ALONG_SIGMA = 2.65
# Fixed point, with room for the sum in 32 bits.
_PIXEL_STEPS = 512
_KERNEL_STEPS = 1 << 16

_RIM = np.ones((3, 3), np.uint8)
_SURVEY_TURNS = 2 * np.pi * np.arange(SURVEY_ANGLES) / SURVEY_ANGLES
_DOUBLED_ANGLES = np.array([np.cos(_SURVEY_TURNS), np.sin(_SURVEY_TURNS)], np.float32)
_LOG_PERIODS = np.log(SURVEY_PERIODS).astype(np.float32)

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Wave:
    """A print's enhanced ridges. Each array is (rows, columns) of samples, in a box from `origin_px`.

    The real part of `signal` is the ridges, positive on a ridge, with a magnitude near 1 where they are
    clear. Its phase grows in the direction `normal`, from 0 to π, by `wavenumber` radians a sample.
    """

    origin_px: tuple[int, int]  # x, y
    mask: NDArray[np.bool_]
    signal: NDArray[np.complex64]
    normal: Floats
    wavenumber: Floats
    straightness: Floats  # 1 where neighbouring ridges are parallel
    contrast: Floats  # in grey levels, before it was evened out
    guide: NDArray[np.complex64]  # the vectors of the field that steered the filters, for each cell

    @cached_property
    def strength(self) -> Floats:
        return np.abs(self.signal)


def _radius(sigma: float) -> int:
    return round(2.5 * sigma)


def smooth(values: NDArray[np.generic], sigma: float) -> Floats:
    """Take the Gaussian mean, cut off at 2.5 sigmas."""
    return gaussian(values, sigma, radius=_radius(sigma))


def _gabor(angles: int, periods: NDArray[np.float64], across: float, along: float) -> Floats:
    """Make kernels, as (periods × angles, 2, SIDE² / 2), that give 0 for a constant and 1 for their own wave.

    The real part is even and the imaginary part odd, so only the upper half of each is kept.
    """
    y, x = np.mgrid[: SIDE // 2, :SIDE].reshape(2, -1) - (SIDE - 1) / 2
    normal = np.arange(angles)[:, None] * np.pi / angles
    u = x * np.cos(normal) + y * np.sin(normal)  # across the ridges
    v = y * np.cos(normal) - x * np.sin(normal)  # along them
    window = np.exp(-((u / across) ** 2 + (v / along) ** 2) / 2)
    window /= 2 * window.sum(axis=1, keepdims=True)
    phase = 2 * np.pi * u / periods[:, None, None]
    even = 2 * window * np.cos(phase)
    even -= window * 2 * even.sum(axis=2, keepdims=True)
    odd = -2 * window * np.sin(phase)
    return np.stack([even, odd], axis=2).reshape(-1, 2, len(x)).astype(np.float32)


@cache
def _steered_kernels() -> NDArray[np.int16]:
    bank = _gabor(STEERED_ANGLES, STEERED_PERIODS, ACROSS_SIGMA, ALONG_SIGMA)
    return np.rint(bank * _KERNEL_STEPS).astype(np.int16)


@cache
def _survey_kernels(period: float) -> Survey:
    return Survey(_gabor(SURVEY_ANGLES, period * np.array(SURVEY_PERIODS), SURVEY_SIGMA, SURVEY_SIGMA))


def _enlarge(cells: NDArray[np.generic]) -> Floats:
    """Interpolate from cells to samples."""
    return np.asarray(cv2.resize(np.asarray(cells, np.float32), None, fx=CELL, fy=CELL))


def _even_out(image: NDArray[np.uint8]) -> tuple[Floats, Floats]:
    """Give samples of unit amplitude, positive on ridges, and the contrast that was divided out."""
    samples = halve(np.asarray(cv2.GaussianBlur(image, (3, 3), PIXEL_NOISE_SIGMA_PX), np.uint8))
    band = smooth(samples, SHADING_SIGMA) - samples
    contrast = np.sqrt(2 * smooth(band * band, CONTRAST_SIGMA))
    band /= contrast + (CONTRAST_FLOOR + FAINT_SHARE * cv2.mean(contrast)[0])
    return band.clip(-MAX_AMPLITUDE, MAX_AMPLITUDE, out=band), contrast


def _typical_period(ridge_map: RidgeMap) -> float:
    period = min(max(ridge_map.spectrum.period_px / SAMPLE_PX, TYPICAL_PERIODS[0]), TYPICAL_PERIODS[1])
    return round(PERIOD_STEPS * period) / PERIOD_STEPS


def _survey(
    ridges: Floats, mask: NDArray[np.bool_], period: float, guide: NDArray[np.complex64]
) -> tuple[NDArray[np.complex64], Floats]:
    """Find each cell's unit vector exp(2i normal) and its period, from the strongest wave round it.

    The strongest wave ignores a crease, where the mean of the gradients would turn towards it.
    """
    powers, amplitudes = _survey_kernels(period).powers(with_margin(ridges, (SIDE - CELL) // 2), mask)
    near = smooth(amplitudes, NEAR_SIGMA_CELLS)
    far = smooth(amplitudes, FAR_SIGMA_CELLS)
    far *= np.exp(as_pairs(guide) @ (-GUIDANCE * _DOUBLED_ANGLES))  # a normal's doubled angle is the opposite
    pairs, by_period = weigh_angles(near, far, mask, powers, _DOUBLED_ANGLES)
    vectors = blur(as_complex(pairs), DIRECTION_SIGMA_CELLS)
    unit_vectors = vectors * (1 / (np.abs(vectors) + np.float32(1e-9)))

    smoothed = gaussian_of_each(by_period, PERIOD_SIGMA_CELLS, radius=_radius(PERIOD_SIGMA_CELLS))
    period_weights = smoothed.reshape(len(SURVEY_PERIODS), -1) ** 2 + np.float32(1e-9)
    mean_log_ratio = _LOG_PERIODS @ period_weights / period_weights.sum(axis=0)
    return unit_vectors, period * np.exp(mean_log_ratio).reshape(mask.shape)


def _steering(
    vectors: NDArray[np.complex64], periods: Floats, mask: NDArray[np.bool_]
) -> tuple[Floats, NDArray[np.int32]]:
    """Give each sample's normal in radians, and the number of the kernel for its angle and period."""
    doubled = np.asarray(cv2.phase(_enlarge(vectors.real), _enlarge(vectors.imag)), np.float32)
    place_among_periods = np.interp(periods, STEERED_PERIODS, np.arange(len(STEERED_PERIODS)))
    return choose_kernels(doubled, _enlarge(place_among_periods), mask, STEERED_ANGLES)


def _filter(ridges: Floats, kernel_numbers: NDArray[np.int32]) -> NDArray[np.complex64]:
    fixed_point = (ridges * _PIXEL_STEPS).astype(np.int16)
    # An even kernel is centred between samples, so the wave lies half a sample right of and below them.
    padded = with_margin(fixed_point, SIDE // 2 - 1, SIDE // 2)
    return steer(padded, kernel_numbers, _steered_kernels(), 1 / (_PIXEL_STEPS * _KERNEL_STEPS))


def _straightness(vectors: NDArray[np.complex64], cells: NDArray[np.bool_]) -> Floats:
    agreement = np.abs(blur(vectors * cells, STRAIGHTNESS_SIGMA_CELLS))
    cover = smooth(cells, STRAIGHTNESS_SIGMA_CELLS) + 1e-6
    return _enlarge(agreement / cover)


def enhance(ridge_map: RidgeMap, guide: OrientationField) -> Wave:
    """Enhance the ridges wherever the guide has some, which it must, and those of the map at its rim.

    The guide decides between waves of like strength, such as faint ridges and the text printed over them.
    The map also holds banding and residue round the finger, which are alike in all of a scanner's frames
    and would make strangers match.
    """
    with_rim = cv2.dilate(guide.mask.view(np.uint8), _RIM) > 0
    skin = guide.mask | (ridge_map.flow.mask & with_rim)
    left, top, columns, rows = cv2.boundingRect(skin.view(np.uint8))
    box = Box(top, left, top + rows, left + columns)
    cells = skin[box.cells]
    ridges, contrast = _even_out(ridge_map.image[box.pixels])
    vectors, periods = _survey(ridges, cells, _typical_period(ridge_map), guide.vectors[box.cells])
    mask = _enlarge(cells) > 0.5
    normal, kernel_numbers = _steering(vectors, periods, mask)
    return Wave(
        origin_px=(left * CELL_PX, top * CELL_PX),
        mask=mask,
        signal=_filter(ridges, kernel_numbers),
        normal=normal,
        wavenumber=_enlarge(2 * np.pi / periods),
        straightness=_straightness(vectors, cells),
        contrast=contrast,
        guide=guide.vectors[box.cells],
    )
