# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# distutils: extra_compile_args = -O2 -ffp-contract=off
"""Edit paths between one graph and many: by bipartite assignment, then by branch and bound."""

import numpy as np

from libc.math cimport INFINITY, sqrt

cdef enum:
    LIMIT = 32
    DELETED = -1

MAX_NODES = LIMIT

cdef struct Graph:
    int order, stride, node_width, edge_width
    const float *nodes
    const float *node_costs
    const float *edges
    const float *edge_costs  # zero where there is no edge

cdef struct Search:
    Graph a, b
    double substitution[LIMIT][LIMIT]
    int path[LIMIT]  # the node of b that each node of a becomes
    int best_path[LIMIT]
    double best
    long steps_left


cdef inline double euclidean(const float *one, const float *other, int width) noexcept nogil:
    cdef double total = 0, difference
    cdef int i
    for i in range(width):
        difference = one[i] - other[i]
        total += difference * difference
    return sqrt(total)


cdef inline double step_cost(Search *s, int node) noexcept nogil:
    """Editing `node` as the path says, with its edges to earlier nodes."""
    cdef int image = s.path[node], earlier, here, there
    cdef double both, cost = s.a.node_costs[node] if image == DELETED else s.substitution[node][image]
    for earlier in range(node):
        here = node * s.a.stride + earlier
        both = s.a.edge_costs[here]
        if image != DELETED and s.path[earlier] != DELETED:
            there = image * s.b.stride + s.path[earlier]
            if both > 0 and s.b.edge_costs[there] > 0:
                both = min(both + s.b.edge_costs[there], euclidean(
                    s.a.edges + here * s.a.edge_width, s.b.edges + there * s.b.edge_width, s.a.edge_width))
            else:
                both += s.b.edge_costs[there]
        cost += both
    return cost


cdef double insertion_cost(Graph *b, unsigned used) noexcept nogil:
    """Inserting the nodes of b that the path left out, with their edges."""
    cdef double cost = 0
    cdef int node, other
    for node in range(b.order):
        if not used >> node & 1:
            cost += b.node_costs[node]
            for other in range(b.order):
                if other < node or used >> other & 1:
                    cost += b.edge_costs[node * b.stride + other]
    return cost


cdef void removal_costs(Graph *g, double *alone, double *edges) noexcept nogil:
    """Each node's cost with its half of each of its edges, and those halves."""
    cdef int node, other
    for node in range(g.order):
        edges[node] = 0
        for other in range(g.order):
            edges[node] += g.edge_costs[node * g.stride + other] / 2
        alone[node] = g.node_costs[node] + edges[node]


cdef void assign(Search *s) noexcept nogil:
    """The path that is best if each node only weighs its edges, by shortest augmenting paths."""
    cdef double[LIMIT] alone_a, alone_b, edges_a, edges_b, row_price
    cdef double[LIMIT + 1] price, reach
    cdef double gain[LIMIT][LIMIT]
    cdef int[LIMIT + 1] owner, previous
    cdef int n = s.a.order, m = s.b.order, rows = min(n, m), columns = max(n, m), i, j, row, at, nearest
    cdef double saving, slack, least
    cdef unsigned long long visited
    removal_costs(&s.a, alone_a, edges_a)
    removal_costs(&s.b, alone_b, edges_b)
    for i in range(n):
        s.path[i] = DELETED
        for j in range(m):  # the smaller graph's nodes are the rows; a pair that saves nothing is no pair
            saving = min(0, s.substitution[i][j] + abs(edges_a[i] - edges_b[j]) - alone_a[i] - alone_b[j])
            gain[i if n <= m else j][j if n <= m else i] = saving
    for j in range(columns + 1):
        owner[j], price[j] = -1, 0
    for row in range(rows):
        owner[columns], at, visited, row_price[row] = row, columns, 0, 0
        for j in range(columns):
            reach[j] = INFINITY
        while owner[at] != -1:
            visited |= 1ULL << at
            i, least, nearest = owner[at], INFINITY, 0
            for j in range(columns):
                if not visited >> j & 1:
                    slack = gain[i][j] - row_price[i] - price[j]
                    if slack < reach[j]:
                        reach[j], previous[j] = slack, at
                    if reach[j] < least or (reach[j] == least and owner[j] == -1):
                        least, nearest = reach[j], j
            for j in range(columns + 1):
                if visited >> j & 1:
                    row_price[owner[j]] += least
                    price[j] -= least
                else:
                    reach[j] -= least
            at = nearest
        while at != columns:
            owner[at] = owner[previous[at]]
            at = previous[at]
    for j in range(columns):
        if owner[j] != -1 and gain[owner[j]][j] < 0:
            s.path[owner[j] if n <= m else j] = j if n <= m else owner[j]


cdef double least_remaining(Search *s, int first, unsigned used) noexcept nogil:
    """A lower bound: every node still to edit takes its cheapest operation, and edges are free."""
    cdef double least, from_a = 0, from_b = 0
    cdef int i, j
    for i in range(first, s.a.order):
        least = s.a.node_costs[i]
        for j in range(s.b.order):
            if not used >> j & 1:
                least = min(least, s.substitution[i][j])
        from_a += least
    for j in range(s.b.order):
        if not used >> j & 1:
            least = s.b.node_costs[j]
            for i in range(first, s.a.order):
                least = min(least, s.substitution[i][j])
            from_b += least
    return max(from_a, from_b)


cdef void finish(Search *s, double cost, unsigned used) noexcept nogil:
    cdef int node
    cost += insertion_cost(&s.b, used)
    if cost < s.best:
        s.best = cost
        for node in range(s.a.order):
            s.best_path[node] = s.path[node]


cdef void branch(Search *s, int node, double cost, unsigned used) noexcept nogil:
    """Depth first, the best known path's choice before the others, until the steps run out."""
    cdef int choice, image, favourite
    if node == s.a.order:
        finish(s, cost, used)
        return
    if cost >= s.best or cost + least_remaining(s, node, used) >= s.best:
        return
    favourite = s.best_path[node]
    for choice in range(-2, s.b.order):
        image = favourite if choice == -2 else choice
        if choice == favourite or (image != DELETED and used >> image & 1):
            continue
        s.steps_left -= 1
        if s.steps_left < 0:
            return
        s.path[node] = image
        branch(s, node + 1, cost + step_cost(s, node), used if image == DELETED else used | 1U << image)


cdef void solve(Search *s) noexcept nogil:
    cdef int i, j, width = s.a.node_width
    cdef unsigned used = 0
    cdef double cost = 0
    for i in range(s.a.order):
        for j in range(s.b.order):
            s.substitution[i][j] = euclidean(s.a.nodes + i * width, s.b.nodes + j * width, width)
    assign(s)
    for i in range(s.a.order):
        cost += step_cost(s, i)
        if s.path[i] != DELETED:
            used |= 1U << s.path[i]
    s.best = INFINITY
    finish(s, cost, used)
    branch(s, 0, 0, 0)


cdef class Stack:
    cdef const int[::1] orders
    cdef const float[:, :, ::1] nodes, edge_costs
    cdef const float[:, ::1] node_costs
    cdef const float[:, :, :, ::1] edges

    def __init__(self, graphs):
        self.orders, self.nodes, self.node_costs, self.edges, self.edge_costs = graphs
        count, room = graphs[1].shape[:2]
        shapes = [graphs[0].shape, graphs[2].shape, graphs[3].shape[:3], graphs[4].shape]
        if shapes != [(count,), (count, room), (count, room, room), (count, room, room)]:
            raise ValueError("the arrays of a stack of graphs differ in size")
        if room > LIMIT or not all(0 <= order <= room for order in graphs[0].tolist()):
            raise ValueError(f"a graph has more nodes than its arrays, or than {LIMIT}")
        if not all(np.isfinite(array).all() for array in graphs):
            raise ValueError("a graph has a label or cost that is not a number")

    cdef Graph graph(self, int i) noexcept nogil:
        return Graph(
            self.orders[i], self.nodes.shape[1], self.nodes.shape[2], self.edges.shape[3],
            &self.nodes[i, 0, 0], &self.node_costs[i, 0], &self.edges[i, 0, 0, 0], &self.edge_costs[i, 0, 0])


def edit_paths(sources, targets, long max_steps):
    cdef Stack a = Stack(sources), b = Stack(targets)
    if a.nodes.shape[2] != b.nodes.shape[2] or a.edges.shape[3] != b.edges.shape[3]:
        raise ValueError("the graphs' labels differ in length")
    shape = a.orders.shape[0], b.orders.shape[0]
    cdef double[:, ::1] costs = np.empty(shape)
    cdef signed char[:, :, ::1] paths = np.full((*shape, a.nodes.shape[1]), DELETED, np.int8)
    cdef unsigned char[:, ::1] proven = np.empty(shape, np.uint8)
    cdef Search search
    cdef int i, j, node
    with nogil:
        for i in range(costs.shape[0]):
            for j in range(costs.shape[1]):
                search.a, search.b, search.steps_left = a.graph(i), b.graph(j), max_steps
                solve(&search)
                costs[i, j], proven[i, j] = search.best, search.steps_left >= 0
                for node in range(search.a.order):
                    paths[i, j, node] = search.best_path[node]
    return np.asarray(costs), np.asarray(paths), np.asarray(proven).view(bool)
