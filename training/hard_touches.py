"""Imitates the touches that mislead the experts, by cutting and spoiling the image of a real one.

The image is changed and not its field, because the restorer goes wrong at a cut in ways of its own.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.graphs.landmarks import find_landmarks
from fpd.ridges.orientation_field import CELL_PX, OrientationField
from fpd.ridges.ridge_map import RidgeMap
from sensor.frame import Frame
from training.smudging import smudged

TURN_DEGREES = 12  # a standard deviation
STRETCH = 0.06, 0.1  # the mean and deviation of the scale's logarithm, each way. A large tip misleads most
SMUDGED_SHARE = 0.25
ROUNDED_SHARE = 0.5  # the skin lifts off in an oval, before it reaches the scanner's edge
FOUR_BIT_SHARE = 0.3
PLATEN_PERCENTILE = 90  # of the grey levels

Pixels = NDArray[np.uint8]
Edges = tuple[float, float, float, float]  # left, top, right and bottom, in pixels from the core


def _window(across: float, down: float, width: float, height: float) -> Edges:
    return across - width / 2, down - height / 2, across + width / 2, down + height / 2


def _scanner(rng: np.random.Generator) -> tuple[float, float]:
    return rng.uniform(230, 420), rng.uniform(270, 440)


def well_placed(rng: np.random.Generator) -> Edges:
    return _window(rng.normal(0, 30), rng.normal(0, 45), *_scanner(rng))


def fingertip(rng: np.random.Generator) -> Edges:
    """The core lies near the bottom edge, or beyond it."""
    width, height = _scanner(rng)
    return _window(rng.normal(0, 30), rng.uniform(-60, 70) - height / 2, width, height)


def off_to_one_side(rng: np.random.Generator) -> Edges:
    width, height = _scanner(rng)
    return _window(rng.choice([-1, 1]) * (width / 2 - rng.uniform(-30, 70)), rng.normal(0, 45), width, height)


def too_far_up(rng: np.random.Generator) -> Edges:
    width, height = _scanner(rng)
    return _window(rng.normal(0, 30), height / 2 - rng.uniform(-30, 60), width, height)


def small_scanner(rng: np.random.Generator) -> Edges:
    side = rng.uniform(160, 240)
    return _window(rng.normal(0, 40), rng.normal(0, 55), side, side)


# Fingertips are the commonest slip, and the one that misleads most.
PLACINGS: tuple[Callable[[np.random.Generator], Edges], ...] = (
    *(fingertip, fingertip, fingertip, well_placed, well_placed),
    *(off_to_one_side, too_far_up, small_scanner),
)


def _lifted_off(pixels: Pixels, platen: float, rng: np.random.Generator) -> Pixels:
    height, width = pixels.shape
    down = np.linspace(-1, 1, height, dtype=np.float32)[:, None]
    across = np.linspace(-1, 1, width, dtype=np.float32)
    roundness = rng.uniform(2, 3)
    outwards = np.abs(across) ** roundness + np.abs(down) ** roundness
    contact = np.clip((1.15 - outwards) / rng.uniform(0.1, 0.4), 0, 1)
    return np.asarray(platen + contact * (pixels - platen), np.uint8)


def hard_touch(
    ridge_map: RidgeMap, restored: OrientationField, edges: Edges, rng: np.random.Generator
) -> Frame:
    """At 500 dpi. Whatever lies beyond the original image is bare platen."""
    image = smudged(ridge_map, rng).pixels if rng.random() < SMUDGED_SHARE else ridge_map.image
    platen = float(np.percentile(image[::4, ::4], PLATEN_PERCENTILE))
    core = CELL_PX * find_landmarks(restored).anchor
    left, top, right, bottom = edges
    turn = cv2.getRotationMatrix2D((0, 0), rng.normal(0, TURN_DEGREES), 1)[:, :2]
    linear = turn * np.exp(rng.normal(*STRETCH, 2))
    move = np.c_[linear, -linear @ (core.real, core.imag) - (left, top)]
    size = round(right - left), round(bottom - top)
    pixels = np.asarray(cv2.warpAffine(image, move, size, borderValue=(platen,)), np.uint8)
    if rng.random() < ROUNDED_SHARE:
        pixels = _lifted_off(pixels, platen, rng)
    return Frame(pixels // 16 * 17 if rng.random() < FOUR_BIT_SHARE else pixels)
