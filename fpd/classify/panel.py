"""A ridge flow in, the votes of the chosen experts on each way up that it may lie out."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fpd.classify.evidence import Evidence
from fpd.classify.expert import Expert, Vote
from fpd.classify.orientation_net import OrientationNetExpert
from fpd.ridges.flow import Flow

UPRIGHT_ODDS = 3.0  # the network was taught a turned print far more often than a scanner sees one
LEAST_CHANCE = 0.1  # of a way up that is still worth a vote


def load_expert(name: str, models: Path) -> Expert:
    """`region-knn` is RegionKnnExpert of region_knn.py. Only the experts in use are imported."""
    module = importlib.import_module(f"fpd.classify.{name.replace('-', '_')}")
    expert: Expert = getattr(module, f"{name.title().replace('-', '')}Expert")(models)
    return expert


@dataclass(frozen=True)
class Ballot:
    """The votes on a print turned upright from one way up, and the chance that this was the way."""

    chance: float
    evidence: Evidence
    votes: dict[str, Vote | None]


class Panel:
    def __init__(self, experts: Sequence[str], models: Path) -> None:
        self._compass = OrientationNetExpert(models)
        self._experts = {
            name: self._compass if name == "orientation-net" else load_expert(name, models)
            for name in experts
        }

    def poll(self, flow: Flow, image: NDArray[np.uint8] | None = None) -> list[Ballot]:
        """Likeliest first; nearly always just one."""
        as_it_lies = Evidence(flow, image)
        odds = self._compass.quarter_turns(as_it_lies) * (UPRIGHT_ODDS, 1, 1, 1)
        odds[odds < LEAST_CHANCE * odds.sum()] = 0
        ballots = []
        for quarters in np.argsort(-odds)[: np.count_nonzero(odds)].tolist():
            evidence = as_it_lies
            if quarters:
                upright = None if image is None else np.rot90(image, -quarters).copy()
                evidence = Evidence(flow.turned(-quarters), upright)
            votes = {name: expert.vote(evidence) for name, expert in self._experts.items()}
            ballots.append(Ballot(float(odds[quarters] / odds.sum()), evidence, votes))
        return ballots
