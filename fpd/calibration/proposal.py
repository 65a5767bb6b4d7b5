"""Weighs the clues of several touches against a scanner's present settings.

A setting changes only if the touches leave no doubt that it is wrong. The limits were chosen on the
training prints, so that one finger's peculiarities hardly ever pass them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from fpd.calibration.clues import Clues
from fpd.defaults import DEFAULT_FALSE_MATCH_RATE
from fpd.engine.duplicates import group_by_finger
from sensor.frame import DEFAULT_DPI, MAX_ASPECT
from sensor.images import MAX_DPI, MIN_DPI
from sensor.scanner import ScannerSettings

LEAST_TOUCHES = 3  # so that one odd touch is outvoted
DPI_STEP = 10  # an estimate is rounded to this, since it is far less exact

# Factors by which a finger's ridge spacing differs from the usual one. One person's fingers are alike,
# so more touches do not narrow these.
COMMON_SPACING = 1.25  # 19 fingers in 20 are within it
RAREST_SPACING = 1.45

# Standard deviations of the logarithm of the measured aspect, on scanners with square pixels.
SCANNER_ASPECT_SIGMA = 0.08  # scanners show different parts of the finger
FINGER_ASPECT_SIGMA = 0.10  # this part averages out over several fingers
COMMON_SIGMAS = 2.0
RAREST_SIGMAS = 3.0

SURE_ROTATION = 0.7  # the mean chance; two touches in three are not enough
SURE_DARKNESS = 0.15  # most scanners give 0.4 to 0.7
SURE_DARKNESS_OF_ONE_FINGER = 0.5  # a wet finger gives the wrong sign, but seldom this strongly


class UsualRidges(NamedTuple):
    """The ridges of an average adult's flat print."""

    period_px: float = 9.1  # at 500 dpi; the mean of the training prints, from 11 scanners
    elongation: float = 1.13  # they lie so much further apart along the finger than across it


USUAL_RIDGES = UsualRidges()


class Judgement(StrEnum):
    FITS = "fits"
    UNSURE = "unsure"  # the setting is kept
    WRONG = "wrong"  # the setting is changed


class Estimate(NamedTuple):
    """A measured value, and the range that holds the true one about 19 times in 20."""

    value: float
    low: float
    high: float

    @classmethod
    def around(cls, value: float, factor: float) -> "Estimate":
        return cls(value, value / factor, value * factor)

    def allows(self, value: float) -> bool:
        return self.low <= value <= self.high


@dataclass(frozen=True)
class Proposal:
    """The settings to use, and what the touches say of each present one."""

    settings: ScannerSettings
    fingers: int
    resolution: Judgement
    aspect: Judgement
    rotation: Judgement
    polarity: Judgement
    measured_dpi: Estimate  # across the scanner's own image
    measured_aspect: Estimate  # vertical_dpi / dpi
    likeliest_rotation: int
    rotation_chance: float


def _factor_between(one: float, other: float) -> float:
    return max(one / other, other / one)


def _judge(factor_off: float, common: float, rarest: float) -> Judgement:
    if factor_off <= common:
        return Judgement.FITS
    return Judgement.UNSURE if factor_off <= rarest else Judgement.WRONG


def _fingers(touches: Sequence[Clues]) -> list[list[Clues]]:
    templates = [touch.template for touch in touches]
    groups = group_by_finger(templates, len(touches), DEFAULT_FALSE_MATCH_RATE)
    grouped = {place for group in groups for place in group}
    groups += [[place] for place in range(len(touches)) if place not in grouped]
    return [[touches[place] for place in group] for group in groups]


def _mean_periods(fingers: list[list[Clues]]) -> tuple[float, float]:
    """Average the periods across and down. A finger counts once, however often it touched."""
    of_each = [np.log([(one.across_px, one.down_px) for one in finger]).mean(axis=0) for finger in fingers]
    across_px, down_px = np.exp(np.mean(of_each, axis=0)).tolist()
    return across_px, down_px


def _choose_aspect(present: float, measured: float, fingers: int) -> tuple[float, Judgement, Estimate]:
    sigma = math.hypot(SCANNER_ASPECT_SIGMA, FINGER_ASPECT_SIGMA / math.sqrt(fingers))
    common = math.exp(COMMON_SIGMAS * sigma)
    judgement = _judge(_factor_between(present, measured), common, math.exp(RAREST_SIGMAS * sigma))
    estimate = Estimate.around(measured, common)
    if judgement is not Judgement.WRONG:
        return present, judgement, estimate
    return 1.0 if estimate.allows(1.0) else measured, judgement, estimate


def _choose_dpi(present: ScannerSettings, aspect: float, measured: Estimate) -> tuple[float, Judgement]:
    """With a new aspect, the direction whose resolution fits better keeps it."""
    kept = min(present.dpi, present.dpi_down / aspect, key=lambda dpi: _factor_between(dpi, measured.value))
    judgement = _judge(_factor_between(kept, measured.value), COMMON_SPACING, RAREST_SPACING)
    if judgement is not Judgement.WRONG:
        return kept, judgement
    return DEFAULT_DPI if measured.allows(DEFAULT_DPI) else measured.value, judgement


def _rounded(dpi: float, present: float) -> float:
    if math.isclose(dpi, present):
        return present
    return min(max(round(dpi / DPI_STEP) * DPI_STEP, MIN_DPI), MAX_DPI)


def _with_resolution(present: ScannerSettings, dpi: float, aspect: float) -> ScannerSettings:
    across = _rounded(dpi, present.dpi)
    down = _rounded(dpi * aspect, present.dpi_down)
    if (across, down) == (present.dpi, present.dpi_down):
        return present
    if aspect == 1:
        square = present.dpi_down if down == present.dpi_down else across
        return replace(present, dpi=square, vertical_dpi=None)
    down = min(max(down, math.ceil(across / MAX_ASPECT) + 1), math.floor(across * MAX_ASPECT) - 1)
    return replace(present, dpi=across, vertical_dpi=down)


def _judge_rotation(present: int, likeliest: int, chance: float) -> Judgement:
    if chance < SURE_ROTATION:
        return Judgement.UNSURE
    return Judgement.FITS if likeliest == present else Judgement.WRONG


def _judge_polarity(invert: bool, fingers: list[list[Clues]]) -> Judgement:
    darkness = np.mean([np.mean([touch.darkness for touch in finger]) for finger in fingers])
    if abs(darkness) < max(SURE_DARKNESS, SURE_DARKNESS_OF_ONE_FINGER / math.sqrt(len(fingers))):
        return Judgement.UNSURE
    has_bright_ridges = darkness < 0
    return Judgement.FITS if invert == has_bright_ridges else Judgement.WRONG


def propose(
    touches: Sequence[Clues], present: ScannerSettings, usual: UsualRidges = USUAL_RIDGES
) -> Proposal:
    """Judge the present settings by LEAST_TOUCHES or more."""
    chances = np.mean([touch.rotations for touch in touches], axis=0)
    likeliest_rotation = 90 * int(chances.argmax())
    rotation_chance = float(chances.max())
    rotation = _judge_rotation(present.rotation, likeliest_rotation, rotation_chance)
    fingers = _fingers(touches)
    polarity = _judge_polarity(present.invert, fingers)

    across_px, down_px = _mean_periods(fingers)
    lies_sideways = likeliest_rotation in (90, 270)
    usual_aspect = 1 / usual.elongation if lies_sideways else usual.elongation
    aspect, aspect_judgement, measured_aspect = _choose_aspect(
        present.dpi_down / present.dpi, down_px / across_px / usual_aspect, len(fingers)
    )
    period_across_px = math.sqrt(across_px * down_px / aspect)
    measured_dpi = Estimate.around(DEFAULT_DPI * period_across_px / usual.period_px, COMMON_SPACING)
    dpi, resolution = _choose_dpi(present, aspect, measured_dpi)

    settings = replace(
        _with_resolution(present, dpi, aspect),
        rotation=likeliest_rotation if rotation is Judgement.WRONG else present.rotation,
        invert=not present.invert if polarity is Judgement.WRONG else present.invert,
    )
    return Proposal(
        settings=settings,
        fingers=len(fingers),
        resolution=resolution,
        aspect=aspect_judgement,
        rotation=rotation,
        polarity=polarity,
        measured_dpi=measured_dpi,
        measured_aspect=measured_aspect,
        likeliest_rotation=likeliest_rotation,
        rotation_chance=rotation_chance,
    )
