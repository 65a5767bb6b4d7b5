"""Trains the network that tells two touching fingers from one, on frames made from single prints."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from rich.progress import track
from torch import nn

from fpd.quality.several_fingers import FINGER_CELLS, MODEL, broad_ridges
from fpd.ridges.orientation_field import OrientationField, planes
from fpd.ridges.ridge_map import map_ridges
from training.errors import TrainingError
from training.export import export_onnx
from training.fingers.frames import SIDE_CELLS, frame
from training.layers import Residual, channels_last_kernels, layer
from training.muon import Optimiser
from training.training_set import Size, TrainingSet

WHOLE_PRINT_WEIGHT = 5  # against a window of thinned ridges, which has no outline
FRAMES_FOR_A_PAIR = 3  # so most show one finger, as refusing one is the worse error
FIRST_LOG_ODDS = -4.0  # of a seam at each place, so that a barely trained network refuses nothing


@dataclass(frozen=True)
class TwoFingersHyperparameters:
    steps: int = 5500
    batch: int = 36
    width: int = 16


TRIAL = TwoFingersHyperparameters(steps=10, batch=12, width=8)


class TwoFingersNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.features = nn.Sequential(
            layer(3, width, 4, 2),
            layer(width, 2 * width, 3, 2),
            Residual(2 * width),
            layer(2 * width, 3 * width, 3, 2),
            Residual(3 * width),
            Residual(3 * width),
        )
        self.head = nn.Linear(3 * width, 1)
        nn.init.constant_(self.head.bias, FIRST_LOG_ODDS)

    def forward(self, ridges: torch.Tensor) -> torch.Tensor:
        """One logit, from the place that looks most like two fingers, so the frame's size does not count."""
        features = self.features(ridges.contiguous(memory_format=torch.channels_last))
        logits: torch.Tensor = self.head(features.permute(0, 2, 3, 1)).amax((1, 2, 3))
        return logits


def fit(
    prints: Sequence[OrientationField], hyperparameters: TwoFingersHyperparameters, seed: int
) -> TwoFingersNet:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    network = TwoFingersNet(hyperparameters.width)
    optimiser = Optimiser(network, channels_last_kernels(network), hyperparameters.steps, adam_rate=0.006)
    pairs = torch.arange(hyperparameters.batch) % FRAMES_FOR_A_PAIR == 0
    for _ in track(range(hyperparameters.steps), "Training two-fingers"):
        frames = torch.from_numpy(np.stack([planes(frame(prints, two, rng)) for two in pairs.tolist()]))
        optimiser.step(nn.functional.binary_cross_entropy_with_logits(network(frames), pairs.float()))
    return network


def save(network: TwoFingersNet, path: Path) -> None:
    export_onnx(network, path, (2, 3), ridges=torch.zeros(1, 3, SIDE_CELLS, SIDE_CELLS))


def train(training_set: TrainingSet, folder: Path) -> None:
    flows = []
    for listed in track(training_set.rolled, "Mapping ridges"):
        flow = OrientationField(broad_ridges(map_ridges(listed.frame())))
        if flow.mask.sum() > FINGER_CELLS:
            flows += [flow] * (1 if listed.source == "thinned" else WHOLE_PRINT_WEIGHT)
    if not flows:
        raise TrainingError("no rolled print shows enough of a finger. Is their dpi right?")
    hyperparameters = TRIAL if training_set.size is Size.TRIAL else TwoFingersHyperparameters()
    save(fit(flows, hyperparameters, training_set.seed), folder / MODEL.name)
