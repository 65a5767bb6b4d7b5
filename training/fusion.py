"""Fits the fusion's exponents to out-of-fold votes, and then the floors of the class sets."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from fpd.classify.decision import FLOORS_FILE
from fpd.classify.fusion import EXPONENTS_FILE, STACK_FILE, Fusion, Stack, exponents_key, log_factors
from fpd.classify.odds import softmax
from fpd.defaults import EXPERTS, RULES
from training.class_sets import Touches, fit_floors
from training.hard_touches import PLACINGS
from training.training_set import Size, TrainingSet, held_out_classifier
from training.votes import IMITATED_SCANS, FoldVotes, upright_votes, vote_on_fold, vote_on_hard_touches

# An expert that was asked for always has a say, and a lucky one cannot become certain.
EXPONENT_BOUNDS = 0.1, 4
TENTED_ADVANTAGE_BOUNDS = 0, 1


def _exponents(factors: NDArray[np.float64], targets: NDArray[np.float64], rule: str) -> list[float]:
    """Maximum likelihood, which is what calibrates the probabilities."""

    def loss(exponents: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        probabilities = softmax(exponents @ factors) + 1e-12
        right = probabilities * (targets > 0)
        wanted = right / right.sum(axis=1, keepdims=True)
        slope = np.einsum("pc,pfc->f", probabilities - wanted, factors)
        return -np.log(right.sum(axis=1)).sum(), slope

    count = factors.shape[1]
    bounds = [EXPONENT_BOUNDS] * count
    if rule == "weighted":
        bounds[-1] = TENTED_ADVANTAGE_BOUNDS
    best = minimize(loss, np.full(count, 1 / count), jac=True, bounds=bounds)
    return [round(exponent, 3) for exponent in best.x.tolist()]


def _subsets(experts: list[int]) -> Iterator[list[int]]:
    for size in range(1, len(experts) + 1):
        yield from map(list, combinations(experts, size))


def fit_fusion(folds: Sequence[FoldVotes]) -> Fusion:
    """On rolled prints and imitated flat scans in equal parts, since users have flat scans."""
    rolled = [one for fold in folds for one in fold.rolled]
    voted = IMITATED_SCANS * rolled + [one for fold in folds for one in fold.imitated]
    votes = upright_votes(voted)
    targets = np.array([one.listed.target for one in voted], float)
    has_voted = np.array([[name in one.votes[0] for name in EXPERTS] for one in voted])
    stack = Stack(votes[: len(rolled)], targets[: len(rolled)])

    # K-nn is calibrated with each half of the fingers as the neighbours of the other.
    halves = np.unique([one.listed.finger for one in voted], return_inverse=True)[1] % 2
    in_other_half = [halves[: len(rolled)] != half for half in (0, 1)]
    neighbours = [Stack(stack.votes[rows], stack.targets[rows]) for rows in in_other_half]

    exponents = {}
    for experts in _subsets(np.flatnonzero(has_voted.any(axis=0)).tolist()):
        names = [EXPERTS[index] for index in experts]
        by_half = [has_voted[:, experts].all(axis=1) & (halves == half) for half in (0, 1)]
        wanted = np.concatenate([targets[rows] for rows in by_half])
        for rule in RULES:
            factors = [
                log_factors(rule, votes[rows][:, experts], names, others)
                for rows, others in zip(by_half, neighbours, strict=True)
                if rows.any()
            ]
            exponents[exponents_key(rule, names)] = _exponents(np.concatenate(factors), wanted, rule)
    return Fusion(exponents, stack)


def train(training_set: TrainingSet, folder: Path) -> None:
    seed = training_set.seed
    hard_touches = 1 if training_set.size is Size.TRIAL else len(PLACINGS)
    folds = []
    voted = []
    for number in sorted({listed.fold for listed in training_set.rolled}):
        prints = tuple(p for p in (*training_set.rolled, *training_set.live) if p.fold == number)
        models = held_out_classifier(training_set.work, number)
        fold = vote_on_fold(prints, models, seed)
        folds.append(fold)
        voted += [*fold.rolled, *fold.live, *vote_on_hard_touches(prints, models, seed, hard_touches)]
    fusion = fit_fusion(folds)
    floors = fit_floors(Touches.of(voted, fusion))
    (folder / FLOORS_FILE).write_bytes(msgspec.json.encode(floors))
    (folder / EXPONENTS_FILE).write_bytes(msgspec.json.encode(fusion.exponents))
    np.savez_compressed(
        folder / STACK_FILE,
        votes=fusion.stack.votes.astype(np.float16),
        targets=fusion.stack.targets.astype(np.float16),
    )
