"""The votes of held-out experts on the prints of their fold. The fusion and the figures come from these."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rich.progress import track

from fpd.classify.decision import View
from fpd.classify.ensemble import Ensemble
from fpd.classify.expert import Vote
from fpd.classify.fusion import Fusion
from fpd.defaults import DEFAULT_EXPERTS, EXPERTS
from fpd.quality.faults import fault_of
from fpd.quality.skin import Skin
from fpd.ridges.orientation_field import OrientationField
from fpd.ridges.ridge_map import map_ridges
from fpd.verdict import CLASSES, Reason
from training.augmentation import Variety, impressions_of
from training.hard_touches import PLACINGS, hard_touch
from training.prints import ListedPrint

IMITATED_SCANS = 4  # of each rolled print; with one, the luck of the draw moves the class sets
FLAT_SCAN = Variety(turn_degrees=12, flat_share=1)


@dataclass(frozen=True, eq=False)
class PrintVotes:
    """`votes` has an item for each way up that the print may lie, with its chance in `chances`."""

    listed: ListedPrint
    fault: Reason | None
    view: View
    chances: list[float]
    votes: list[dict[str, Vote]]  # without the experts that abstained
    is_hard: bool = False  # a hard touch that was made from the listed print

    def fused(self, fusion: Fusion, rule: str, experts: Collection[str]) -> NDArray[np.float64]:
        chosen = [{name: votes[name] for name in experts if name in votes} for votes in self.votes]
        return fusion.fuse_ways_up(rule, zip(self.chances, chosen, strict=True))


@dataclass(frozen=True)
class FoldVotes:
    """By experts that saw no print of the fold."""

    rolled: list[PrintVotes]
    imitated: list[PrintVotes]  # on imitated flat scans of the rolled prints
    live: list[PrintVotes]


def _vote(
    ensemble: Ensemble,
    listed: ListedPrint,
    flow: OrientationField,
    image: NDArray[np.uint8] | None = None,
    fault: Reason | None = None,
) -> PrintVotes:
    ways_up = ensemble.vote(flow, image)
    votes = [{name: vote for name, vote in way.votes.items() if vote is not None} for way in ways_up]
    return PrintVotes(listed, fault, View.of(ways_up[0].expert_input), [way.chance for way in ways_up], votes)


def _vote_on_imitations(
    ensemble: Ensemble, listed: ListedPrint, flow: OrientationField, seed: int
) -> Iterator[PrintVotes]:
    rng = listed.rng(seed)
    for scan in impressions_of(flow, IMITATED_SCANS, FLAT_SCAN, rng):
        if rng.random() < 0.5:
            yield _vote(ensemble, listed.mirrored(), scan.mirrored())
        else:
            yield _vote(ensemble, listed, scan)


@cache  # every other fold's fusion learns from them
def vote_on_fold(prints: tuple[ListedPrint, ...], models: Path, seed: int | None) -> FoldVotes:
    """On restored fields, as in the product. Flat scans are imitated only with a `seed`."""
    ensemble = Ensemble(EXPERTS, models)
    fold = FoldVotes([], [], [])
    for listed in track(prints, "Voting", transient=True):
        skin = Skin(map_ridges(listed.frame()))
        votes = _vote(ensemble, listed, skin.restored, skin.ridge_map.image, fault_of(skin))
        (fold.rolled if listed.labels else fold.live).append(votes)
        if listed.labels and seed is not None:
            fold.imitated.extend(_vote_on_imitations(ensemble, listed, skin.restored, seed))
    return fold


@cache
def vote_on_hard_touches(
    prints: tuple[ListedPrint, ...], models: Path, seed: int, each: int = len(PLACINGS)
) -> list[PrintVotes]:
    """With the default experts only. Touches that are rejected, and those of such prints, are left out."""
    ensemble = Ensemble(DEFAULT_EXPERTS, models)
    voted = []
    for listed in track(prints, "Voting on hard touches", transient=True):
        whole = Skin(map_ridges(listed.frame()))
        if fault_of(whole):
            continue
        rng = listed.rng(seed)
        for place in PLACINGS[:each]:
            skin = Skin(map_ridges(hard_touch(whole.ridge_map, whole.restored, place(rng), rng)))
            if not fault_of(skin):
                voted.append(replace(_vote(ensemble, listed, skin.restored), is_hard=True))
    return voted


def upright_votes(voted: Sequence[PrintVotes]) -> NDArray[np.float64]:
    """(prints, EXPERTS, classes). An abstention is even odds."""
    even = np.full(len(CLASSES), 1 / len(CLASSES))
    return np.array([[one.votes[0].get(name, even) for name in EXPERTS] for one in voted])
