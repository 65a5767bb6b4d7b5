"""A class and a finger's number in, that finger's skin out.

Ridges grow from a few seeds under a filter tuned to the local orientation and spacing, as in SFinGe
(Cappelli, Maio and Maltoni). Minutiae appear by themselves where ridges fan out or patches meet.
"""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from sensor.synthetic.orientation import PATTERNS, draw_orientation

SKIN_PX = 512  # a side, at 500 dpi
GROWTH_PX = 256  # ridges are smooth enough to grow at half size
SEEDS = 220
ROUNDS = 13  # enough for the patches to meet; more would heal minutiae in pairs
PERIOD_PX = (8.6, 10.0)  # adults at 500 dpi
PORES = 1500
CREASES = 4


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], grain_px: float) -> NDArray[np.float32]:
    """About unit variance, with features `grain_px` wide."""
    coarse = rng.standard_normal([2 + round(side / grain_px) for side in shape], np.float32)
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


@lru_cache(maxsize=64)
def draw_skin(pattern: str, finger: int) -> NDArray[np.int8]:
    """(SKIN_PX, SKIN_PX) heights, about 100 on a ridge and -100 in a valley. The pad's centre is mid-way."""
    rng = np.random.default_rng([ord(pattern[0]), finger])
    model = draw_orientation(pattern, rng)
    centre = np.mean([0j, *model.cores, *model.deltas]) + (20j if pattern in PATTERNS[:2] else 0)
    y, x = (np.indices((GROWTH_PX, GROWTH_PX), np.float32) - GROWTH_PX / 2) * SKIN_PX / GROWTH_PX
    places = (x + 1j * y + centre).astype(np.complex64)
    angles = model.angles(places) + 0.04 * smooth_noise(rng, x.shape, 60)
    # Ridges are wider towards the joint.
    period_px = rng.uniform(*PERIOD_PX) * (
        1 + 0.08 * np.tanh(y / 150) + 0.03 * smooth_noise(rng, x.shape, 50)
    )
    ridges = _grow(angles, period_px * GROWTH_PX / SKIN_PX, rng)
    skin = cv2.resize(ridges, (SKIN_PX, SKIN_PX), interpolation=cv2.INTER_CUBIC)
    heights = (100 * (skin - _blemishes(rng))).clip(-127, 127).astype(np.int8)
    heights.flags.writeable = False  # callers share it
    return np.asarray(heights)


def _grow(
    angles: NDArray[np.floating], period_px: NDArray[np.floating], rng: np.random.Generator
) -> NDArray[np.float32]:
    y, x = np.indices(angles.shape)
    half_period = np.exp(1j * angles) * period_px / 2

    def tap(step: complex) -> tuple[cv2.typing.MatLike, cv2.typing.MatLike]:
        to = x + 1j * y + step * half_period
        return to.real.astype(np.float32), to.imag.astype(np.float32)

    def mean_at(ridges: cv2.typing.MatLike, *taps: tuple[cv2.typing.MatLike, ...]) -> NDArray[np.float32]:
        seen = (cv2.remap(ridges, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) for x, y in taps)
        return np.asarray(sum(seen), np.float32) / np.float32(len(taps))

    along, beside = [tap(step) for step in (-1.3, -0.6, 0.6, 1.3)], [tap(0.9j), tap(-0.9j)]
    ridges = np.zeros(angles.shape, np.float32)
    ridges[*rng.integers(0, GROWTH_PX, (2, SEEDS))] = rng.choice([-4, 4], SEEDS)
    for _ in range(ROUNDS):
        ridges = mean_at(cv2.GaussianBlur(ridges, (3, 3), 0.55), *along)
        ridges = np.tanh(3 * (ridges - mean_at(ridges, *beside)))
    ridges = (ridges + mean_at(ridges, *along[1:3])) / 2
    return np.asarray(cv2.GaussianBlur(ridges, (3, 3), 0.55) * 1.4, np.float32)


def _blemishes(rng: np.random.Generator) -> NDArray[np.float32]:
    """Depths of pores, fine creases and the unevenness of the ridges."""
    depths = np.zeros((SKIN_PX, SKIN_PX), np.float32)
    depths[*rng.integers(0, SKIN_PX, (2, PORES))] = rng.uniform(3, 8, PORES)
    for x, y in rng.integers(60, SKIN_PX - 60, (CREASES, 2)).tolist():
        end = (x + int(rng.integers(20, 70)), y + int(rng.integers(-25, 25)))
        cv2.line(depths, (x, y), end, (rng.uniform(1, 2),))
    return np.asarray(cv2.GaussianBlur(depths, (0, 0), 0.9) + 0.13 * smooth_noise(rng, depths.shape, 5))
