"""Templates of known fingers in, the matcher's trials on them out: pairs, and searches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fpd.evaluation.errors import Trials
from fpd.match.entry import make_entry, make_query
from fpd.match.index import Index
from fpd.match.scoring import score
from fpd.match.template import Template
from fpd.verdict import CLASSES

MAX_STRANGERS_A_PRINT = 400  # so that the work grows only as fast as the folder
RANKS = 20


@dataclass(frozen=True)
class Touch:
    """`template` is None if the print was rejected."""

    scanner: str
    finger: str
    template: Template | None


def _partners(scanners: NDArray[np.intp], fingers: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
    """For each print, the later ones from its scanner that it is compared with."""
    rng = np.random.default_rng(0)
    for place in range(len(fingers)):
        later = place + 1 + np.flatnonzero(scanners[place + 1 :] == scanners[place])
        mated = fingers[later] == fingers[place]
        yield np.concatenate([later[mated], rng.permutation(later[~mated])[:MAX_STRANGERS_A_PRINT]])


def compare_pairs(touches: Sequence[Touch], report: Callable[[int, int], None] | None = None) -> Trials:
    """Pairs from one scanner, without the rejected prints."""
    templates = [touch.template for touch in touches if touch.template is not None]
    names = [(touch.scanner, touch.finger) for touch in touches if touch.template is not None]
    scanners, fingers = (np.unique([name[part] for name in names], return_inverse=True)[1] for part in (0, 1))
    entries = list(map(make_entry, templates))
    pairs = [np.empty((3, 0))]
    for place, partners in enumerate(_partners(scanners, fingers)):
        scores = score(make_query(templates[place]).examine(entries[partner] for partner in partners))
        pairs.append(np.stack([scores, np.full(len(partners), fingers[place]), fingers[partners]]))
        if report:
            report(place + 1, len(templates))
    return Trials(*np.hstack(pairs))


def search_ranks(touches: Sequence[Touch]) -> list[int]:
    """For each search, the place from 0 at which it finds its finger, or `RANKS` if it does not.

    Each finger's first usable print is enrolled, and its others search all partitions of their scanner's
    gallery. A rejected print finds nothing.
    """
    galleries = {touch.scanner: Index() for touch in touches}
    enrolled: dict[tuple[str, str], int] = {}
    for place, touch in enumerate(touches):
        if touch.template and touch.template.is_enrollable and (touch.scanner, touch.finger) not in enrolled:
            enrolled[touch.scanner, touch.finger] = place
            galleries[touch.scanner].add(place, CLASSES, make_entry(touch.template))
    ranks = []
    for place, touch in enumerate(touches):
        if (mate := enrolled.get((touch.scanner, touch.finger), place)) != place:
            hits = galleries[touch.scanner].search(touch.template, limit=RANKS).hits if touch.template else []
            found = [hit.template_id for hit in hits if hit.score > 0]
            ranks.append(found.index(mate) if mate in found else RANKS)
    return ranks


def identification_rates(ranks: Sequence[int]) -> list[float]:
    """For ranks from 1, the share of searches that find their finger at that rank or better."""
    return (np.bincount(ranks, minlength=RANKS).cumsum()[:RANKS] / len(ranks)).tolist() if ranks else []
