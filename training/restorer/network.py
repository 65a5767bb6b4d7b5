"""Trains the network that finds a clear print's orientation field in poor images of it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from rich.progress import track
from torch import nn
from torch.utils.data import DataLoader, Dataset

from fpd.ridges.filter_bank import DIRECTIONS, filter_ridges
from fpd.ridges.restorer import MODEL, network_inputs
from training.export import export_onnx
from training.layers import Residual, channels_last_kernels, layer
from training.muon import Optimiser
from training.quantising import Inputs, quantise
from training.restorer.damage import poor_image
from training.restorer.originals import SHAPE, Original, original
from training.textures import Plane
from training.training_set import Size, TrainingSet

BEND_WEIGHT = 5  # cores and deltas are few cells, but decide the class
WHOLLY_SKIN = 0.9  # of a cell. At the rim the field only seems to bend
TYPICAL_IMAGES = 200  # that show the range of each layer's values

Example = tuple[Plane, Plane, Plane]  # waves, cells and truth


@dataclass(frozen=True)
class RestorerHyperparameters:
    steps: int = 11000
    batch: int = 12
    width: int = 32


TRIAL = RestorerHyperparameters(steps=20, batch=4, width=8)


def _doubled(features: torch.Tensor) -> torch.Tensor:
    finer: torch.Tensor = nn.functional.interpolate(features, scale_factor=2, mode="bilinear")
    return finer


class RestorerNet(nn.Module):
    """A U-Net (Ronneberger, Fischer and Brox, 2015) that corrects the filter bank's vectors."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ridges = nn.Sequential(layer(1, 16, 6, 2), layer(16, width, 4, 2))
        self.fine = nn.Sequential(layer(5 + DIRECTIONS + width, width, 1), Residual(width))
        self.middle = nn.Sequential(layer(width, 2 * width, 3, 2), Residual(2 * width))
        self.coarse = nn.Sequential(
            layer(2 * width, 3 * width, 3, 2),
            Residual(3 * width),
            Residual(3 * width),
            layer(3 * width, 2 * width, 1),
        )
        self.middle_again = nn.Sequential(Residual(2 * width), layer(2 * width, width, 1))
        self.fine_again = Residual(width)
        self.head = nn.Conv2d(width, 5, 1)

    def forward(self, waves: torch.Tensor, cells: torch.Tensor) -> torch.Tensor:
        fine = self.fine(
            torch.cat([cells, self.ridges(waves)], 1).contiguous(memory_format=torch.channels_last)
        )
        middle = self.middle(fine)
        middle = self.middle_again(middle + _doubled(self.coarse(middle)))
        change, keep, skin, error = self.head(self.fine_again(fine + _doubled(middle))).split([2, 1, 1, 1], 1)
        return torch.cat([0.3 * change + cells[:, :2] * torch.sigmoid(keep + 1), 2 * skin, error - 2], 1)


class _PoorImages(Dataset[Example]):
    """Each is seeded by its number, so it is the same in any process."""

    def __init__(self, originals: Sequence[Original], count: int, seed: int) -> None:
        self._originals = originals
        self._count = count
        self._seed = seed

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Example:
        image = poor_image(self._originals, np.random.default_rng([self._seed, index]))
        inputs = network_inputs(filter_ridges(image.grey))
        truth = image.cells.transpose(2, 0, 1).copy()
        mean = np.hypot(*(cv2.GaussianBlur(part, (0, 0), 1.5) for part in truth[:2]))
        bend = 1 - mean / (cv2.GaussianBlur(np.hypot(*truth[:2]), (0, 0), 1.5) + 0.02)
        truth[2] *= 1 + BEND_WEIGHT * bend * (truth[3] > WHOLLY_SKIN)
        return inputs["waves"], inputs["cells"], truth


def _loss(output: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    surprise = nn.functional.binary_cross_entropy_with_logits
    squares = (output[:, :2] - truth[:, :2]).square().sum(1)
    weights = truth[:, 2]
    misjudged = surprise(output[:, 3], squares.detach().sqrt().clamp(max=1), reduction="none")
    flow = (((squares + 0.05).sqrt() + 0.15 * misjudged) * weights).sum() / weights.sum().clamp(min=1)
    return flow + 0.1 * surprise(output[:, 2], truth[:, 3].clamp(0, 1))


def _stacked(examples: list[Example]) -> list[Plane]:
    """As arrays. Tensors would leave the worker through a socket, whose path a deep folder makes too long."""
    return [np.stack(column) for column in zip(*examples, strict=True)]


def fit(
    originals: Sequence[Original], hyperparameters: RestorerHyperparameters, seed: int, workers: int = 1
) -> RestorerNet:
    """`workers` processes make the poor images."""
    torch.manual_seed(seed)
    network = RestorerNet(hyperparameters.width)
    hidden = [kernel for kernel in channels_last_kernels(network) if kernel is not network.head.weight]
    optimiser = Optimiser(network, hidden, hyperparameters.steps, adam_rate=0.006)
    images = _PoorImages(originals, hyperparameters.steps * hyperparameters.batch, seed)
    batches = DataLoader(images, hyperparameters.batch, num_workers=workers, collate_fn=_stacked)
    for batch in track(batches, "Training the restorer"):
        waves, cells, truth = map(torch.from_numpy, batch)
        optimiser.step(_loss(network(waves, cells), truth))
    return network


def typical_inputs(originals: Sequence[Original], count: int, seed: int) -> Iterator[Inputs]:
    images = _PoorImages(originals, count, seed)
    for index in range(count):
        waves, cells, _ = images[index]
        yield {"waves": waves[None], "cells": cells[None]}


def save(network: RestorerNet, typical: Iterable[Inputs], folder: Path) -> None:
    """The first layer stays in floating point, in which a single plane is filtered faster."""
    inputs = network_inputs(filter_ridges(np.zeros(SHAPE, np.float32)))
    examples = {name: torch.from_numpy(planes[None]) for name, planes in inputs.items()}
    export_onnx(network, folder / MODEL.name, (2, 3), **examples)
    layers = "/ridges/ridges.1/ridges.1.0/Conv", "/fine_again/Add"
    quantise(folder / MODEL.name, *layers, typical)


def train(training_set: TrainingSet, folder: Path) -> None:
    prints = track(training_set.rolled, "Mapping ridges")
    originals = [original(listed.frame(), thinned=listed.source == "thinned") for listed in prints]
    hyperparameters = TRIAL if training_set.size is Size.TRIAL else RestorerHyperparameters()
    typical = typical_inputs(originals, training_set.size.scaled(TYPICAL_IMAGES), training_set.seed)
    save(fit(originals, hyperparameters, training_set.seed), typical, folder)
