"""The expert that runs a recursive neural network over the DPAG. Serrau's thesis, section 3.4.2."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpd.classify.expert import Vote
from fpd.classify.expert_input import ExpertInput
from fpd.classify.odds import MIRRORED_CLASSES, softmax
from fpd.graphs.dpag import SLOTS, Dpag
from fpd.inference import Network

MODEL_FILE = "recursive-net.onnx"


class DpagArrays(NamedTuple):
    """A graph as the network reads it."""

    node_labels: NDArray[np.float32]  # (nodes, NODE_LABEL), the super-source first
    edge_labels: NDArray[np.float32]  # (edges, EDGE_LABEL)
    links: NDArray[np.int64]  # (edges, 3): parent, child and slot; all orphans share the last slot

    @classmethod
    def from_dpag(cls, dpag: Dpag) -> "DpagArrays":
        links = dpag.links.copy()
        links[:, 2] = np.minimum(links[:, 2], SLOTS)
        return cls(dpag.node_labels, dpag.edge_labels, links)


def network_inputs(one: DpagArrays, other: DpagArrays) -> dict[str, NDArray[Any]]:
    """Join two graphs into one, as a run takes nearly as long for few nodes as for many."""
    second_source = len(one.node_labels)
    renumbered_links = np.add(other.links, (second_source, second_source, 0))
    return {
        "node_labels": np.concatenate([one.node_labels, other.node_labels]),
        "edge_labels": np.concatenate([one.edge_labels, other.edge_labels]),
        "links": np.concatenate([one.links, renumbered_links]),
        "sources": np.array([0, second_source]),
    }


class RecursiveNetExpert:
    def __init__(self, models: Path) -> None:
        self._network = Network(models / MODEL_FILE)

    def vote(self, expert_input: ExpertInput) -> Vote | None:
        """Vote on the print and its mirror image, or abstain if there are no ridges.

        A DPAG runs from left to right, so the mirror image's is a second opinion.
        """
        if not len(expert_input.regions):
            return None
        graphs = [DpagArrays.from_dpag(view.dpag_arrays) for view in (expert_input, expert_input.mirrored)]
        plain, mirrored = self._network(**network_inputs(*graphs))
        return softmax((plain + mirrored[MIRRORED_CLASSES]) / 2)
