"""Trains the recursive network, on rolled prints with soft targets and live prints without labels.

Live fingers are model-labelled part-way through, by the network's vote on all their impressions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import nn

from fpd.classify.expert_input import ExpertInput
from fpd.classify.experts.recursive_net import MODEL_FILE, DpagArrays, network_inputs
from fpd.classify.odds import MIRRORED_CLASSES
from fpd.graphs.dpag import EDGE_LABEL, NODE_LABEL, SLOTS
from fpd.graphs.regions import MAX_REGIONS
from fpd.verdict import CLASSES
from training.augmentation import Variety
from training.experts.pool import Pool, pool_of
from training.experts.self_labels import finger_label
from training.export import export_onnx
from training.muon import Optimiser
from training.training_set import TrainingSet

LIVE = Variety(turn_degrees=9, flat_share=0.23, fragment_share=0.02, misplaced_share=0.3, worn_share=0.6)
ROLLED = replace(LIVE, flat_share=0.32, fragment_share=0.03, misplaced_share=0.12, tilted_share=0.15)
STATISTICS_STRIDE = 17  # every so many graphs give the labels' mean; odd, to take in mirrored ones too
LABELLING_BATCH = 256  # graphs at once, to bound the memory
RELABEL_AT = (0.4, 0.7)  # shares of the training


@dataclass(frozen=True)
class RecursiveHyperparameters:
    steps: int = 1800
    batch: int = 128
    width: int = 128
    state: int = 48
    label_noise: float = 0.2  # in standard deviations of each attribute
    node_dropout: float = 0.1
    live_share: float = 0.1
    rolled_copies: int = 20  # imitated impressions of each print
    live_copies: int = 12


@dataclass(frozen=True, eq=False)
class LayeredDpag:
    arrays: DpagArrays
    heights: NDArray[np.int8]  # the longest way down from each node; the super-source's is MAX_REGIONS


def _dpag(expert_input: ExpertInput) -> LayeredDpag:
    arrays = DpagArrays.from_dpag(expert_input.dpag_arrays)
    heights = [0] * len(arrays.node_labels)
    for parent, child, _ in reversed(arrays.links.tolist()):
        heights[parent] = max(heights[parent], heights[child] + 1)
    return LayeredDpag(arrays, np.array([MAX_REGIONS, *heights[1:]], np.int8))


class RecursiveNet(nn.Module):
    """A node's state comes from its label and its children's states, each gated by its slot and edge.

    The output reads the super-source's state and, since a long chain forgets its far end, the strongest
    response of any node.
    """

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, hyperparameters: RecursiveHyperparameters, node_labels: NDArray[np.float32]) -> None:
        super().__init__()
        width = hyperparameters.width
        state = hyperparameters.state
        self.register_buffer("mean", torch.tensor(node_labels.mean(axis=0)))
        self.register_buffer("deviation", torch.tensor(node_labels.std(axis=0) + 0.1))
        self.read = nn.Sequential(nn.Linear(NODE_LABEL, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.own = nn.Linear(width, state)
        self.edge_gate = nn.Linear(EDGE_LABEL, state)
        self.slot_gate = nn.Parameter(torch.zeros(SLOTS + 1, state))
        self.inherit = nn.Linear(state, state, bias=False)
        self.respond = nn.Linear(state, width)
        self.judge = nn.Sequential(nn.Linear(width + state, width), nn.ReLU())
        self.output = nn.Linear(width, len(CLASSES))

    def _gates(self, edge_labels: torch.Tensor, slots: torch.Tensor) -> torch.Tensor:
        return torch.sigmoid(self.edge_gate(edge_labels) + self.slot_gate.index_select(0, slots))

    def _logits(self, source_state: torch.Tensor, strongest: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.output(self.judge(torch.cat([source_state, strongest], -1)))
        return logits

    def forward(
        self, node_labels: torch.Tensor, edge_labels: torch.Tensor, links: torch.Tensor, sources: torch.Tensor
    ) -> torch.Tensor:
        """Two graphs, as exported. Updating all nodes at once is exact after a sweep for each level."""
        read = self.read((node_labels - self.mean) / self.deviation)
        own = self.own(read)
        gates = self._gates(edge_labels, links[:, 2])
        children = links[:, 1]
        is_parent = (torch.arange(node_labels.shape[0])[:, None] == links[:, 0]).float()
        states = own.tanh()
        for _ in range(MAX_REGIONS):
            heard = is_parent @ (gates * states[children])
            states = torch.addmm(own, heard, self.inherit.weight.T).tanh()
        responses = read + self.respond(states)
        strongest = torch.stack([responses[: sources[1]].amax(0), responses[sources[1] :].amax(0)])
        return self._logits(states[sources], strongest)

    def forward_many(
        self, dpags: Sequence[LayeredDpag], noise: float = 0, node_dropout: float = 0
    ) -> torch.Tensor:
        """The same for many graphs, from the leaves up, with each node computed once."""
        node_labels, edge_labels, links = map(np.concatenate, zip(*(d.arrays for d in dpags), strict=True))
        counts = np.array([(len(d.heights), len(d.arrays.links)) for d in dpags])
        heights = np.concatenate([dpag.heights for dpag in dpags])
        order = heights.argsort(kind="stable")
        rank = order.argsort()
        firsts = counts[:, 0].cumsum() - counts[:, 0]
        parents, children = rank[links[:, :2].T + np.repeat(firsts, counts[:, 1])]
        by_parent = parents.argsort(kind="stable")
        parents = parents[by_parent]
        children = children[by_parent]
        ends = np.unique(heights, return_counts=True)[1].cumsum()
        node_runs = np.diff(ends, prepend=0).tolist()
        edge_runs = np.diff(parents.searchsorted(ends), prepend=0).tolist()

        labels = (torch.from_numpy(node_labels[order]) - self.mean) / self.deviation
        read = self.read(labels + noise * torch.randn_like(labels))
        gates = self._gates(torch.from_numpy(edge_labels[by_parent]), torch.from_numpy(links[by_parent, 2]))
        edges = (
            torch.split(part, edge_runs) for part in (gates, torch.tensor(parents), torch.tensor(children))
        )
        states = torch.empty(0, gates.shape[1])
        for own, gate, parent, child in zip(torch.split(self.own(read), node_runs), *edges, strict=True):
            messages = gate * states.index_select(0, child)
            heard = torch.zeros_like(own).index_add(0, parent - len(states), messages)
            states = torch.cat([states, (own + self.inherit(heard)).tanh()])

        # Only the strongest node has a gradient, so find it without one. The super-source is never dropped.
        responses = read + self.respond(states)
        nodes = np.arange(MAX_REGIONS + 1)
        heeded = (nodes < counts[:, :1]) & (torch.rand(len(dpags), len(nodes)).numpy() >= node_dropout)
        members = torch.from_numpy(rank[firsts[:, None] + nodes * heeded])
        winners = members.gather(1, responses.detach()[members].max(1).indices)
        return self._logits(states[-len(dpags) :], responses.gather(0, winners))


def _label_fingers(network: RecursiveNet, live: Pool[LayeredDpag]) -> NDArray[np.float32]:
    starts = range(0, len(live.examples), LABELLING_BATCH)
    with torch.no_grad():
        parts = [network.forward_many(live.examples[start : start + LABELLING_BATCH]) for start in starts]
    log_p = torch.cat(parts).log_softmax(1)
    log_p = torch.where(torch.from_numpy(live.mirrored)[:, None], log_p[:, MIRRORED_CLASSES], log_p)
    _, fingers = np.unique([listed.finger for listed in live.prints], return_inverse=True)
    labels = [finger_label(log_p[fingers[live.owners] == finger]) for finger in range(fingers.max() + 1)]
    return live.spread(np.stack(labels)[fingers])


def fit(training_set: TrainingSet, hyperparameters: RecursiveHyperparameters) -> RecursiveNet:
    seed = training_set.seed
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    rolled = pool_of(training_set.rolled, _dpag, ROLLED, seed, hyperparameters.rolled_copies)
    live = pool_of(training_set.live, _dpag, LIVE, seed, hyperparameters.live_copies)
    targets = rolled.targets()
    some_labels = np.concatenate([dpag.arrays.node_labels for dpag in rolled.examples[::STATISTICS_STRIDE]])
    network = RecursiveNet(hyperparameters, some_labels)
    matrices = [w for w in network.parameters() if w.ndim == 2 and min(w.shape) >= hyperparameters.state]
    optimiser = Optimiser(network, matrices, hyperparameters.steps, adam_rate=0.005)
    relabel_steps = [int(share * hyperparameters.steps) for share in RELABEL_AT]
    live_batch = round(hyperparameters.live_share * hyperparameters.batch)
    live_targets = np.empty((0, len(CLASSES)), np.float32)  # none is drawn until they are labelled
    batches = rng.choice(len(targets), (hyperparameters.steps, hyperparameters.batch), p=rolled.chances())
    for step, drawn in enumerate(batches):
        if live.examples and step in relabel_steps:
            live_targets = _label_fingers(network, live)
        live_drawn = rng.permutation(len(live_targets))[:live_batch]
        dpags = [rolled.examples[i] for i in drawn] + [live.examples[i] for i in live_drawn]
        wanted = torch.from_numpy(np.vstack([targets[drawn], live_targets[live_drawn]]))
        logits = network.forward_many(dpags, hyperparameters.label_noise, hyperparameters.node_dropout)
        optimiser.step(nn.functional.cross_entropy(logits, wanted))
    return network


def save(network: RecursiveNet, folder: Path) -> None:
    labels = np.zeros((3, NODE_LABEL), np.float32), np.zeros((2, EDGE_LABEL), np.float32)
    graph = DpagArrays(*labels, links=np.array([[0, 1, 0], [1, 2, 0]]))
    examples = {name: torch.from_numpy(values) for name, values in network_inputs(graph, graph).items()}
    export_onnx(network, folder / MODEL_FILE, **examples)
    model = onnx.load(folder / MODEL_FILE)
    for tensor, counts in zip(model.graph.input, ("nodes", "edges", "edges", "graphs"), strict=True):
        tensor.type.tensor_type.shape.dim[0].dim_param = counts  # the inputs are not one batch
    onnx.save(model, folder / MODEL_FILE)


def train(training_set: TrainingSet, folder: Path) -> None:
    full = RecursiveHyperparameters()
    scaled = training_set.size.scaled
    hyperparameters = replace(
        full,
        steps=scaled(full.steps),
        rolled_copies=scaled(full.rolled_copies),
        live_copies=scaled(full.live_copies),
    )
    save(fit(training_set, hyperparameters), folder)
