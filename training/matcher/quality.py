"""Trains the network that tells a true minutia from a false one.

Spirals are model-labelled: one is true if another impression, clear at that place, has it too.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.interpolate import RBFInterpolator

from fpd.match.entry import make_query
from fpd.match.scoring import score
from fpd.match.template import TEXTURE_CELL_PX
from training.errors import TrainingError
from training.matcher.fitting import dense, descend, save, to_network
from training.matcher.prints import ROLLED, PrintSpirals, find_all_spirals, imitate_touches
from training.matcher.touches import spoiled
from training.training_set import TrainingSet

SURE_SCORE = 70  # from here on, the pairing of minutiae can be trusted
SAME_PLACE_PX = 8.0  # about one ridge
SAME_DIRECTION = np.radians(25)
ANCHORED_PX = 70.0  # further from a paired minutia, the warp is a guess
CLEAR = 110  # of 255; where the other print is less clear, a missing spiral proves nothing
ROLLED_WEIGHT = 0.3  # ink on card is not what the product sees
HIDDEN = (48, 24)
STEPS = 2500
BATCH = 2048


def _seen_again(
    first: PrintSpirals, second: PrintSpirals, anchors: NDArray[np.float64]
) -> NDArray[np.float64]:
    """For each spiral of the first print: 1 or 0, or NaN if the second can't tell."""
    ours = first.spirals
    theirs = second.spirals
    spline = RBFInterpolator(anchors[:, :2], anchors[:, 2:], smoothing=3000)
    places, tips = (
        spline(np.column_stack([points.real, points.imag])) @ [1, 1j]
        for points in (ours.places, ours.places + ours.directions)
    )
    twists = np.abs(np.angle((tips - places)[:, None] * theirs.directions.conj()))
    gaps = np.abs(places[:, None] - theirs.places)
    seen = ((gaps < SAME_PLACE_PX) & (twists < SAME_DIRECTION)).any(axis=1)
    clarity = np.pad(second.texture[2], 1)
    rows, columns = (
        np.clip(px // TEXTURE_CELL_PX + 1, 0, cells - 1).astype(int)
        for px, cells in zip((places.imag, places.real), clarity.shape, strict=True)
    )
    anchored = np.abs(ours.places[:, None] - anchors[:, :2] @ [1, 1j]).min(axis=1) < ANCHORED_PX
    return np.where(anchored & (clarity[rows, columns] > CLEAR), seen, np.nan)


def _examples(impressions: list[PrintSpirals]) -> Iterator[NDArray[np.float64]]:
    """Rows of signs, label and weight."""
    templates = [impression.template() for impression in impressions]
    queries = list(map(make_query, templates))
    entries = [query.entry for query in queries]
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


def train(training_set: TrainingSet, folder: Path) -> None:
    fingers = defaultdict(list)
    prints = find_all_spirals(training_set)
    for impression in prints:
        fingers[impression.scanner, impression.finger].append(impression)
    with_poorer_copies = map(list, zip(prints, imitate_touches(training_set, spoiled), strict=False))
    groups = [*fingers.values(), *with_poorer_copies]
    examples = [rows for impressions in groups for rows in _examples(impressions)]
    if not examples:
        raise TrainingError(
            "no two impressions of any finger match. Are the columns `finger` and `dpi` right?"
        )
    table = torch.from_numpy(np.concatenate(examples)).float()
    mean = table[:, :-2].mean(dim=0)
    spread = table[:, :-2].std(dim=0)
    torch.manual_seed(training_set.seed)
    model = dense(len(mean), *HIDDEN, 1)

    def loss(_: float) -> torch.Tensor:
        batch = table[torch.randint(len(table), (BATCH,))]
        logits = model((batch[:, :-2] - mean) / spread)[:, 0]
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, batch[:, -2], batch[:, -1])

    descend(model, loss, training_set.size.scaled(STEPS), 1e-2, "Training the minutiae's quality")
    save(to_network(model, mean, spread), folder, "quality")
