from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

def check_entry(entry: bytes) -> None:
    """Raises ValueError unless the kernels can read `entry`."""

class Query:
    """A probe made ready for any number of comparisons. `wide=False` leaves AVX2 unused."""

    def __init__(self, entry: bytes, descriptors: NDArray[np.float32], wide: bool = True) -> None: ...
    def screen(self, shelf: dict[int, bytes]) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Each id and its promise. The entries must be checked, and be kept alive until it returns."""

    def examine(self, entries: Iterable[bytes]) -> NDArray[np.float32]:
        """A row of evidence for each entry."""

    def pair(self, entry: bytes) -> NDArray[np.intp]:
        """(pairs, 2): each paired minutia's place in the probe and in the entry."""
