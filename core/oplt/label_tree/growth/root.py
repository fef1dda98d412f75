"""Root expansion (Jasinska, Wydmuch and Dembczyński, 2017).

A new label takes the next free place of a complete tree, and a full tree gets a new root. This
needs the fewest temporary classifiers: at most one for each level.
"""

from oplt.compiled.records import Vectors
from oplt.label_tree.growth.policy import GrowthPolicy


class RootExpansion(GrowthPolicy):
    """Fill a complete tree from left to right. A full one becomes the first child of a new root.

    Only nodes on the rightmost path keep a temporary classifier.
    """

    def place(self, count: int, inputs: Vectors, index: int) -> None:
        for _ in range(count):
            self._place_one()

    def _place_one(self) -> None:
        tree = self.tree
        last = tree.parent(tree.node_of(tree.n_leaves - 1)) if tree.n_leaves else tree.root
        rightmost = list(tree.path(last))
        height = next((i for i, node in enumerate(rightmost) if not tree.is_full(node)), None)
        if height is None:
            height = len(rightmost)
            rightmost.append(tree.push_down(tree.root))
        for node in rightmost[:height]:
            tree.seal(node)
        node = rightmost[height]
        for _ in range(height):
            node = tree.add_node(node)
        tree.add_leaf(node)


POLICY = RootExpansion
