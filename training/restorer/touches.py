"""Clear prints in, poor touches by the same fingers, whose true flow is still known, out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from string import ascii_uppercase, digits

import cv2
import numpy as np

from training.restorer.originals import SHAPE, SIDE_CELLS, Original, piece
from training.textures import STOCK, Plane, creases, grain, stock_blotches

CREASES = (0, 0, 1, 3, 8, 20, 45)
INKED_SHARE = 0.35  # of the prints with grey levels, which keep them
_DOWN, _ACROSS = np.indices(SHAPE, np.float32) - np.float32(SHAPE[0] / 2)


@dataclass(frozen=True, eq=False)
class Touch:
    """`grey` is SHAPE, and `cells` is as in Original, with the skin that touched as its mask."""

    grey: Plane
    cells: Plane
    contrast: float  # grey levels from ridge to valley


@cache
def _stocked_grain(number: int) -> Plane:
    return grain(np.random.default_rng(number), SHAPE, 0.5)


def _grain(rng: np.random.Generator) -> Plane:
    return np.rot90(_stocked_grain(int(rng.integers(STOCK))), int(rng.integers(4)))


def _blotches(rng: np.random.Generator, fewest: int, most: int) -> Plane:
    return stock_blotches(rng, int(rng.integers(fewest, most + 1)), SHAPE)


def _creases(rng: np.random.Generator) -> Plane:
    return np.rot90(creases(rng, SHAPE, rng.choice(CREASES), 0.5), int(rng.integers(4)))


def _along(angle: float) -> Plane:
    along_px: Plane = _ACROSS * np.float32(np.cos(angle)) + _DOWN * np.float32(np.sin(angle))
    return along_px


def _in_pixels(cells: Plane) -> Plane:
    return np.asarray(cv2.resize(cv2.GaussianBlur(cells, (0, 0), 0.6), SHAPE), np.float32)


def _only_where(cells: Plane, skin: Plane) -> Plane:
    """Even a cell that the skin barely touches belongs to the print."""
    share = np.clip(5 * cv2.resize(skin, (SIDE_CELLS,) * 2, interpolation=cv2.INTER_AREA) - 0.25, 0, 1)
    return np.dstack([cells[..., :2], cells[..., 2:] * share[..., None]])


def _contact(rng: np.random.Generator) -> Plane:
    """From 1 within a fingertip's outline to 0 beyond it."""
    angle = rng.uniform(0, 2 * np.pi)
    across = (_along(angle) - rng.normal(0, 15)) / rng.uniform(42, 85)
    down = (_along(angle + np.pi / 2) - rng.uniform(0, 55)) / rng.uniform(65, 115)
    depth_px = 60 * (1 - np.sqrt(across**2 + down**2)) + rng.uniform(0, 4) * _blotches(rng, 7, 7)
    contact: Plane = np.clip(depth_px / rng.uniform(1, 14) + 0.3, 0, 1)
    return contact


def _inked(grey: Plane, cells: Plane, rng: np.random.Generator) -> Touch:
    """The print's own shading and dirt, with its ridges faded."""
    shading = cv2.GaussianBlur(grey, (0, 0), 2.5)
    swing, cracks = float((grey - shading).std()) + 1, rng.uniform(0.5, 1) * _creases(rng)
    kept = np.clip(rng.uniform(0.3, 1.3) + 0.5 * _blotches(rng, 3, 7), 0.03, 1) * (1 - cracks)
    dirt = swing * (1.5 * cracks + rng.uniform(0.05, 0.7) * _grain(rng))
    return Touch(
        shading + (grey - shading) * kept + dirt * _in_pixels(cells[..., 3]).clip(0.2), cells, 3 * swing
    )


def _pressed(finger: Original, other: Original, rng: np.random.Generator) -> Touch:
    """Skin darkens a platen where its gap to it closes: dry skin in dots, and wet skin in the valleys too."""
    skin = np.clip(2 * _in_pixels(finger.cells[..., 3]) - 1, 0, 1)
    if rng.random() < 0.55:
        skin *= _contact(rng)
    poor = rng.random()
    relief = np.clip(1.1 - poor * (rng.uniform(0, 0.7) + 0.45 * _blotches(rng, 4, 11)), 0.03, 1)
    gap = finger.ridges * relief + (0.1 + poor * rng.uniform(0.1, 1)) * _grain(rng)
    gap += rng.normal(0, 0.25 + 0.55 * poor) + (0.15 + 0.8 * poor * rng.random()) * _blotches(rng, 3, 8)
    gap += rng.uniform(0, 2) * (1 - skin)
    gap += rng.uniform(1, 3.5) * _creases(rng) * np.clip(1 + 0.4 * _blotches(rng, 11, 11), 0, 2)
    if rng.random() < 0.25:  # pores and breaks
        gap += rng.uniform(0.5, 2.5) * (_grain(rng) - rng.uniform(0.3, 1.5)).clip(0) * (finger.ridges < 0)
    if rng.random() < 0.3:  # the real smudges of another print
        gap += rng.uniform(0.3, 1) * other.ridges * _in_pixels(other.cells[..., 3] - other.cells[..., 2]) ** 2
    dark = (1 - np.tanh(rng.uniform(0.4, 1.8) * gap)) / 2 * skin ** rng.uniform(0.3, 1.2)
    dark *= np.clip(1 + 0.3 * poor * _blotches(rng, 5, 5), 0.15, 1.4)
    contrast = float(np.exp(rng.uniform(np.log(35), np.log(230))))
    grey = 235 - contrast * dark + rng.uniform(0, 12) * _blotches(rng, 3, 3)
    return Touch(grey, _only_where(finger.cells, skin), contrast)


def _with_residue(touch: Touch, other: Original, rng: np.random.Generator) -> Touch:
    """An earlier finger's ridges, which the new one covers wholly, partly or not at all."""
    left = np.clip(rng.uniform(0, 1.2) + 0.6 * _blotches(rng, 4, 4), 0, 1) * _in_pixels(other.cells[..., 3])
    left *= 1 - float(rng.choice([0, 0.5, 1])) * _in_pixels(touch.cells[..., 3])
    return replace(touch, grey=touch.grey + touch.contrast * rng.uniform(0.02, 0.16) * other.ridges * left)


def _written_on(touch: Touch, rng: np.random.Generator) -> Touch:
    ink, (x, y) = np.zeros(SHAPE, np.uint8), rng.integers(0, SHAPE).tolist()
    if rng.random() < 0.5:
        word = "".join(rng.choice(list(ascii_uppercase + digits), 6))
        font = int(rng.choice([cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_SCRIPT_SIMPLEX]))
        cv2.putText(ink, word, (x - 50, y), font, rng.uniform(0.5, 1.4), (255,), int(rng.integers(1, 3)))
    else:
        cv2.line(ink, (0, x), (SHAPE[1], y), (255,), int(rng.integers(1, 4)), cv2.LINE_AA)
    depth = np.float32(touch.contrast * rng.uniform(0.2, 0.8) / 255)
    return replace(touch, grey=touch.grey - depth * np.rot90(ink, int(rng.integers(4))))


def _stained(touch: Touch, rng: np.random.Generator) -> Touch:
    away = np.hypot(_ACROSS - rng.normal(0, 25), _DOWN - rng.normal(0, 25)) / rng.uniform(4, 14)
    stain = rng.uniform(0.5, 1) * np.clip(1.5 - away + 0.3 * _grain(rng), 0, 1)
    shade = touch.grey.mean() + touch.contrast * rng.normal(0, 0.25)
    return replace(touch, grey=touch.grey + stain * (shade - touch.grey))


def _at_the_rim(touch: Touch, rng: np.random.Generator) -> Touch:
    """The platen ends in a frame of any shade."""
    outwards = _along(rng.integers(4) * np.pi / 2 + rng.normal(0, 0.3)) - rng.uniform(25, 60)
    frame = np.clip(outwards / rng.uniform(1, 5), 0, 1)
    grey = touch.grey + frame * (rng.uniform(0, 255) - touch.grey)
    return replace(touch, grey=grey, cells=_only_where(touch.cells, 1 - frame))


def poor_touch(originals: Sequence[Original], rng: np.random.Generator) -> Touch:
    finger, other = (piece(originals[index], rng) for index in rng.choice(len(originals), 2, replace=False))
    if finger.grey is not None and rng.random() < INKED_SHARE:
        touch = _inked(finger.grey, finger.cells, rng)
    else:
        touch = _pressed(finger, other, rng)
    if rng.random() < 0.4:
        touch = _with_residue(touch, other, rng)
    for share, mishap in (0.12, _written_on), (0.2, _stained), (0.15, _at_the_rim):
        touch = mishap(touch, rng) if rng.random() < share else touch
    grey = cv2.GaussianBlur(touch.grey, (0, 0), rng.uniform(0.4, 1)) if rng.random() < 0.4 else touch.grey
    grey = 255 - grey if rng.random() < 0.08 else grey  # a scanner whose `invert` is not set
    return replace(touch, grey=np.clip(grey + rng.uniform(0.2, 2.5) * _grain(rng), 0, 255, dtype=np.float32))
