"""The nodes of all trees, and an input's way down them. They never change once they are grown."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oplt.candidates.forests.level import best_lane
from oplt.candidates.forests.rows import Rows, first_at_least, hashed
from oplt.compiled.arrays import Array, Int64s, UInt8s
from oplt.compiled.jit import kernel, step, u64
from oplt.compiled.lanes import LANES
from oplt.compiled.records import bounds_of, ranges
from oplt.stage import Stage
from oplt.storage.checks import count, require


class Nodes(NamedTuple):
    roots: Int64s
    salts: Int64s
    """By tree: the salt of its projection's hash."""
    dimensions: int
    children: UInt8s
    first_child: Int64s
    weights: Rows


class Splits(Stage):
    """The trees lie one after another, each as in `grow.Tree`."""

    def __init__(self, sizes: Array, salts: Array, dimensions: int, children: Array, weights: Rows):
        self.sizes = sizes
        self.nodes = Nodes(bounds_of(sizes)[:-1], salts, dimensions, children, sizes[:0], weights)
        self.link()

    def link(self) -> None:
        """Before a node's first child come the children of earlier nodes, and all roots so far."""
        roots = np.repeat(np.arange(len(self.sizes)) + 1, self.sizes)
        self.nodes = self.nodes._replace(first_child=bounds_of(self.nodes.children)[:-1] + roots)

    @classmethod
    def of(cls, trees: Sequence[tuple[Array, Rows]], salts: Array, dimensions: int) -> "Splits":
        children, weights = zip(*trees, strict=True)
        sizes = np.array([len(one) for one in children])
        return cls(sizes, salts, dimensions, np.concatenate(children), Rows.stacked(weights))

    @classmethod
    def none(cls) -> "Splits":
        """One tree, which is one leaf."""
        return cls.of([(np.zeros(1, np.uint8), Rows.empty(1))], np.zeros(1, np.int64), 0)

    @property
    def bytes(self) -> int:
        return sum(array.nbytes for array in (*self.arrays().values(), self.nodes.first_child))

    def route(self, inputs: Rows) -> Array:
        """By input and tree: the leaf that it reaches."""
        return _route(self.nodes, inputs)

    def effects(self, x: Rows) -> Array:
        """By tree and entry of one input: its contribution to the margins along the path."""
        return _effects(self.nodes, x)

    def under(self, nodes: Array) -> list[Array]:
        """The leaves under these nodes, for each depth."""
        levels, (children, first_child) = [], self.nodes[3:5]
        while len(nodes):
            levels.append(nodes[children[nodes] == 0])
            nodes = ranges(first_child[nodes], children[nodes].astype(np.int64))
        return levels

    def parent(self, node: int) -> int:
        """Of a node of the first tree, other than its root."""
        return int(self.nodes.first_child.searchsorted(node, side="right")) - 1

    def header(self) -> Any:
        nodes = self.nodes
        return {
            "nodes": self.sizes.tolist(),
            "salts": nodes.salts.tolist(),
            "dimensions": nodes.dimensions,
            "weights": len(nodes.weights.values),
        }

    def restore(self, header: Any) -> None:
        sizes, salts = (np.array([*map(count, header[key])]) for key in ("nodes", "salts"))
        require(len(sizes) == len(salts) > 0 and sizes.min() > 0, "a tree has no root")
        total = sum(sizes.tolist())
        self.sizes, roots, dimensions = sizes, bounds_of(sizes)[:-1], count(header["dimensions"])
        children, weights = np.zeros(total, np.uint8), Rows.empty(total, count(header["weights"]))
        self.nodes = Nodes(roots, salts, dimensions, children, sizes[:0], weights)

    def arrays(self) -> dict[str, Array]:
        return {"children": self.nodes.children} | self.nodes.weights._asdict()

    def check(self) -> None:
        self.link()
        roots, _, _, children, first_child, weights = self.nodes
        whole = np.add.reduceat(children, roots, dtype=np.int64) == self.sizes - 1
        downward = first_child > np.arange(len(children))
        require(whole.all() and downward.all() and children.max() <= LANES, "a tree is broken")
        require(weights.is_sound(2**31), "bad weights")


@step
def _choose(nodes: Nodes, node: int, columns: Array, values: Array, scores: Array) -> int:
    """Which child wins. With more rows than one, `scores` also gets what each entry added."""
    codes, weights, bounds = nodes.weights
    stop, by_entry = bounds[node + 1], len(scores) > 1
    for child in range(LANES):
        scores[0, child] = 0
    for index in range(len(columns)):
        low = columns[u64(index)] * LANES
        at = first_at_least(codes, bounds[node], stop, low)
        while at < stop and codes[u64(at)] < low + LANES:
            child, added = codes[u64(at)] & (LANES - 1), weights[u64(at)] * values[u64(index)]
            scores[0, u64(child)] += added
            if by_entry:
                scores[index + 1, child] = added
            at += 1
    return best_lane(scores, 0, nodes.children[node])


@step
def _project(nodes: Nodes, tree: int, inputs: Rows, row: int, columns: Array, values: Array) -> int:
    start, stop = inputs.bounds[row], inputs.bounds[row + 1]
    for at in range(start, stop):
        columns[at - start], sign = hashed(inputs.columns[at], nodes.salts[tree], nodes.dimensions)
        values[at - start] = sign * inputs.values[at]
    return stop - start  # type: ignore[no-any-return]


@kernel
def _route(nodes: Nodes, inputs: Rows) -> Array:
    reached = np.empty((len(inputs.bounds) - 1, len(nodes.roots)), np.int64)
    columns = np.empty(len(inputs.values), np.int64)
    values = np.empty(len(inputs.values), np.float32)
    scores = np.zeros((1, LANES), np.float32)
    # A tree at a time, so that its weights stay in the processor's cache.
    for tree in range(len(nodes.roots)):
        for row in range(len(reached)):
            size, node = _project(nodes, tree, inputs, row, columns, values), nodes.roots[tree]
            while nodes.children[node]:
                node = nodes.first_child[node] + _choose(
                    nodes, node, columns[:size], values, scores
                )
            reached[row, tree] = node
    return reached


@kernel
def _effects(nodes: Nodes, x: Rows) -> Array:
    size = len(x.values)
    effects = np.zeros((len(nodes.roots), size), np.float32)
    columns, values = np.empty(size, np.int64), np.empty(size, np.float32)
    for tree in range(len(nodes.roots)):
        _project(nodes, tree, x, 0, columns, values)
        node = nodes.roots[tree]
        while nodes.children[node]:
            scores, children = np.zeros((size + 1, LANES), np.float32), nodes.children[node]
            chosen = _choose(nodes, node, columns, values, scores)
            for index in range(size):
                for child in range(children):
                    lead = scores[index + 1, chosen] - scores[index + 1, child]
                    effects[tree, index] += lead / max(1, children - 1)
            node = nodes.first_child[node] + chosen
    return effects
