import itertools
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from fpd.graphs.edit_distance import EditCosts, find_edit_paths, stack_graphs

EVEN = EditCosts.even(2, 1)
ENOUGH_STEPS = 10**6
NUMBERS = st.integers(0, 12).map(lambda n: n / 4)
SIZES = st.integers(1, 8).map(lambda n: n / 4)
# networkx can miss the cheapest path where a substitution costs as much as a deletion and an insertion.
DEAR_SIZES = SIZES.map(lambda size: size + 2)


@st.composite
def graphs(draw, max_nodes=4, edges=True, sizes=SIZES):
    graph = nx.Graph()
    for node in range(draw(st.integers(0, max_nodes))):
        graph.add_node(node, label=(draw(NUMBERS), draw(NUMBERS)), size=draw(sizes))
    for pair in itertools.combinations(list(graph), 2):
        if edges and draw(st.booleans()):
            graph.add_edge(*pair, label=(draw(NUMBERS),), size=draw(sizes))
    return graph


def paths(one, other, steps, costs=EVEN):
    return find_edit_paths(stack_graphs([one], costs), stack_graphs([other], costs), steps)


def distance(one, other, steps=ENOUGH_STEPS, costs=EVEN):
    return paths(one, other, steps, costs).distances.item()


def substitution(one, other):
    return math.dist(one["label"], other["label"])


def size(data):
    return data["size"]


def networkx_distance(one, other):
    return nx.graph_edit_distance(
        one,
        other,
        node_subst_cost=substitution,
        node_del_cost=size,
        node_ins_cost=size,
        edge_subst_cost=substitution,
        edge_del_cost=size,
        edge_ins_cost=size,
    )


def cost_of_path(one, other, images):
    kept = {node: image for node, image in zip(one, images, strict=False) if image >= 0}
    assert len(set(kept.values())) == len(kept)
    cost = sum(size(data) for g in (one, other) for *_, data in [*g.nodes(data=True), *g.edges(data=True)])
    for node, image in kept.items():
        a, b = one.nodes[node], other.nodes[image]
        cost += substitution(a, b) - size(a) - size(b)
    for u, v, a in one.edges(data=True):
        if b := other.get_edge_data(kept.get(u), kept.get(v)):
            cost += min(0, substitution(a, b) - size(a) - size(b))
    return cost


@given(graphs(sizes=DEAR_SIZES), graphs(sizes=DEAR_SIZES))
def test_exact_search_agrees_with_networkx_and_the_approximation_is_never_below_it(one, other):
    expected, found = networkx_distance(one, other), paths(one, other, ENOUGH_STEPS)
    assert found.exact.item()
    assert found.distances.item() == pytest.approx(expected, abs=1e-5)
    assert distance(one, other, 0) >= expected - 1e-5


@given(graphs(), graphs())
def test_exact_search_finds_the_cheapest_of_all_paths(one, other):
    every = set(itertools.permutations([*other, *[-1] * len(one)], len(one)))
    assert distance(one, other) == pytest.approx(min(cost_of_path(one, other, p) for p in every), abs=1e-5)


@given(graphs(7), graphs(7), st.sampled_from([0, 5, 100]))
def test_distance_is_the_cost_of_the_path_that_comes_with_it(one, other, steps):
    found = paths(one, other, steps)
    assert found.distances.item() == pytest.approx(cost_of_path(one, other, found.images[0, 0]), abs=1e-5)


@given(graphs(6), graphs(6))
def test_more_steps_never_lengthen_a_path_and_a_proven_one_is_the_shortest(one, other):
    found = [paths(one, other, steps) for steps in (0, 10, 100, ENOUGH_STEPS)]
    distances = [path.distances.item() for path in found]
    assert distances == sorted(distances, reverse=True)
    assert all(path.distances.item() == pytest.approx(distances[-1]) for path in found if path.exact.item())
    assert distance(other, one) == pytest.approx(distances[-1])


@given(graphs(20, edges=False), graphs(20, edges=False))
def test_approximation_is_the_best_assignment_when_there_are_no_edges(one, other):
    ours, theirs = ([data for _, data in graph.nodes(data=True)] for graph in (one, other))
    changes = [[min(0, substitution(a, b) - size(a) - size(b)) for b in theirs] for a in ours]
    changes = np.reshape(changes, (len(ours), len(theirs)))
    expected = sum(map(size, ours + theirs)) + changes[linear_sum_assignment(changes)].sum()
    assert distance(one, other, 0) == pytest.approx(expected, abs=1e-4)


def chain(length, shift=0.0):
    graph = nx.path_graph(length)
    nx.set_node_attributes(graph, {node: {"label": (node, shift), "size": 1.0} for node in graph})
    nx.set_edge_attributes(graph, {edge: {"label": (1.0,), "size": 1.0} for edge in graph.edges})
    return graph


def test_costs_weigh_labels_and_sizes():
    costs = EditCosts(*map(np.float32, ([1, 0.5], 3, [1], 2)))
    assert distance(chain(2), chain(3, shift=1), costs=costs) == pytest.approx(2 * 0.5 + 3 + 2)


def test_search_of_the_largest_graphs_stops_at_its_bound():
    found = paths(chain(32), chain(32, shift=1.9), 1000)
    assert not found.exact.item()
    assert found.distances.item() == pytest.approx(32 * 1.9)


@pytest.mark.parametrize(
    ("graph", "cause"), [(chain(33), "more nodes"), (chain(2, shift=math.nan), "not a number")]
)
def test_graph_that_the_kernel_cannot_take_is_refused(graph, cause):
    with pytest.raises(ValueError, match=cause):
        distance(graph, chain(2))
