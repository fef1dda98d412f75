"""Best-greedy growth (Jasinska-Kobus et al., 2021).

A new label goes under the node that scores best on its example, as far as balance allows.
"""

from oplt.compiled.records import NONE, Vectors
from oplt.label_tree import grow
from oplt.label_tree.growth.policy import GrowthPolicy


class BestGreedy(GrowthPolicy):
    """Follow the child that suits the input, held back by balance, to a node of leaves.

    An example's new labels stay together there, or in a new sibling once it is full.
    """

    has_wide_root = True
    fits_any_shape = True

    def place(self, count: int, inputs: Vectors, index: int) -> None:
        node, added = self.choose_node(count, inputs, index)
        for _ in range(count - added):
            if self.tree.is_full(node):
                node = self._sibling_of(node)
            self.tree.add_leaf(node)

    def choose_node(self, count: int, inputs: Vectors, index: int) -> tuple[int, int]:
        """The node for the new leaves, and how many of them it has taken already."""
        return grow.descend_and_add(self.tree.storage.arrays, inputs, index, count)

    def _sibling_of(self, node: int) -> int:
        tree = self.tree
        parent = tree.parent(node)
        if parent == NONE or tree.is_full(parent):
            parent = tree.push_down(node)
        sibling = tree.add_node(parent)
        if tree.is_full(parent):
            tree.seal(parent)
        return sibling


POLICY = BestGreedy
