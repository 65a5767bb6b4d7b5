"""A ridge wave in, the points where a ridge is gained out, with the signs that tell true from false.

Round a minutia the wave's phase turns once more than the ridges explain (Larkin and Fletcher 2007).
That point stays where it is when pressure turns an ending into a bifurcation, and needs no thinning.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.match.template import Kind
from fpd.ridges.enhancement import SAMPLE_PX, Floats, Wave, smooth

MAX_SPIRALS = 400  # noise is full of them; the clearest are kept
EDGE_SAMPLES = 2.5  # nearer than this to the print's edge, every ridge seems to end


@dataclass(frozen=True, eq=False)
class Spirals:
    """Each is (n,), but `signs` is (n, features). Places are x + iy in pixels, directions unit vectors."""

    places: NDArray[np.complex128]
    directions: NDArray[np.complex128]
    kinds: NDArray[np.uint8]
    signs: Floats


@dataclass(frozen=True, eq=False)
class Steps:
    """How far the phase runs ahead of the expected wave, to the next sample right and down, in radians."""

    right: Floats
    down: Floats
    turns: NDArray[np.int8]  # round the square right of and below each sample


def measure_steps(wave: Wave) -> Steps:
    """Each array is one row and one column smaller than the wave's."""
    angle = np.asarray(cv2.phase(wave.signal.real.copy(), wave.signal.imag.copy()), np.float32)
    kx, ky = cv2.polarToCart(wave.wavenumber, wave.normal)

    def step(here: tuple[slice, slice], there: tuple[slice, slice], k: Floats) -> tuple[Floats, Floats]:
        # Where the normal jumps by a half turn, the phase runs backwards.
        sense = np.copysign(np.float32(1), np.pi / 2 - np.abs(wave.normal[there] - wave.normal[here]))
        ahead = sense * angle[there] - angle[here] - k[here]
        return ahead - 2 * np.pi * np.rint(ahead / (2 * np.pi)), sense

    right, right_sense = step(np.s_[:, :-1], np.s_[:, 1:], np.asarray(kx))
    down, down_sense = step(np.s_[:-1, :], np.s_[1:, :], np.asarray(ky))
    loop = right[:-1] + right_sense[:-1] * down[:, 1:] - down_sense[:, :-1] * right[1:] - down[:, :-1]
    return Steps(right[:-1], down[:, :-1], np.rint(loop / (2 * np.pi)).astype(np.int8))


def find_spirals(wave: Wave, steps: Steps) -> Spirals:
    strength = np.abs(wave.signal)
    near, far = smooth(strength, 2.0), smooth(strength, 5.0)
    depth = cv2.distanceTransform(np.pad(wave.mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    y, x = np.nonzero((steps.turns != 0) & (depth[:-1, :-1] > EDGE_SAMPLES))
    clearest = np.argsort(-near[y, x], kind="stable")[:MAX_SPIRALS]
    y, x = y[clearest], x[clearest]
    directions = 1j * np.exp(1j * wave.normal[y, x].astype(float)) * -np.sign(steps.turns[y, x])
    rows, columns = y[:, None] + (0, 0, 1, 1), x[:, None] + (0, 1, 0, 1)
    pull = 1 / (strength[rows, columns] + 1e-4) ** 2
    places = ((columns + 1j * rows) * pull).sum(axis=1) / pull.sum(axis=1)

    def around(values: NDArray[np.generic], offsets: list[complex]) -> Floats:
        points = places[:, None] + directions[:, None] * offsets
        rows = np.clip(np.rint(points.imag).astype(int), 0, values.shape[0] - 1)
        columns = np.clip(np.rint(points.real).astype(int), 0, values.shape[1] - 1)
        return np.asarray(values[rows, columns], np.float32)

    gained = around(wave.signal.real, [2, 3]).sum(axis=1)  # a ridge after an ending, a valley after a fork
    gaps = np.abs(places[:, None] - places) + np.diag(np.full(len(places), np.inf))
    opposed = (directions[:, None] * directions.conj()).real < 0
    sides = around(strength, [3j, -3j, 6j, -6j])
    contrast = wave.contrast / (np.median(wave.contrast[::2, ::2][wave.mask[::2, ::2]]) + 1e-3)
    signs = np.column_stack(
        [
            near[y, x],
            far[y, x],
            strength[rows, columns].mean(axis=1),
            around(strength, [3, -3, 6, -6]),
            sides[:, :2].min(axis=1),
            sides[:, 2:].min(axis=1),
            np.minimum(depth[y, x], 16) / 16,
            wave.straightness[y, x],
            np.minimum(around(contrast, [0, 5, -5]), 2),
            np.min(gaps, axis=1, where=opposed, initial=16) / 16,
            np.min(gaps, axis=1, where=~opposed, initial=16) / 16,
            np.log1p((gaps < 12).sum(axis=1)),
            np.log1p((gaps < 28).sum(axis=1)),
            np.full(len(places), strength[wave.mask].mean()),
        ]
    )
    kinds = np.where(gained > 0, Kind.ENDING, Kind.BIFURCATION).astype(np.uint8)
    places_px = complex(*wave.origin_px) + places * SAMPLE_PX + (1.5 + 1.5j)
    return Spirals(places_px, directions, kinds, signs.astype(np.float32))
