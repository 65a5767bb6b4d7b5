"""Imitates harder touches from a real print's image: dragged skin, a poor contact, a small sensor."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

GRID_PX = 8  # smooth fields are made this coarsely, and enlarged
SMALL_SIDES_PX = (144, 240)  # round the 192 px of the smallest module

Image = NDArray[np.uint8]
Imitation = Callable[[Image, complex, np.random.Generator], Image]  # also gets the middle of the print


def _enlarged(coarse: NDArray[np.floating], image: Image) -> NDArray[np.float32]:
    return np.asarray(cv2.resize(coarse.astype(np.float32), image.shape[::-1], interpolation=cv2.INTER_CUBIC))


def _offset(rng: np.random.Generator, spread: float) -> complex:
    return complex(*rng.normal(0, spread, 2))


def dragged(image: Image, middle: complex, rng: np.random.Generator) -> Image:
    """Skin that sticks near `middle` while the finger is pushed and twisted (Cappelli and others 2001)."""
    y, x = (np.indices([side // GRID_PX for side in image.shape]) + 0.5) * GRID_PX
    offsets = x + 1j * y - middle - _offset(rng, 35)
    slipped = np.clip((np.abs(offsets) - rng.uniform(10, 70)) / rng.uniform(110, 200), 0, 1)
    brake = (1 - np.cos(np.pi * slipped)) / 2
    shift = brake * (_offset(rng, 16) + offsets * (np.exp(1j * rng.normal(0, 0.17)) - 1))
    shift += offsets * rng.normal(0, 0.03) + offsets.conj() * _offset(rng, 0.045)
    rows, columns = np.indices(image.shape, np.float32)
    sources = columns + _enlarged(shift.real, image), rows + _enlarged(shift.imag, image)
    return np.asarray(cv2.remap(image, *sources, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.uint8)


def spoiled(image: Image, middle: complex, rng: np.random.Generator) -> Image:
    """Skin that is too dry or too wet in patches, on a noisy sensor."""

    def noise(grain_px: float) -> NDArray[np.float32]:
        return _enlarged(rng.standard_normal([int(side / grain_px) + 2 for side in image.shape]), image)

    dark, light = np.percentile(image[::4, ::4], [3, 90])
    ink = cv2.GaussianBlur(((light - image) / (light - dark + 1)).astype(np.float32), (0, 0), 1.2)
    touching = np.minimum(3 * cv2.blur(ink, (15, 15)), 1).clip(0)
    pressure = rng.normal(0, 0.15) + rng.uniform(0.08, 0.25) * noise(60)
    grain = rng.uniform(0.05, 0.25) * noise(rng.uniform(2.5, 5))
    ink = (1.6 * (ink + touching * (pressure + grain)) - 0.3).clip(0, 1)
    return np.asarray((230 - 200 * ink + rng.uniform(2, 14) * noise(1.5)).clip(0, 255), np.uint8)


def on_a_small_sensor(image: Image, middle: complex, rng: np.random.Generator) -> Image:
    """A window near `middle`, in 16 greys."""
    size = np.minimum(rng.integers(*SMALL_SIDES_PX, size=2), image.shape)
    centre = middle + _offset(rng, 15)
    top, left = np.clip([centre.imag, centre.real] - size / 2, 0, image.shape - size).astype(int)
    return np.asarray((image[top : top + size[0], left : left + size[1]] >> 4) * 17, np.uint8)
