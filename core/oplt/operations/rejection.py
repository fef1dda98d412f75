"""Lowering the labels that a person turned down, wherever they sit in the tree."""

from collections.abc import Callable

import numpy as np

from oplt.forest import Forest, leaf_costs
from oplt.kernels import learn
from oplt.kernels.layout import Vectors
from oplt.tree import Tree, ceiling

# The cost of about half a raw score. A rejected label falls to half of what it had, and to a
# quarter at most, in up to this many steps.
_HALF, _STEPS = 0.7, 12


def rejecting(
    forest: Forest, inputs: Vectors, index: int, numbers: list[int]
) -> Callable[[], None]:
    """Note how the labels score now. The result, called after learning, pushes them below it.

    A leaf learns only where its parent is positive, so its own lane is stepped directly.
    """
    leaves = np.array([leaf for n in numbers for leaf in forest.labels.leaves_of(n)], np.int64)
    leaves = leaves[leaves < forest.trees[0].n_leaves]
    before = [leaf_costs(tree, inputs, index, leaves) for tree in forest.trees]

    def push() -> None:
        for tree, costs in zip(forest.trees, before, strict=True):
            for leaf, cost in zip(leaves.tolist(), costs.tolist(), strict=True):
                _lower(tree, inputs, index, leaf, max(cost, _HALF) + _HALF)

    return push


def _lower(tree: Tree, inputs: Vectors, index: int, leaf: int, cost: float) -> None:
    storage, node = tree.storage, tree.node_of(leaf)
    features = int(inputs.bounds[index + 1] - inputs.bounds[index])
    for _ in range(_STEPS):
        if leaf_costs(tree, inputs, index, np.array([leaf]))[0] >= cost:
            return
        with tree.gate.writing:
            ceiling.make_room_in(storage, node, features, tree.gate.writing.pause)
            learn.reject(storage.arrays, inputs, index, node)
