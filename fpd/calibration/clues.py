"""Reads in one touch all that it tells about the scanner."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fpd.calibration.polarity import ridge_darkness
from fpd.calibration.spacing import measure_spacing
from fpd.classify.expert import SHIPPED_MODELS
from fpd.classify.expert_input import ExpertInput
from fpd.classify.experts.orientation_net import OrientationNetExpert
from fpd.match.template import Template
from fpd.quality.faults import fault_of, find_fault
from fpd.quality.skin import Skin
from fpd.ridges.ridge_map import map_ridges
from fpd.verdict import Reason
from sensor.frame import Frame

# Their advice depends on settings that are not known yet.
_MISLEADING = (
    *(Reason.MOVE_UP, Reason.MOVE_DOWN, Reason.MOVE_LEFT, Reason.MOVE_RIGHT),
    Reason.WRONG_RESOLUTION,
)


@dataclass(frozen=True, eq=False)
class Clues:
    """All are of the scanner's own pixels, before any setting is applied."""

    across_px: float  # the ridges' period
    down_px: float
    rotations: NDArray[np.float64]  # the chances that `rotation` should be 0, 90, 180 and 270
    darkness: float  # from -1 for bright ridges to 1 for dark ones
    template: Template  # tells which touches are of one finger


def _reason_to_give(fault: Reason | None) -> Reason:
    return Reason.TOO_FEW_MINUTIAE if fault is None or fault in _MISLEADING else fault


class ClueFinder:
    """Holds the models that tell which way is up."""

    def __init__(self, models: Path = SHIPPED_MODELS) -> None:
        self._orientation_net = OrientationNetExpert(models)

    def find(self, pixels: NDArray[np.uint8]) -> Clues | Reason:
        """Give a touch's clues, or why it has none at any resolution."""
        spacing = measure_spacing(pixels)
        if spacing is None:
            return _reason_to_give(find_fault(map_ridges(Frame(pixels))))
        skin = Skin(spacing.ridge_map)
        if fault := fault_of(skin):
            return _reason_to_give(fault)
        rotations = self._orientation_net.quarter_turns(ExpertInput(skin.restored))
        darkness = ridge_darkness(spacing.ridge_map)
        return Clues(spacing.across_px, spacing.down_px, rotations, darkness, spacing.template)
