"""A class, a finger's number and an impression's number in, a flat scan of that touch out."""

import cv2
import numpy as np
from numpy.typing import NDArray

from sensor.frame import Frame
from sensor.synthetic.ridges import SKIN_PX, draw_skin, smooth_noise

HEIGHT_PX, WIDTH_PX = SHAPE = (416, 368)
MAX_TURN_DEGREES = 10.0
MAX_SHIFT_PX = 14.0
STRETCH_PX = 1.5  # typical displacement of the skin under pressure
PLATEN_GREY = 242.0


def draw_print(pattern: str, finger: int, impression: int = 0) -> Frame:
    """The same arguments give the same pixels. `L` 1 and `W` 1 are unrelated fingers."""
    skin = draw_skin(str(pattern), finger)
    rng = np.random.default_rng([ord(pattern), finger, impression, 1])
    y, x = np.indices(SHAPE, np.float32)
    places = (x - WIDTH_PX / 2) + 1j * (y - HEIGHT_PX / 2)
    places -= complex(*rng.uniform(-MAX_SHIFT_PX, MAX_SHIFT_PX, 2))
    places *= complex(np.exp(1j * np.radians(rng.uniform(-MAX_TURN_DEGREES, MAX_TURN_DEGREES))))
    skin_x, skin_y = (
        axis + SKIN_PX / 2 + STRETCH_PX * smooth_noise(rng, SHAPE, 160) for axis in (places.real, places.imag)
    )
    heights = cv2.remap(skin.astype(np.float32) / 100, skin_x, skin_y, cv2.INTER_LINEAR)
    pressure = _pressure(places, rng)
    ink = (0.5 + 1.1 * (heights + pressure + 0.12 * smooth_noise(rng, SHAPE, 2.5))).clip(0, 1)
    darkness = rng.uniform(165, 205) + 12 * smooth_noise(rng, SHAPE, 50) + 50 * pressure
    return _scan(PLATEN_GREY - ink * darkness, rng)


def draw_blank(seed: int = 0) -> Frame:
    """The platen with no finger on it."""
    return _scan(np.full(SHAPE, PLATEN_GREY, np.float32), np.random.default_rng(seed))


def _pressure(places: NDArray[np.complex64], rng: np.random.Generator) -> NDArray[np.float32]:
    """Above zero widens the ridges. It falls away at the rim of an egg-shaped area of contact."""
    places = places - complex(*rng.uniform(-8, 8, 2))
    half_width = rng.uniform(140, 158) * (1 + 0.1 * np.tanh(places.imag / 120))
    half_height = rng.uniform(175, 195)
    reach = np.abs(places.real / half_width) ** 2.4 + np.abs(places.imag / half_height) ** 2.4
    rim = (reach + 0.04 * smooth_noise(rng, SHAPE, 25)).clip(0, 1.5) ** 6
    return np.asarray(rng.uniform(-0.05, 0.25) + 0.1 * smooth_noise(rng, SHAPE, 60) - rim, np.float32)


def _scan(light: NDArray[np.floating], rng: np.random.Generator) -> Frame:
    seen = cv2.GaussianBlur(light, (3, 3), 0.6) + 2 * rng.standard_normal(SHAPE, np.float32)
    return Frame(seen.clip(0, 255).astype(np.uint8))
