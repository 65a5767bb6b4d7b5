"""Regions in, the graph of their adjacency out. Serrau's thesis, section 3.5."""

import networkx as nx
import numpy as np

from fpd.graphs.regions import AREA, SECTORS, SPAN_CELLS, Regions

NODE_LABEL, EDGE_LABEL = SECTORS.stop, 1  # numbers in a label


def build_relational_graph(regions: Regions) -> "nx.Graph[int]":
    """A node's label is its region's attributes up to the sectors; an edge's is the shared border.

    As in the thesis, deleting a region costs by its area and deleting an edge by its border.
    """
    graph: nx.Graph[int] = nx.Graph()
    for region, (x, y) in enumerate(regions.barycentres[:-1].tolist()):
        label = regions.attributes[region, :NODE_LABEL]
        graph.add_node(region, x=x, y=y, label=label, size=float(label[AREA]))
    for one, other in np.argwhere(np.triu(regions.borders)).tolist():
        border = float(regions.borders[one, other]) / SPAN_CELLS
        graph.add_edge(one, other, label=(border,), size=border)
    return graph
