"""Leaf expansion (Jasinska, Wydmuch and Dembczyński, 2017).

A new label goes under the node that is being filled, and then under the oldest, shallowest leaf.
Each label needs a block of its own, so this suits smaller label sets.
"""

from oplt.compiled.records import Vectors
from oplt.label_tree.growth.policy import GrowthPolicy


class LeafExpansion(GrowthPolicy):
    """Fill one node, then turn the shallowest, oldest leaf into the next node to fill."""

    def place(self, count: int, inputs: Vectors, index: int) -> None:
        tree = self.tree
        for _ in range(count):
            node = self._node_to_fill()
            tree.add_leaf(node, splittable=True)
            if tree.is_full(node):
                tree.seal(node)

    def _node_to_fill(self) -> int:
        tree = self.tree
        if tree.n_leaves < tree.arity:
            return tree.root
        # The leaves of the last full level split in order of age, and each takes arity - 1 more.
        level = tree.arity
        while level * tree.arity <= tree.n_leaves:
            level *= tree.arity
        oldest, taken = divmod(tree.n_leaves - level, tree.arity - 1)
        leaf = tree.node_of(oldest)
        return tree.parent(leaf) if taken else tree.push_down(leaf)


POLICY = LeafExpansion
