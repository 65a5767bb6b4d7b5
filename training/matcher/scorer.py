"""Trains the networks that weigh the evidence of two images: one with the ridges' phases, one without.

The strangers that they learn from have a mirrored probe. So the scale is set by pairs that they never saw.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import softplus

from fpd.match.model import Perceptron
from fpd.match.patch import cut_patch
from fpd.match.scoring import RIDGE_SCORER, TEXTURE_SCORER, ridge_features, texture_features
from fpd.verdict import CLASSES
from sensor.synthetic.prints import draw_print
from training.matcher.calibration import TAIL_MARGIN, calibrate
from training.matcher.fitting import dense, descend, save, to_network
from training.matcher.impressions import mirrored
from training.matcher.prints import ROLLED, PrintSpirals, find_all_spirals, imitate_touches, template_of
from training.matcher.touches import dragged, on_a_small_sensor, spoiled
from training.matcher.trials import Pairs, Side, examine, mates, same_scanner, some, strangers
from training.training_set import Size, TrainingSet

NETWORKS = 3
HIDDEN = 48  # in one layer, so that the output stays about linear where the scale is extrapolated
STEPS = 900
BATCH = 1024
STRANGERS_WEIGHT = 30.0  # of all strangers against all mates: a false match is the worse error
WORST_STRANGERS_WEIGHT = 3000.0  # two images are decided further out in the tail than records are
WORST_KIND_POWER = 4  # of the mean over the kinds' costs, since the scale has to hold for the worst
GAIN = 3.0  # log odds for each unit of the network's output, so that small weights span the range
OTHER_SCANNERS_SHARE = 0.05  # strangers from one scanner share its faults, and are the harder ones
HARD_SHARE = 0.005  # the other strangers cost next to nothing
MINING_STEPS = 30  # between two searches for the hard ones
# Pairs of each kind.
MATES = 6_000
STRANGERS = 100_000
CALIBRATION_PAIRS = 120_000
RIDGE_MARGIN = 1.3  # the tail of that scorer widens more; with the usual margin it reaches the scale at 60
SYNTHETIC_FINGERS = 30  # of each class
FIRST_SYNTHETIC = 50_000  # far from the numbers that tests and the demonstration use

Rows = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class ImageTrainingSet:
    """The lists have an item for each kind of pair."""

    mates: Rows
    strangers: list[Rows]
    calibration: list[Rows]


@dataclass(frozen=True, eq=False)
class _Prints:
    """Prints in one condition."""

    plain: Side
    mirrored: Side

    @classmethod
    def of(cls, prints: list[PrintSpirals]) -> "_Prints":
        patches = [cut_patch(one.template()) for one in prints]
        return cls(Side.of(patches, lambda patch: patch), Side.of(patches, mirrored))


def _look_alikes(size: Size) -> tuple[Rows, Rows]:
    """Mates and strangers among synthetic fingers. Those of a class share their flow, as twins' may."""
    numbers = range(FIRST_SYNTHETIC, FIRST_SYNTHETIC + 1 + size.scaled(SYNTHETIC_FINGERS))
    same = []
    different = []
    for pattern in CLASSES:
        frames = [draw_print(pattern, number, impression) for number in numbers for impression in range(2)]
        side = Side.of([cut_patch(template_of(frame)) for frame in frames], lambda patch: patch)
        fingers = np.repeat(numbers, 2)
        is_same = np.equal.outer(fingers, fingers)
        same.append(examine(side, side, is_same & ~np.eye(len(frames), dtype=bool)))
        different.append(examine(side, side, ~is_same))
    return np.concatenate(same), np.concatenate(different)


def draw_pairs(training_set: TrainingSet) -> ImageTrainingSet:
    rng = np.random.default_rng(training_set.seed)
    prints = find_all_spirals(training_set)
    flat = [one for one in prints if one.scanner != ROLLED]
    rolled = [one for one in prints if one.scanner == ROLLED]
    whole = _Prints.of(flat)
    inked = _Prints.of(rolled)
    bent, poor, small = (
        _Prints.of(imitate_touches(training_set, way)) for way in (dragged, spoiled, on_a_small_sensor)
    )
    other_small = _Prints.of(imitate_touches(training_set, on_a_small_sensor, draw=1))
    alike = same_scanner(flat)
    flat_pairs = mates(flat), strangers(flat) & (alike | (rng.random(alike.shape) < OTHER_SCANNERS_SHARE))
    of_flat = [(whole, whole), (bent, whole), (whole, bent), (poor, whole), (poor, poor)]
    of_flat += [(small, whole), (whole, small), (small, small), (other_small, small)]
    kinds = [(*sides, *flat_pairs) for sides in of_flat]
    kinds.append((inked, inked, mates(rolled), strangers(rolled)))

    def draw(probes: Side, enrolled: _Prints, pairs: Pairs, count: int) -> Rows:
        return examine(probes, enrolled.plain, some(pairs, count, rng))

    of_mates = [draw(probes.plain, enrolled, same, MATES) for probes, enrolled, same, _ in kinds]
    of_strangers = [
        draw(probes.mirrored, enrolled, others, STRANGERS) for probes, enrolled, _, others in kinds
    ]
    synthetic_mates, synthetic_strangers = _look_alikes(training_set.size)
    return ImageTrainingSet(
        np.concatenate([*of_mates, synthetic_mates]),
        [*of_strangers, synthetic_strangers],
        [draw(probes.plain, enrolled, others, CALIBRATION_PAIRS) for probes, enrolled, _, others in kinds],
    )


def _fit_log_odds(of_mates: Rows, of_strangers: list[Rows], seed: int, steps: int) -> Perceptron:
    """Logistic regression through one small layer, from a scorer's inputs. The output is in units of GAIN."""
    both = torch.from_numpy(np.concatenate([of_mates, *(inputs[::12] for inputs in of_strangers)]))
    mean = both.mean(dim=0)
    spread = both.std(dim=0) + 0.01
    same = (torch.from_numpy(of_mates) - mean) / spread
    kinds = [(torch.from_numpy(inputs) - mean) / spread for inputs in of_strangers]
    torch.manual_seed(seed)
    model = dense(len(mean), HIDDEN, 1)
    hardest = kinds

    @torch.no_grad()
    def hardest_of(inputs: torch.Tensor) -> torch.Tensor:
        outputs = torch.cat([model(part)[:, 0] for part in torch.split(inputs, 4 * BATCH)])
        return inputs[outputs.topk(math.ceil(HARD_SHARE * len(inputs))).indices]

    def loss(progress: float) -> torch.Tensor:
        nonlocal hardest
        if round(progress * steps) % MINING_STEPS == 0:
            hardest = list(map(hardest_of, kinds))
        missed = softplus(-GAIN * model(same[torch.randint(len(same), (2 * BATCH,))])).mean()
        costs = torch.stack([HARD_SHARE * softplus(GAIN * model(inputs)).mean() for inputs in hardest])
        worst = (costs.double().pow(WORST_KIND_POWER).mean() + 1e-60).pow(1 / WORST_KIND_POWER)
        total: torch.Tensor = missed + WORST_STRANGERS_WEIGHT * worst
        return total

    descend(model, loss, steps, 2e-2, "Training a scorer")
    return to_network(model, mean, spread)


def _mean_of(networks: list[Perceptron]) -> Perceptron:
    """One wider network. Each of them has its own few strangers that it rates too highly."""
    hidden, outputs = zip(*(network.layers for network in networks), strict=True)
    weights = [layer[:-1] / len(networks) for layer in outputs]
    bias = np.mean([layer[-1] for layer in outputs], axis=0)
    return Perceptron((np.hstack(hidden), np.vstack([*weights, bias])))


def train(training_set: TrainingSet, folder: Path) -> None:
    pairs = draw_pairs(training_set)
    steps = training_set.size.scaled(STEPS)
    seeds = range(training_set.seed, training_set.seed + NETWORKS)
    scorers = (RIDGE_SCORER, ridge_features, RIDGE_MARGIN), (TEXTURE_SCORER, texture_features, TAIL_MARGIN)
    for name, features, margin in scorers:
        same = features(pairs.mates)
        different = list(map(features, pairs.strangers))
        scorer = _mean_of([_fit_log_odds(same, different, seed, steps) for seed in seeds])
        save(calibrate(scorer, [features(rows) for rows in pairs.calibration], margin), folder, name)
