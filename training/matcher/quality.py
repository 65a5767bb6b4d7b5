"""Prints in, the network that tells a true minutia from a false one out.

The labels are the matcher's own: a spiral is true if another impression, clear at that place, has it too.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.interpolate import RBFInterpolator

from fpd.match.entry import make_entry, make_query
from fpd.match.model import Network
from fpd.match.scoring import score
from fpd.match.template import TEXTURE_CELL_PX
from training.matcher.fitting import dense, descend, to_network
from training.matcher.prints import ROLLED, Print

SURE_SCORE = 70
SAME_PLACE_PX, SAME_DIRECTION = 8.0, np.radians(25)
ANCHORED_PX = 70.0  # further from a paired minutia, the warp is a guess
CLEAR = 110  # of 255
ROLLED_WEIGHT = 0.3  # ink on card is not what the product sees
HIDDEN, STEPS, BATCH = 32, 1500, 2048


def _seen_again(first: Print, second: Print, anchors: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each spiral of the first print: 1 or 0, or NaN if the second can't tell."""
    ours, theirs = first.spirals, second.spirals
    spline = RBFInterpolator(anchors[:, :2], anchors[:, 2:], smoothing=3000)
    places, tips = (
        spline(np.column_stack([points.real, points.imag])) @ [1, 1j]
        for points in (ours.places, ours.places + ours.directions)
    )
    twists = np.abs(np.angle((tips - places)[:, None] * theirs.directions.conj()))
    seen = ((np.abs(places[:, None] - theirs.places) < SAME_PLACE_PX) & (twists < SAME_DIRECTION)).any(axis=1)
    clarity = np.pad(second.texture[2], 1)
    rows, columns = (
        np.clip(px // TEXTURE_CELL_PX + 1, 0, cells - 1).astype(int)
        for px, cells in zip((places.imag, places.real), clarity.shape, strict=True)
    )
    anchored = np.abs(ours.places[:, None] - anchors[:, :2] @ [1, 1j]).min(axis=1) < ANCHORED_PX
    return np.where(anchored & (clarity[rows, columns] > CLEAR), seen, np.nan)


def _examples(impressions: list[Print]) -> Iterator[NDArray[np.float64]]:
    """Rows of signs, label and weight."""
    templates = [impression.template() for impression in impressions]
    queries, entries = list(map(make_query, templates)), list(map(make_entry, templates))
    for a, b in permutations(range(len(impressions)), 2):
        if score(queries[a].examine([entries[b]]))[0] < SURE_SCORE:
            continue
        ours, theirs = queries[a].pair(entries[b]).T
        paired = templates[a].minutiae[ours], templates[b].minutiae[theirs]
        anchors = np.column_stack([minutiae[axis] for minutiae in paired for axis in "xy"]).astype(float)
        labels = _seen_again(impressions[a], impressions[b], anchors)
        weight = ROLLED_WEIGHT if impressions[a].scanner == ROLLED else 1 / (len(impressions) - 1) ** 0.5
        rows = np.column_stack([impressions[a].spirals.signs, labels, np.full(len(labels), weight)])
        yield rows[~np.isnan(labels)]


def train_quality(prints: list[Print], seed: int = 0) -> Network:
    fingers = defaultdict(list)
    for impression in prints:
        fingers[impression.scanner, impression.finger].append(impression)
    examples = np.concatenate([rows for impressions in fingers.values() for rows in _examples(impressions)])
    table = torch.from_numpy(examples).float()
    mean, spread = table[:, :-2].mean(dim=0), table[:, :-2].std(dim=0)
    torch.manual_seed(seed)
    model = dense(len(mean), HIDDEN, 1)

    def loss(_: float) -> torch.Tensor:
        batch = table[torch.randint(len(table), (BATCH,))]
        logits = model((batch[:, :-2] - mean) / spread)[:, 0]
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, batch[:, -2], batch[:, -1])

    descend(model, loss, STEPS, 1e-2, "Training the minutiae's quality")
    return to_network(model, mean, spread)
