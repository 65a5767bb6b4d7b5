"""Rolled prints with labels and live prints without in, the orientation network out.

Live fingers are model-labelled: each is taught the class that the network gives to all its impressions
together, so an impression that hides the delta learns from those that show it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from fpd.classify.odds import MIRRORED_CLASSES
from fpd.classify.orientation_net import CANVAS_CELLS, MODEL_FILE, canvas
from fpd.ridges.flow import Flow
from fpd.verdict import CLASSES
from training.augment import at_times_smudged, flattened, misplaced, moved, with_residue, worn
from training.export import export_onnx
from training.layers import Residual, channels_last_kernels, layer
from training.muon import Optimiser
from training.sample import Lesson, Sample
from training.self_labels import finger_label


@dataclass(frozen=True)
class Recipe:
    steps: int = 3600
    batch: int = 48
    width: int = 24
    side_cells: int = 48  # less than in service: cheaper, and the pooling does not mind
    live_share: float = 0.12
    sideways_share: float = 0.11  # turned by whole quarters, to teach which way is up
    flat_share: float = 0.42
    fragment_share: float = 0.07
    misplaced_share: float = 0.2  # so that the network knows when it has not seen enough
    smudged_share: float = 0.35
    residue_share: float = 0.35


FORM_WEIGHTS = {"full": 2.2, "small": 0.9, "thinned": 1.0}
RELABEL_AT = (0.35, 0.6, 0.8)  # shares of the training after which live fingers are labelled afresh


def _with_bends(canvas: torch.Tensor) -> torch.Tensor:
    """Five more planes: the smoothed direction, its turn across and down, and whether it bends or fans out.

    These are products of neighbours, which a small network would take long to learn.
    """
    vectors, length = canvas[:, :2], canvas[:, 2:]
    smooth = nn.functional.avg_pool2d(vectors * length, 3, 1, 1)
    unit = smooth / (smooth.square().sum(1, keepdim=True) + 1e-3).sqrt() * (length > 0)
    padded = nn.functional.pad(unit, (1, 1, 1, 1))
    across, down = (
        one[:, :1] * other[:, 1:] - one[:, 1:] * other[:, :1]
        for one, other in [
            (padded[..., 1:-1, :-2], padded[..., 1:-1, 2:]),
            (padded[..., :-2, 1:-1], padded[..., 2:, 1:-1]),
        ]
    )
    bend = (across * across - down * down) * unit[:, :1] + 2 * across * down * unit[:, 1:]
    return torch.cat([canvas, 0.7 * unit, 1.5 * across, 1.5 * down, 2 * bend], 1)


class OrientationNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.features = nn.Sequential(
            layer(8, width, 4, 2),
            Residual(width),
            layer(width, 2 * width, 3, 2),
            Residual(2 * width),
            Residual(2 * width),
            layer(2 * width, 4 * width, 3, 2),
            Residual(4 * width),
            Residual(4 * width),
        )
        self.head = nn.Sequential(
            nn.Linear(8 * width, 4 * width), nn.ReLU(), nn.Linear(4 * width, len(CLASSES) + 4)
        )

    def forward(self, canvas: torch.Tensor) -> torch.Tensor:
        """The strongest responses say what is there, and the mean ones how much of the finger is in view."""
        features = self.features(_with_bends(canvas).contiguous(memory_format=torch.channels_last))
        logits: torch.Tensor = self.head(torch.cat([features.amax((2, 3)) / 3, features.mean((2, 3))], 1))
        return logits


def _impression(sample: Sample, recipe: Recipe, rng: np.random.Generator) -> Flow:
    turn = rng.uniform(-50, 50) if rng.random() < 0.25 else rng.normal(0, 9)
    flow = at_times_smudged(sample, recipe.smudged_share, rng)
    flow = whole = moved(flow, rng, float(np.radians(turn)), float(np.exp(rng.normal(-0.03, 0.09))))
    if rng.random() < recipe.fragment_share:
        flow = flattened(flow, rng, rng.uniform(0.4, 0.75))
    elif rng.random() < recipe.misplaced_share * (1 if sample.labels else 2):
        flow = misplaced(flow, rng)
    elif rng.random() < recipe.flat_share * (1 if sample.source in ("full", "small") else 0.4):
        flow = flattened(flow, rng)
    if rng.random() < recipe.residue_share:
        flow = with_residue(flow, whole, rng)
    return worn(flow, rng)


def _batch(
    chosen: Sequence[tuple[Sample, NDArray[np.float32]]], recipe: Recipe, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Canvases, class targets (zero where the print is not upright) and quarter turns."""
    canvases, targets, turns = [], [], []
    for sample, target in chosen:
        flow = _impression(sample, recipe, rng)
        if rng.random() < 0.5:
            flow, target = flow.mirrored(), target[MIRRORED_CLASSES]
        quarters = int(rng.choice([1, 2, 2, 3])) if rng.random() < recipe.sideways_share else 0
        shift = rng.uniform(-4, 4), rng.uniform(-4, 4)
        canvases.append(canvas(flow.turned(quarters), recipe.side_cells, shift))
        targets.append(target * (quarters == 0))
        turns.append(quarters)
    return torch.from_numpy(np.stack(canvases)), torch.from_numpy(np.stack(targets)), torch.tensor(turns)


def _loss(logits: torch.Tensor, targets: torch.Tensor, turns: torch.Tensor) -> torch.Tensor:
    """Half asks for both labels of a cross-referenced print, half for either."""
    log_p = logits[:, : len(CLASSES)].log_softmax(1)
    both = -(targets * log_p).sum(1)
    either = -(log_p + (targets / (targets.amax(1, keepdim=True) + 1e-9) + 1e-9).log()).logsumexp(
        1
    ) * targets.sum(1)
    return (both + either).mean() / 2 + 0.3 * nn.functional.cross_entropy(logits[:, len(CLASSES) :], turns)


def _label_fingers(network: OrientationNet, live: Sequence[Sample]) -> list[NDArray[np.float32]]:
    network.eval()
    with torch.no_grad():
        canvases = torch.from_numpy(np.stack([canvas(sample.flow) for sample in live]))
        log_p = torch.cat(
            [network(part)[:, : len(CLASSES)] for part in torch.split(canvases, 64)]
        ).log_softmax(1)
    network.train()
    fingers = np.array([sample.finger for sample in live])
    labels = {finger: finger_label(log_p[fingers == finger]) for finger in set(fingers)}
    return [labels[finger] for finger in fingers]


def _chances(rolled: Sequence[Sample]) -> NDArray[np.float64]:
    """Every class is as likely among whole prints as among windows, so the outline tells nothing."""
    kinds = [(s.source == "thinned", "L" if s.labels[0] == "R" else s.labels[0]) for s in rolled]
    weights = np.array([FORM_WEIGHTS[sample.source] for sample in rolled])
    totals: Counter[object] = Counter()
    for kind, weight in zip(kinds, weights, strict=True):
        totals.update({kind: weight, kind[0]: weight})
    even = np.array([totals[kind[0]] / totals[kind] * (2 if kind[1] == "L" else 1) for kind in kinds])
    chances: NDArray[np.float64] = weights * even / (weights * even).sum()
    return chances


def fit(lesson: Lesson, recipe: Recipe) -> OrientationNet:
    rng = np.random.default_rng(lesson.seed)
    torch.manual_seed(lesson.seed)
    network = OrientationNet(recipe.width)
    optimiser = Optimiser(network, channels_last_kernels(network), recipe.steps, adam_rate=0.008)
    chances = _chances(lesson.rolled)
    live: list[tuple[Sample, NDArray[np.float32]]] = []
    for step in range(recipe.steps):
        if lesson.live and step in [int(share * recipe.steps) for share in RELABEL_AT]:
            live = list(zip(lesson.live, _label_fingers(network, lesson.live), strict=True))
        chosen = [live[i] for i in rng.permutation(len(live))[: round(recipe.live_share * recipe.batch)]]
        rolled = [lesson.rolled[i] for i in rng.choice(len(chances), recipe.batch - len(chosen), p=chances)]
        canvases, targets, turns = _batch(chosen + [(s, s.target) for s in rolled], recipe, rng)
        optimiser.step(_loss(network(canvases), targets, turns))
    return network


def train(lesson: Lesson, folder: Path) -> None:
    export_onnx(
        fit(lesson, Recipe()), folder / MODEL_FILE, canvas=torch.zeros(1, 3, CANVAS_CELLS, CANVAS_CELLS)
    )
