"""Patches in, the network that describes a minutia's surroundings out.

It learns from pairs of imitated impressions of one print. It never sees two real impressions side by side,
so the real pairs remain a fair lesson for the scorer.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from rich.progress import track

from fpd.match.descriptors import surroundings
from fpd.match.model import Network
from fpd.match.patch import Patch
from training.matcher.fitting import dense, descend, to_network
from training.matcher.impressions import bare, mirrored, stretched, worn

HIDDEN, BITS = 256, 128
BATCH = 768
SHARPNESS = 18.0  # of the softmax over likenesses, which run from -1 to 1
BARE_SHARE = 0.08


def _mates(patch: Patch, rng: np.random.Generator) -> NDArray[np.float16]:
    """(minutiae, 2, features): the surroundings of each minutia that two impressions both show."""
    patch = mirrored(patch) if rng.random() < 0.5 else patch
    views, origins = [], []
    for _ in range(2):
        view, origin = worn(stretched(patch, rng, rng.uniform(0.01, 0.08)), rng)
        views.append(surroundings(bare(view) if len(origin) and rng.random() < BARE_SHARE else view))
        origins.append(origin)
    shared, first, second = np.intersect1d(origins[0], origins[1], return_indices=True)
    return np.asarray(np.stack([views[0][first], views[1][second]], axis=1)[shared >= 0], np.float16)


def train_descriptor(patches: list[Patch], seed: int = 0, prints: int = 12_000, steps: int = 1500) -> Network:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    chosen = track(rng.integers(len(patches), size=prints), "Imitating impressions")
    mates = torch.from_numpy(np.concatenate([_mates(patches[index], rng) for index in chosen]))
    mean = mates[:20_000].float().mean(dim=(0, 1))
    model = dense(mates.shape[2], HIDDEN, BITS)

    def loss(progress: float) -> torch.Tensor:
        values = model(mates[torch.randint(len(mates), (BATCH,))].float() - mean)
        # As in a search: the probe keeps its values, and the entry only their signs.
        probes = values[:, 0] / values[:, 0].abs().sum(dim=1, keepdim=True)
        codes = torch.tanh((2 + 6 * progress) * values[:, 1] / values[:, 1].abs().mean(dim=1, keepdim=True))
        return torch.nn.functional.cross_entropy(SHARPNESS * probes @ codes.T, torch.arange(BATCH))

    descend(model, loss, steps, 6e-3, "Training the descriptor")
    return to_network(model, mean, torch.ones_like(mean))
