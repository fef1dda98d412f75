"""The shape of a label tree, and the three steps by which any policy grows it."""

from collections.abc import Iterator

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE, Vectors
from oplt.compiled.table import buckets_for
from oplt.label_tree import blocks, ceiling, grow, search
from oplt.label_tree.layout import TOP_BLOCK
from oplt.label_tree.storage import LEAVES, Storage
from oplt.threads import ReadWriteLock


class SealedNodeError(RuntimeError):
    """A policy tried to grow a node that it had sealed."""


class Tree:
    """Nodes are numbers. Leaves are also numbered apart, in order of arrival.

    A node that may grow keeps a spare lane, its temporary classifier. The lane learns "negative"
    from every example that reaches the node, which is exactly the history of a child added later;
    negated, it is that of a new parent. So a grown tree has the weights that it would have if its
    final shape had been given at the start.

    Only one thread changes a tree, under `lock.writing`. Any other holds `lock.reading`.
    """

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.state = storage.state
        self.lock = ReadWriteLock()
        self.arity = int(self.state["arity"])
        self._lanes = int(self.state["lanes"])
        if not self.state["nodes"]:
            top = storage.new_block()
            storage.arrays.blocks[top]["used"], storage.arrays.blocks[top]["spare"] = 1, 0
            self._open(storage.new_node(NONE, TOP_BLOCK, 0), storage.new_block())

    @property
    def root(self) -> int:
        return int(self.state["root"])

    @property
    def n_leaves(self) -> int:
        return self.storage.counts[LEAVES]  # type: ignore[no-any-return]

    def node_of(self, leaf: int) -> int:
        return int(self.storage.arrays.leaves[leaf])

    def parent(self, node: int) -> int:
        return int(self.storage.arrays.nodes[node]["parent"])

    def n_children(self, node: int) -> int:
        return int(self.storage.arrays.nodes[node]["children"])

    def is_full(self, node: int) -> bool:
        children = self.n_children(node)
        if children < self.arity:
            return False
        record = self.storage.arrays.nodes[node]
        wide = record["parent"] == NONE and record["leaves"] > children
        return not wide or children >= int(self.state["root_arity"])

    def is_leaf(self, node: int) -> bool:
        return bool(self.storage.arrays.nodes[node]["leaf"] != NONE)

    def children(self, node: int) -> Array:
        arrays = self.storage.arrays
        record = arrays.nodes[node]
        first = record["first_block"]
        if first == record["last_block"]:
            return arrays.children[first, : record["children"]]
        chain = [first]
        while chain[-1] != record["last_block"]:
            chain.append(arrays.blocks[chain[-1]]["next"])
        return arrays.children[chain, : self._lanes].ravel()[: record["children"]]

    def child_records(self, node: int) -> tuple[Array, Array]:
        """The node's children, and their `NODE` records."""
        children = self.children(node)
        return children, self.storage.arrays.nodes.take(children)

    def child_scores(self, node: int, inputs: Vectors, index: int) -> Array:
        return search.child_scores(self.storage.arrays, inputs, index, node)

    def path_costs(self, inputs: Vectors, nodes: Array, bounds: Array | None = None) -> Array:
        """Without `bounds`, there is one input."""
        arrays = self.storage.arrays
        bounds = np.array((0, len(nodes))) if bounds is None else bounds
        return search.path_costs(arrays, search.workspace(arrays), inputs, nodes, bounds)

    def leaf_costs(self, inputs: Vectors, leaves: Array, bounds: Array | None = None) -> Array:
        """Infinite for a leaf that the tree has not placed yet."""
        nodes, placed = np.full(len(leaves), NONE), leaves < self.n_leaves
        nodes[placed] = self.storage.arrays.leaves[leaves[placed]]
        return self.path_costs(inputs, nodes, bounds)

    def path(self, node: int) -> Iterator[int]:
        """The node and its ancestors, upwards."""
        while node != NONE:
            yield node
            node = self.parent(node)

    def leaves_under(self, node: int) -> Array:
        nodes = self.storage.arrays.nodes
        above = self.storage.arrays.leaves[: self.n_leaves].copy()
        while (climbing := (above != node) & (above != NONE)).any():
            above[climbing] = nodes["parent"][above[climbing]]
        return np.flatnonzero(above == node)

    def add_leaf(self, parent: int, *, splittable: bool = False, leaf: int | None = None) -> int:
        """Add the next leaf, or the one named. Only a `splittable` one may be pushed down later."""
        node = self._claim(parent, self.n_leaves if leaf is None else leaf)
        if splittable:
            self._open(node, self.storage.new_block())
        return node

    def add_node(self, parent: int) -> int:
        """Add an empty subtree."""
        node = self._claim(parent, NONE)
        self._open(node, self.storage.new_block())
        return node

    def push_down(self, node: int) -> int:
        """Insert a new parent above the node, and return it. It takes over the node's lane."""
        block = self._copy_spare(node, negated=1)
        record = self.storage.arrays.nodes[node]
        above, own_block, own_lane, leaves = (
            int(record[name]) for name in ("parent", "block", "lane", "leaves")
        )
        parent = self.storage.new_node(above, own_block, own_lane)
        self._open(parent, block)
        arrays = self.storage.arrays
        arrays.nodes[parent]["children"], arrays.nodes[parent]["leaves"] = 1, leaves
        record = arrays.nodes[node]
        record["parent"], record["block"], record["lane"] = parent, block, 0
        arrays.children[block, 0], arrays.blocks[block]["used"] = node, 1
        arrays.blocks[block]["inner"] = record["leaf"] == NONE
        if above == NONE:
            self.state["root"] = parent
        return parent

    def seal(self, node: int) -> None:
        """Stop training the temporary classifier of a node that will grow no more."""
        arrays = self.storage.arrays
        arrays.blocks[arrays.nodes[node]["last_block"]]["spare"] = 0

    def may_grow(self, node: int) -> bool:
        arrays = self.storage.arrays
        last = arrays.nodes[node]["last_block"]
        return bool(last != NONE and arrays.blocks[last]["spare"])

    def depths(self) -> Array:
        """The depth of each leaf."""
        parents = self.storage.arrays.nodes["parent"]
        above = parents[self.storage.arrays.leaves[: self.n_leaves]]
        depths = np.zeros(len(above), np.int64)
        while (climbing := above != NONE).any():
            depths += climbing
            above[climbing] = parents[above[climbing]]
        return depths

    def _open(self, node: int, block: int) -> None:
        record = self.storage.arrays.nodes[node]
        record["first_block"] = record["last_block"] = block

    def _claim(self, parent: int, leaf: int) -> int:
        storage = self.storage
        node = grow.claim(storage.arrays, parent, leaf, False)
        if node != NONE:
            return node
        storage.hold("nodes", int(self.state["nodes"]) + 1)
        storage.hold("leaves", leaf + 1)
        node = grow.claim(storage.arrays, parent, leaf, False)
        if node != NONE:
            return node
        # The last spare lane of a block is copied to a further block before it is taken.
        following = self._copy_spare(parent, negated=0)
        node = grow.claim(storage.arrays, parent, leaf, True)
        record = storage.arrays.nodes[parent]
        full = storage.arrays.blocks[record["last_block"]]
        full["next"], full["spare"], record["last_block"] = following, 0, following
        return node

    def _copy_spare(self, node: int, negated: int) -> int:
        """A new block whose every lane starts as the node's temporary classifier."""
        if not self.may_grow(node):
            raise SealedNodeError(f"node {node} has no temporary classifier")
        source = int(self.storage.arrays.nodes[node]["last_block"])
        record = self.storage.arrays.blocks[source]
        rows, spare = int(record["rows"]), int(record["used"])
        if rows:
            ceiling.make_room(self.storage, rows, buckets_for(rows), self.lock.writing.pause)
        block = self.storage.new_block()
        if rows:
            blocks.copy_lane(self.storage.arrays, source, spare, block, negated)
        return block
