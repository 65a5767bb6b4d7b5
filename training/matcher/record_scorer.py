"""Trains the networks that score comparisons with records, on the scale of false-match rates.

The scale has to hold for the worst kind of record, so every other kind pays for that one's look-alikes.
The loss therefore follows the worst kinds, and asks that the best strangers of all kinds score alike.
"""

import math
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import softplus

from fpd.match.model import Perceptron
from fpd.match.scoring import RECORD_SCORERS
from training.matcher.calibration import calibrate
from training.matcher.fitting import dense, descend, save, to_network
from training.matcher.makers import extract_all
from training.matcher.record_pairs import RecordTrainingSet, draw_record_pairs
from training.matcher.scorer import BATCH, GAIN, STRANGERS_WEIGHT
from training.training_set import TrainingSet

HIDDEN = 48  # in one layer, so that the output stays about linear where the scale is extrapolated
STEPS = 1500
HARD_SHARE = 0.025  # the other strangers are easy and cost next to nothing
TOP_SHARE = 0.002  # those on either side of a score of 30, where the extrapolation starts
LEVELLING_WEIGHT = 2.0  # brings the kinds within a few points of each other
WORST_KIND_POWER = 8  # of the mean over the kinds' costs: 1 is the plain mean, and infinity the worst alone
# Of score. The first is room for makers whose records look alike twice as often as those of any kind that
# was tried. Two records have no ridges to compare, so fingers of one hand need as much again.
MARGINS = {RECORD_SCORERS[1]: 3.0, RECORD_SCORERS[2]: 6.0}


def _judge_strangers(model: torch.nn.Module, inputs: torch.Tensor) -> torch.Tensor:
    """Their mean cost, and the mean output for the best of them."""
    with torch.no_grad():
        hardest = model(inputs)[:, 0].topk(math.ceil(HARD_SHARE * len(inputs))).indices
    outputs = model(inputs[hardest])
    cost = softplus(GAIN * outputs).sum() / len(inputs)
    top = outputs[: math.ceil(TOP_SHARE * len(inputs))].mean()
    return torch.stack([cost, top])


def _fit_log_odds(pairs: RecordTrainingSet, seed: int, steps: int) -> Perceptron:
    """The output is in units of GAIN."""
    sample = torch.from_numpy(np.concatenate([pairs.mates, np.concatenate(pairs.strangers)[::5]]))
    mean = sample.mean(dim=0)
    spread = sample.std(dim=0) + 0.01
    same = (torch.from_numpy(pairs.mates) - mean) / spread
    kinds = [(torch.from_numpy(inputs) - mean) / spread for inputs in pairs.strangers]
    torch.manual_seed(seed)
    model = dense(len(mean), HIDDEN, 1)

    def loss(_: float) -> torch.Tensor:
        missed = softplus(-GAIN * model(same[torch.randint(len(same), (BATCH,))])).mean()
        costs, tops = torch.stack([_judge_strangers(model, inputs) for inputs in kinds]).T
        worst = costs.pow(WORST_KIND_POWER).mean().pow(1 / WORST_KIND_POWER)
        total: torch.Tensor = missed + STRANGERS_WEIGHT * worst + LEVELLING_WEIGHT * tops.var()
        return total

    descend(model, loss, steps, 2e-2, "Training a scorer of records")
    return to_network(model, mean, spread)


def _with_margin(scorer: Perceptron, margin: float) -> Perceptron:
    *earlier, last = scorer.layers
    lowered = last.copy()
    lowered[-1] -= margin
    return Perceptron((*earlier, lowered))


def train(training_set: TrainingSet, folder: Path) -> None:
    extracted = extract_all([*training_set.live, *training_set.rolled])
    for name, pairs in draw_record_pairs(extracted, training_set.seed).items():
        scorer = _fit_log_odds(pairs, training_set.seed, training_set.size.scaled(STEPS))
        save(_with_margin(calibrate(scorer, pairs.calibration), MARGINS[name]), folder, name)
