"""Converts one finger's minutiae between a standard record's form and a template at 500 dpi."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpd.match.placement import placed
from fpd.match.template import (
    FULL_QUALITY,
    MAX_RECORD_SIDE_PX,
    MINUTIA,
    TURN_STEPS,
    USUAL_QUALITY,
    Kind,
    Template,
)

PX_PER_CM = 197  # 500 dpi
PLAUSIBLE_PX_PER_CM = range(39, 1576)  # 100 to 4,000 dpi
BEST_QUALITY = 100  # in every edition
NOT_REPORTED = 254  # the later editions' code; 255 says that measuring failed
KIND_SHIFT = 14  # the kind lies above the bits of x

_FIELDS = [("kind_and_x", ">u2"), ("y", ">u2"), ("angle", "u1"), ("quality", "u1")]
STORED_MINUTIA = {5: np.dtype(_FIELDS[:-1]), 6: np.dtype(_FIELDS)}  # by its bytes
_COORDINATE = (1 << KIND_SHIFT) - 1


class Scan(NamedTuple):
    """The image that a record's minutiae were found in."""

    width: int
    height: int
    x_px_per_cm: int
    y_px_per_cm: int


def _qualities(stored: NDArray[np.void]) -> NDArray[np.float64]:
    """Give the qualities from 0 to 1, in the maker's order, which is all that matching uses of them."""
    has_qualities = stored.dtype == STORED_MINUTIA[6]
    values = stored["quality"].astype(float) if has_qualities else np.zeros(len(stored))
    stated = values[values < NOT_REPORTED]
    if not stated.any():  # the earlier editions' code for "not reported" is 0
        return np.full(len(stored), USUAL_QUALITY)
    if stated.max() > BEST_QUALITY:  # against the standards, the maker uses the whole byte
        return values / 255
    return np.where(values < NOT_REPORTED, values, np.median(stated)) / BEST_QUALITY


def _at_500_dpi(coordinates: NDArray[np.uint16], side: int, px_per_cm: int) -> tuple[NDArray[np.int64], int]:
    """Scale one axis's coordinates and the image's side. Margins that no template can hold are cut off."""
    scale = PX_PER_CM / px_per_cm
    side = max(round(side * scale), 1)
    scaled = np.minimum(np.rint(coordinates * scale), side - 1).astype(np.int64)
    if (scaled >= MAX_RECORD_SIDE_PX).any():
        scaled -= scaled.min()
    if (scaled >= MAX_RECORD_SIDE_PX).any():
        raise ValueError(f"minutiae that lie {scaled.max() / PX_PER_CM:.0f} cm apart are not of one finger")
    return scaled, min(side, MAX_RECORD_SIDE_PX)


def to_template(stored: NDArray[np.void], scan: Scan, steps_in_a_turn: int) -> Template:
    """Make a template of minutiae of either STORED_MINUTIA. Their angles turn anticlockwise, unlike ours."""
    if scan.x_px_per_cm not in PLAUSIBLE_PX_PER_CM or scan.y_px_per_cm not in PLAUSIBLE_PX_PER_CM:
        stated = f"{scan.x_px_per_cm} by {scan.y_px_per_cm} pixels a centimetre"
        raise ValueError(f"a resolution of {stated} is not a scanner's; 500 dpi is {PX_PER_CM}")
    x = stored["kind_and_x"] & _COORDINATE
    y = stored["y"] & _COORDINATE
    if (x > scan.width).any() or (y > scan.height).any():
        raise ValueError(f"a minutia lies outside the image of {scan.width} by {scan.height} pixels")
    kinds = stored["kind_and_x"] >> KIND_SHIFT
    if (kinds > Kind.BIFURCATION).any():
        raise ValueError("a minutia is of type 3, which the standards do not define")
    minutiae = np.empty(len(stored), MINUTIA)
    minutiae["x"], width = _at_500_dpi(x, scan.width, scan.x_px_per_cm)
    minutiae["y"], height = _at_500_dpi(y, scan.height, scan.y_px_per_cm)
    minutiae["angle"] = np.rint(stored["angle"] * (-TURN_STEPS / steps_in_a_turn)) % TURN_STEPS
    minutiae["kind"] = kinds
    minutiae["quality"] = np.rint(_qualities(stored) * FULL_QUALITY)
    return Template(width, height, minutiae)


def to_stored(template: Template) -> NDArray[np.void]:
    """Give a template's minutiae as ISO/IEC 19794-2:2005 holds them."""
    minutiae = placed(template)
    stored = np.empty(len(minutiae), STORED_MINUTIA[6])
    stored["kind_and_x"] = minutiae["kind"].astype(int) << KIND_SHIFT | minutiae["x"]
    stored["y"] = minutiae["y"]
    stored["angle"] = -minutiae["angle"].astype(int) % TURN_STEPS
    qualities = np.rint(minutiae["quality"] / (FULL_QUALITY / BEST_QUALITY))
    stored["quality"] = qualities.clip(1, BEST_QUALITY)  # 0 is "not reported"
    return stored
