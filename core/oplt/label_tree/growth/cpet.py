"""The conditional probability estimation tree (Beygelzimer et al., 2009).

A new label goes beside the leaf that scores best, as far as balance allows. Each label needs a
block of its own, so this suits smaller label sets.
"""

import numpy as np

from oplt.compiled.records import Vectors
from oplt.label_tree.growth.policy import GrowthPolicy


class Cpet(GrowthPolicy):
    """Walk to the leaf that suits the input, held back by balance, and split it.

    `merit = (1 - α) * score / Σ scores - α * log2(leaves)`. With two children that is the published
    rule; at a larger arity a node is filled before the walk goes below it.
    """

    is_binary = True

    def place(self, count: int, inputs: Vectors, index: int) -> None:
        tree, balance = self.tree, float(self.tree.state["balance"])
        for _ in range(count):
            node = tree.root
            while tree.is_full(node):
                children, records = tree.child_records(node)
                scores = tree.child_scores(node, inputs, index) + np.finfo(float).tiny
                shares = scores / scores.sum()
                merit = (1 - balance) * shares - balance * np.log2(records["leaves"])
                node = int(children[merit.argmax()])
            if tree.is_leaf(node):
                node = tree.push_down(node)
            tree.add_leaf(node, splittable=True)
            if tree.is_full(node):
                tree.seal(node)


POLICY = Cpet
