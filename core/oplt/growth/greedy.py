"""Best-greedy growth (Jasinska-Kobus et al., 2021)."""

import math

from oplt.growth.policy import GrowthPolicy
from oplt.kernels.layout import NONE, Vectors


class BestGreedy(GrowthPolicy):
    """Follow the child that suits the input, held back by balance, to a node of leaves.

    An example's new labels stay together there, or in a new sibling once it is full.
    """

    fits_any_shape = True

    def place(self, count: int, inputs: Vectors, index: int) -> None:
        tree = self.tree
        node = tree.root
        while branches := self._branches(node):
            node = self.choose(node, branches, inputs, index)
        for _ in range(count):
            if tree.is_full(node):
                node = self._sibling_of(node)
            tree.add_leaf(node)

    def choose(
        self, node: int, branches: list[tuple[int, int, int]], inputs: Vectors, index: int
    ) -> int:
        """One of `branches`, which are each a place among the children, a node and its leaves."""
        scores = self.tree.child_scores(node, inputs, index).tolist()
        balance = float(self.tree.state["balance"])
        appeal = [
            (1 - balance) * scores[place] - balance * math.log(leaves)
            for place, _, leaves in branches
        ]
        return branches[appeal.index(max(appeal))][1]

    def _branches(self, node: int) -> list[tuple[int, int, int]]:
        children, records = self.tree.child_records(node)
        described = zip(children.tolist(), records.tolist(), strict=True)
        return [
            (place, child, record[6])
            for place, (child, record) in enumerate(described)
            if record[5]
        ]

    def _sibling_of(self, node: int) -> int:
        tree = self.tree
        parent = tree.parent(node)
        if parent == NONE or tree.is_full(parent):
            parent = tree.push_down(node)
        sibling = tree.add_node(parent)
        if tree.is_full(parent):
            tree.seal(parent)
        return sibling
