"""Finds the points in a ridge wave where a ridge is gained, with the signs that tell true from false.

Round a minutia the wave's phase turns once more than the ridges explain (Larkin and Fletcher 2007).
That point stays where it is when pressure turns an ending into a bifurcation, and needs no thinning.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from fpd.match._phase import depths_at, follow_phase, neighbours, sample_round
from fpd.match.template import Kind
from fpd.ridges.enhancement import CELL, SAMPLE_PX, Floats, Wave, smooth
from fpd.ridges.orientation_field import as_pairs
from fpd.ridges.planes import median

MAX_SPIRALS = 400  # noise is full of them; the clearest are kept
EDGE_SAMPLES = 2.5  # nearer than this to the print's edge, every ridge seems to end
# The quality network was trained on signs that are measured with these lengths, in samples.
NEAR_SIGMA = 2.0
FAR_SIGMA = 5.0
FAR_ENOUGH = 16  # a greater distance to the edge or to a neighbour says no more
NEAR_CROWD = 12
FAR_CROWD = 28
MAX_RELATIVE_CONTRAST = 2
# A sample's centre is half a pixel from its first pixel's, and the wave lies half a sample further on.
WAVE_OFFSET_PX = 1.5 + 1.5j
_CORNERS = np.array([[0], [1], [1j], [1 + 1j]])  # of a square of samples


@dataclass(frozen=True, eq=False)
class Spirals:
    """The points of a print that may be minutiae."""

    places: NDArray[np.complex128]  # (n,) x + iy in pixels
    directions: NDArray[np.complex128]  # (n,) unit vectors
    kinds: NDArray[np.uint8]  # (n,)
    signs: Floats  # (n, features): the quality network's inputs


@dataclass(frozen=True, eq=False)
class Steps:
    """How far the phase runs ahead of the expected wave, to the next sample right and down, in radians."""

    expected: tuple[Floats, Floats]  # that wave's slope right and down, at each of its samples
    right: Floats
    down: Floats
    turns: NDArray[np.int8]  # round the square right of and below each sample


def measure_steps(wave: Wave) -> Steps:
    """Follow the phase from sample to sample. The steps are a row and a column fewer than the samples."""
    real, imaginary = cv2.split(as_pairs(wave.signal))
    angle = np.asarray(cv2.phase(real, imaginary), np.float32)
    kx, ky = (np.asarray(part, np.float32) for part in cv2.polarToCart(wave.wavenumber, wave.normal))
    return Steps((kx, ky), *follow_phase(angle, wave.normal, kx, ky))


@dataclass(frozen=True, eq=False)
class _Poses:
    """Where the spirals lie, as x + iy in samples, and which way they point."""

    places: NDArray[np.complex128]
    directions: NDArray[np.complex128]

    def sample(self, values: Floats, offsets: list[complex]) -> Floats:
        """Read `values` as (offsets, spirals). An offset is real along the direction, imaginary across it."""
        return sample_round(values, self.places, self.directions, offsets)


def _neighbour_signs(poses: _Poses) -> list[NDArray[np.floating]]:
    """Measure how near and how many the other spirals are."""
    found = neighbours(poses.places, poses.directions, FAR_ENOUGH, NEAR_CROWD, FAR_CROWD)
    return [*found[:2] / FAR_ENOUGH, *np.log1p(found[2:])]


def _relative_contrast(wave: Wave, poses: _Poses) -> Floats:
    sparse = np.s_[::2, ::2]  # enough for a median
    typical = median(wave.contrast[sparse][wave.mask[sparse]])
    relative = poses.sample(wave.contrast, [0, 5, -5]) / (typical + 1e-3)
    return np.asarray(np.minimum(relative, MAX_RELATIVE_CONTRAST))


def _kinds(wave: Wave, poses: _Poses) -> NDArray[np.uint8]:
    """Tell the kinds apart by what is gained: a ridge after an ending, a valley after a bifurcation."""
    gained = poses.sample(wave.signal.real, [2, 3]).sum(axis=0)
    return np.where(gained > 0, Kind.ENDING.value, Kind.BIFURCATION.value).astype(np.uint8)


def find_spirals(wave: Wave, steps: Steps) -> Spirals:
    """Find the clearest points round which the phase turns, away from the print's edge."""
    strength = wave.strength
    strength_near_by = smooth(strength, NEAR_SIGMA)
    is_spiral = (steps.turns != 0) & wave.mask[:-1, :-1]
    y, x = np.divmod(np.flatnonzero(is_spiral), is_spiral.shape[1])
    depth = depths_at(wave.mask, y, x, FAR_ENOUGH)
    clearest = np.argsort(-strength_near_by[y, x], kind="stable")
    kept = clearest[depth[clearest] > EDGE_SAMPLES][:MAX_SPIRALS]
    y = y[kept]
    x = x[kept]

    # The wave vanishes at a spiral, so it lies nearest to the weakest corner of its square.
    corner_strength = strength[y + _CORNERS.imag.astype(int), x + _CORNERS.real.astype(int)]
    pull = 1 / (corner_strength + 1e-4) ** 2
    places = x + 1j * y + (_CORNERS * pull).sum(axis=0) / pull.sum(axis=0)
    along_ridge = 1j * np.exp(1j * wave.normal[y, x].astype(float))
    poses = _Poses(places, along_ridge * -np.sign(steps.turns[y, x]))

    guide = wave.guide[y // CELL, x // CELL]

    signs = [
        strength_near_by[y, x],
        smooth(strength, FAR_SIGMA)[y, x],
        corner_strength.sum(axis=0) / len(_CORNERS),
        *poses.sample(strength, [3, -3, 6, -6]),
        np.minimum(*poses.sample(strength, [3j, -3j])),
        np.minimum(*poses.sample(strength, [6j, -6j])),
        depth[kept] / FAR_ENOUGH,
        wave.straightness[y, x],
        *_relative_contrast(wave, poses),
        *_neighbour_signs(poses),
        np.full(len(places), strength.sum() / np.count_nonzero(wave.mask)),  # there is none outside the mask
        np.abs(guide),
        (guide * along_ridge.conj() ** 2).real,
        guide != 0,
        wave.wavenumber[y, x],
    ]
    places_px = complex(*wave.origin_px) + places * SAMPLE_PX + WAVE_OFFSET_PX
    return Spirals(places_px, poses.directions, _kinds(wave, poses), np.array(signs, np.float32).T)
