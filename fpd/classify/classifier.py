"""Classifies a frame, a ridge map or a stored orientation field."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fpd.classify.decision import Floors, View, decide, merits
from fpd.classify.ensemble import Ensemble
from fpd.classify.expert import SHIPPED_MODELS
from fpd.classify.fusion import Fusion
from fpd.config import Config
from fpd.defaults import (
    DEFAULT_BIN_ERROR,
    DEFAULT_EXPERTS,
    DEFAULT_RULE,
    EXPERTS,
    MAX_BIN_ERROR,
    RULES,
)
from fpd.quality.faults import fault_of
from fpd.quality.rating import Traits, shipped_rater
from fpd.quality.several_fingers import seam_network
from fpd.quality.skin import Skin, restorer
from fpd.ridges.orientation_field import OrientationField
from fpd.ridges.restorer import MODEL as RESTORER_MODEL
from fpd.ridges.ridge_map import RidgeMap, map_ridges
from fpd.verdict import CLASSES, Verdict
from sensor.frame import Frame


@dataclass(frozen=True)
class Assessment:
    """A verdict with what it rests on."""

    verdict: Verdict
    flow: OrientationField  # restored, unless the frame was rejected
    merits: NDArray[np.float64]  # for each class, the highest floor at which it remains


def _check_known(name: str, known: Sequence[str]) -> None:
    if name not in known:
        raise ValueError(f"{name!r} is not one of {', '.join(known)}")


def _version(experts: list[str], rule: str, bin_error: float, models: Path) -> str:
    settings = (experts, rule, float(bin_error))
    digest = hashlib.sha256(repr(settings).encode())
    for path in sorted([*models.iterdir(), RESTORER_MODEL], key=lambda path: path.name):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()[:12]


class Classifier:
    """Holds the models, and gives prints their verdicts.

    `version` changes with anything that can change a print's classes: the models, or these settings.
    """

    def __init__(
        self,
        experts: Sequence[str] | None = None,
        rule: str | None = None,
        bin_error: float = DEFAULT_BIN_ERROR,
        models: Path = SHIPPED_MODELS,
    ) -> None:

        experts = sorted(set(experts or DEFAULT_EXPERTS))
        self._rule = rule or DEFAULT_RULE
        _check_known(self._rule, RULES)
        for expert in experts:
            _check_known(expert, EXPERTS)
        if not 0 <= bin_error <= MAX_BIN_ERROR:
            raise ValueError(f"bin_error must be from 0 to {MAX_BIN_ERROR}, not {bin_error}")
        seam_network()  # a damaged model must fail the start, and not every touch
        self._rater = shipped_rater()
        self.restorer = restorer()
        self.ensemble = Ensemble(experts, models)
        self.floors = Floors.load(models)
        self._fusion = Fusion.load(models)
        self._floor = self.floors.at(bin_error)
        self.version = _version(experts, self._rule, bin_error, models)

    @classmethod
    def configured(cls, config: Config) -> Self:
        return cls(config.experts, config.rule, config.bin_error)

    def classify(self, frame: Frame) -> Verdict:
        return self.assess(map_ridges(frame)).verdict

    def classify_ridges(self, ridge_map: RidgeMap) -> tuple[Verdict, OrientationField]:
        """Give the verdict, and the orientation field that was judged."""
        assessment = self.assess(ridge_map)
        return assessment.verdict, assessment.flow

    def classify_flow(self, flow: OrientationField, image: NDArray[np.uint8] | None = None) -> Verdict:
        """Classify a field, and neither reject nor rate it. Without the image, some experts abstain."""
        return self._assess_flow(flow, image).verdict

    def assess(self, ridge_map: RidgeMap) -> Assessment:
        """Check, restore, classify and rate a print."""
        skin = Skin(ridge_map)
        if fault := fault_of(skin):
            return Assessment(Verdict.rejected(fault), ridge_map.flow, np.zeros(len(CLASSES)))
        restored = skin.restored
        assessment = self._assess_flow(restored, ridge_map.image)
        quality = self._rater.rate(Traits.of(restored, ridge_map.spectrum))
        return replace(assessment, verdict=replace(assessment.verdict, quality=quality))

    def _assess_flow(self, flow: OrientationField, image: NDArray[np.uint8] | None) -> Assessment:
        ways_up = self.ensemble.vote(flow, image)
        probabilities = self._fusion.fuse_ways_up(self._rule, [(way.chance, way.votes) for way in ways_up])
        (class_merits,) = merits(probabilities[None], [View.of(ways_up[0].expert_input)])
        return Assessment(decide(probabilities, class_merits >= self._floor), flow, class_merits)
