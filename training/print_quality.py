"""Fits a print's quality to the scores that it gets against the other touches of its finger.

Misses are too rare to fit to. On held-out scanners, a fit to the scores foretold them better.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from rich.progress import track

from fpd.match.comparison import compare
from fpd.match.extraction import extract_template
from fpd.quality.rating import MODEL, Rater, Traits
from fpd.ridges.restorer import Restorer
from fpd.ridges.ridge_map import map_ridges
from training.prints import ListedPrint
from training.training_set import TrainingSet

LOWEST_SCORE = 20.0  # lower ones are all chance, and their logarithms would outweigh the rest
DECIMALS = 4  # further ones differ between processors


@dataclass(frozen=True)
class ScoredPrint:
    """A print, and its score against each other touch of its finger on its scanner."""

    traits: Traits
    scores: dict[ListedPrint, float]


def _score_finger(touches: Sequence[ListedPrint], restorer: Restorer) -> dict[ListedPrint, ScoredPrint]:
    traits = {}
    templates = {}
    for listed in touches:
        ridge_map = map_ridges(listed.frame())
        if ridge_map.flow.mask.any():
            restored = restorer.restore(ridge_map)
            traits[listed] = Traits.of(restored, ridge_map.spectrum)
            templates[listed] = extract_template(ridge_map, restored)
    scored = {}
    for listed, template in templates.items():
        scores = {mate: compare(template, templates[mate]) for mate in templates if mate != listed}
        if scores:
            scored[listed] = ScoredPrint(traits[listed], scores)
    return scored


def score_mates(prints: Sequence[ListedPrint]) -> dict[ListedPrint, ScoredPrint]:
    """Blank frames are left out, and so are prints without a mate."""
    fingers = defaultdict(list)
    for listed in prints:
        fingers[listed.source, listed.finger].append(listed)
    restorer = Restorer()
    scored: dict[ListedPrint, ScoredPrint] = {}
    for touches in track(fingers.values(), "Comparing mates", transient=True):
        scored |= _score_finger(touches, restorer)
    return scored


def fit_rater(prints: Sequence[ScoredPrint]) -> Rater:
    inputs = [(*one.traits, 1.0) for one in prints]
    targets = [np.log(np.maximum(list(one.scores.values()), LOWEST_SCORE)).mean() for one in prints]
    *weights, bias = np.linalg.lstsq(inputs, targets)[0].round(DECIMALS).tolist()
    return Rater(tuple(weights), bias)


def train(training_set: TrainingSet, folder: Path) -> None:
    rater = fit_rater(list(score_mates(training_set.live).values()))
    (folder / MODEL.name).write_bytes(msgspec.json.encode(rater) + b"\n")
