"""The matcher's learned parts: small networks, each stored as one file of arrays."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MODELS = Path(__file__).parent / "models"


@dataclass(frozen=True, eq=False)
class Network:
    """Dense layers with rectifiers between them. The last row of a layer is its bias."""

    layers: tuple[NDArray[np.float32], ...]

    def __call__(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        for depth, layer in enumerate(self.layers):
            values = (np.maximum(values, 0) if depth else values) @ layer[:-1] + layer[-1]
        return values

    def save(self, name: str, precision: type[np.floating] = np.float32) -> None:
        np.savez(MODELS / f"{name}.npz", *(layer.astype(precision) for layer in self.layers))
        network.cache_clear()


@cache
def network(name: str) -> Network:
    with np.load(MODELS / f"{name}.npz") as arrays:
        return Network(tuple(layer.astype(np.float32) for layer in arrays.values()))
