"""Regions in, their directed positional acyclic graph out. Serrau's thesis, section 3.4.1."""

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from fpd.graphs.regions import AREA, ATTRIBUTES, COS, DEVIATION, SECTORS, SIN, SPAN_CELLS, Regions, X, Y

SUPER_SOURCE = 0
SLOTS = 8  # the thesis's out-degree; the super-source's orphans take the positions from here on
NODE_LABEL = ATTRIBUTES + 8
EDGE_LABEL = 9


def _links(regions: Regions, order: NDArray[np.intp]) -> list[tuple[int, int, int]]:
    """(parent, child, position). Node n is region order[n], and the regions run from left to right."""
    xs = regions.barycentres[order, 0].tolist()
    right_edge = int(np.flatnonzero(regions.labels.max(axis=0) >= 0).max(initial=0)) + 1
    children: dict[tuple[int, int], int] = {(SUPER_SOURCE, 0): 1} if len(regions) else {}
    for parent, child in (np.argwhere(regions.borders[order[1:]][:, order[1:]]) + 1).tolist():
        if parent < child:
            # The strips divide Dx - xb, what is right of the parent. The thesis prints Dx + xb.
            strip = int(SLOTS * (xs[child] - xs[parent]) / (right_edge - xs[parent]))
            children.setdefault((parent, strip), child)
    orphans = sorted(set(range(1, len(order))) - set(children.values()))
    children |= {(SUPER_SOURCE, position): orphan for position, orphan in enumerate(orphans, SLOTS)}
    return [(parent, child, position) for (parent, position), child in children.items()]


def _relations(
    parents: NDArray[np.float32], children: NDArray[np.float32], borders: NDArray[np.float32]
) -> NDArray[np.float32]:
    change = children[:, : SECTORS.stop] - parents[:, : SECTORS.stop]
    turn = np.angle((children[:, COS] + 1j * children[:, SIN]) * (parents[:, COS] - 1j * parents[:, SIN]))
    spread = parents[:, DEVIATION] * children[:, DEVIATION] + 0.01
    columns = [
        change[:, X],
        change[:, Y],
        np.hypot(change[:, X], change[:, Y]),
        turn,
        np.abs(turn),
        change[:, DEVIATION],
        np.abs(change[:, SECTORS]).sum(axis=1),
        borders / SPAN_CELLS,
        np.log1p(turn**2 / spread) / 4,  # the thesis's Mahalanobis distance, tamed for a network
    ]
    return np.array(columns, np.float32).T


def build_dpag(regions: Regions) -> "nx.DiGraph[int]":
    """Every edge runs to a higher node, and every node can be reached from SUPER_SOURCE.

    A node's label is its region's attributes and the cumulative distribution of orientations.
    """
    x, y = regions.barycentres[:-1].T
    order = np.append(len(regions), np.lexsort((y, x)))
    links = _links(regions, order)
    parents, children, _ = np.array(links, np.intp).reshape(-1, 3).T
    attributes = regions.attributes[order]
    family = np.eye(len(order), dtype=np.float32)
    family[parents, children] = 1
    family *= attributes[:, AREA] ** 2
    cumulative = family @ attributes[:, SECTORS] / (family.sum(axis=1, keepdims=True) + np.float32(1e-9))
    # The super-source, the whole print, has no row of borders.
    borders = regions.borders[order[np.maximum(parents, 1)], order[children]] * (parents != SUPER_SOURCE)
    relations = _relations(attributes[parents], attributes[children], borders)

    graph: nx.DiGraph[int] = nx.DiGraph()
    places = regions.barycentres[order].tolist()
    for node, label in enumerate(np.hstack([attributes, cumulative])):
        graph.add_node(node, x=places[node][0], y=places[node][1], label=label)
    for (parent, child, position), label in zip(links, relations, strict=True):
        graph.add_edge(parent, child, position=position, label=label)
    return graph
