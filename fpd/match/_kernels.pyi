from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

def posted(id: int, classes: int, entry: bytes) -> bytes:
    """What the lists hold of a template. A block is any number of these."""

class Query:
    """A probe made ready for any number of comparisons. `wide=False` leaves AVX2 unused."""

    def __init__(self, entry: bytes, descriptors: NDArray[np.float32], wide: bool = True) -> None: ...
    def screen(self, entries: Iterable[bytes]) -> NDArray[np.float32]:
        """Each entry's promise."""

    def support(self, entries: Iterable[bytes]) -> NDArray[np.float32]:
        """For each entry, how many alike minutiae fit one placement, weighed by their likeness."""

    def examine(self, entries: Iterable[bytes]) -> NDArray[np.float32]:
        """A row of evidence for each entry."""

    def pair(self, entry: bytes) -> NDArray[np.intp]:
        """(pairs, 2): each paired minutia's place in the probe and in the entry."""

    def nearest(self, centroids: bytes, count: int) -> NDArray[np.uint16]:
        """(minutiae, count): the numbers of the most alike centroids, best first."""

class Postings:
    """The lists of kernels/lists.h. `classes` has a bit for each class. A `vote` must have them to itself."""

    def add(self, id: int, classes: int, entry: bytes) -> None:
        """Replaces what it held under that id. Raises ValueError for a damaged entry, or for no class."""

    def add_block(self, block: bytes, of_any: int, of_none: int) -> None:
        """As `add`, for the templates that have one of the first classes and none of the second."""

    def move(self, id: int, classes: int) -> None: ...
    def remove(self, id: int) -> bool: ...
    def holds(self, id: int) -> bool: ...
    def count(self, classes: int, only_records: bool = False) -> int: ...
    def ids(self, classes: int) -> list[int]: ...
    def vote(
        self,
        query: Query,
        keys: bytes,
        lists: NDArray[np.uint16],
        reach_of_images: float,
        reach_of_records: float,
        classes: int,
        kept: int,
        wanted: int,
    ) -> dict[int, float]:
        """The `wanted` best ids of those that got a vote, best first, each with its promise."""
