"""Extracts a template, its minutiae and its texture, from a ridge map."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fpd.match._phase import phases_at_cells, sum_slopes
from fpd.match.model import logistic, network
from fpd.match.patch import MAX_POINTS
from fpd.match.residue import PLACE_PERIOD_PX
from fpd.match.spirals import WAVE_OFFSET_PX, Spirals, Steps, find_spirals, measure_steps
from fpd.match.template import (
    FULL_QUALITY,
    HALF_TURN_STEPS,
    MINUTIA,
    PERIOD_STEPS_PER_PX,
    PHASE_STEPS,
    TEXTURE_CELL_PX,
    TURN_STEPS,
    Template,
    texture_shape,
)
from fpd.ridges.enhancement import SAMPLE_PX, Wave, enhance
from fpd.ridges.orientation_field import OrientationField
from fpd.ridges.ridge_map import RidgeMap

MIN_QUALITY = 0.15  # below it a spiral helps other fingers more than its own
CLARITY_RANGE = (0.25, 0.7)  # the wave's magnitude in noise, and on clean ridges
MAX_STEP_RADIANS = 0.5  # the most by which the phase may correct the expected wave in one sample; empirical
_CELL = TEXTURE_CELL_PX // SAMPLE_PX


def extract_template(ridge_map: RidgeMap, restored: OrientationField | None = None) -> Template:
    """Extract a template from any map. It says itself whether it is good enough to search with or enrol.

    The restorer's field steers the filters. Without it the map's own does, which is worse on a poor print.
    """
    height, width = ridge_map.image.shape
    if not ridge_map.flow.mask.any():
        return Template(width, height, np.empty(0, MINUTIA))
    # A window's print keeps its place on the platen, up to whole periods, so that its residue is known.
    left, top = (px % PLACE_PERIOD_PX for px in ridge_map.origin_px)
    width += left
    height += top
    wave = enhance(ridge_map, restored or ridge_map.flow)
    wave = replace(wave, origin_px=(left + wave.origin_px[0], top + wave.origin_px[1]))
    steps = measure_steps(wave)
    minutiae = choose_minutiae(find_spirals(wave, steps))
    texture = measure_texture(wave, steps, width, height)
    return Template(width, height, minutiae, texture, measure_phases(wave, texture))


def choose_minutiae(spirals: Spirals) -> NDArray[np.void]:
    """Keep the spirals that another impression is most likely to show too, best first."""
    quality = logistic(network("quality")(spirals.signs)[:, 0])
    count = min(MAX_POINTS, np.count_nonzero(quality >= MIN_QUALITY))
    best = np.argsort(-quality, kind="stable")[:count]
    minutiae = np.empty(len(best), MINUTIA)
    minutiae["x"] = np.rint(spirals.places[best].real)
    minutiae["y"] = np.rint(spirals.places[best].imag)
    minutiae["angle"] = _in_steps(spirals.directions[best])
    minutiae["kind"] = spirals.kinds[best]
    minutiae["quality"] = np.rint(quality[best] * FULL_QUALITY)
    return minutiae


def _in_steps(vectors: NDArray[np.complexfloating]) -> NDArray[np.floating]:
    """Give the angle of each vector in whole steps of a turn."""
    return np.asarray(np.rint(np.angle(vectors) * (HALF_TURN_STEPS / np.pi)) % TURN_STEPS)


def measure_texture(wave: Wave, steps: Steps, width: int, height: int) -> NDArray[np.uint8]:
    """Measure each cell's orientation, period and clarity, as a Template holds them.

    They come from the slope of the wave's phase, which is finer than the estimate that steered the filters.
    """
    _, rows, columns = texture_shape(width, height)
    left, top = (px // SAMPLE_PX for px in wave.origin_px)
    sums = sum_slopes(
        wave.strength,
        *steps.expected,
        steps.right,
        steps.down,
        MAX_STEP_RADIANS,
        (left, top),
        (rows, columns),
    )
    real, imaginary, slope, weight, strength = sums / _CELL**2
    doubled = real + 1j * imaginary
    wavenumber = (slope + 1e-9) / (weight + 1e-9)
    clarity = np.interp(strength, CLARITY_RANGE, (0, 255))
    period = np.minimum(2 * np.pi * SAMPLE_PX * PERIOD_STEPS_PER_PX / wavenumber, 255)
    texture: NDArray[np.uint8] = np.rint([_in_steps(doubled), period, clarity]).astype(np.uint8)
    outside_the_print = clarity < 1
    texture[:, outside_the_print] = 0
    return texture


def measure_phases(wave: Wave, texture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Read the wave's phase at the centre of each of the texture's cells, as a Template holds it."""
    first_centre_px = TEXTURE_CELL_PX * (0.5 + 0.5j) - complex(*wave.origin_px) - WAVE_OFFSET_PX
    first_centre = first_centre_px / SAMPLE_PX
    return phases_at_cells(wave.signal, wave.normal, wave.wavenumber, texture, first_centre, PHASE_STEPS)
