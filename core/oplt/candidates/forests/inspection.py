"""Looking into a forest: its shape, its nodes, and the reasons for a score."""

import numpy as np

from oplt.candidates.forests.leaves import Leaves
from oplt.candidates.forests.rows import Rows
from oplt.candidates.forests.splits import Splits
from oplt.compiled.arrays import Array
from oplt.data.results import TOP_LABELS, Explanation, Node, Shape, strongest_features
from oplt.errors import InputError
from oplt.labels.registry import Labels


def shape(splits: Splits) -> Shape:
    """Its rows are the splits' weights."""
    nodes, counts = splits.nodes, [len(leaves) for leaves in splits.under(splits.nodes.roots)]
    mean_depth = float(np.average(range(len(counts)), weights=counts))
    return Shape(len(nodes.children), len(counts) - 1, mean_depth, 0, len(nodes.weights[0]), 0, 0)


def node(splits: Splits, leaves: Leaves, labels: Labels, number: int) -> Node:
    """A node of the first tree. Its leaves hold many labels, so none is named by one."""
    if not 0 <= number < splits.sizes[0]:
        raise InputError("node", f"must be from 0 to {splits.sizes[0] - 1}")
    under = np.concatenate(splits.under(np.array([number])))
    slots = leaves.slots.take(under)
    slots = slots.where(slots.values > 0)
    counts = np.bincount(labels.owners()[slots.columns], slots.values)
    counts[np.isin(np.arange(len(counts)), list(labels.unused))] = 0
    top = [labels.names[n] for n in np.argsort(-counts, kind="stable")[:TOP_LABELS] if counts[n]]
    first, count = int(splits.nodes.first_child[number]), int(splits.nodes.children[number])
    parent = splits.parent(number) if number else None
    return Node(number, parent, None, len(under), [*range(first, first + count)], top)


def explain(shares: Rows, effects: Array, names: list[str | None], label: int) -> Explanation:
    """The features that steered the input to those leaves that hold the label.

    `shares` has a row for each tree, and so has `effects`, whose columns are named by `names`.
    """
    own = shares.values * (shares.columns == label)
    by_tree = np.bincount(shares.row_of_entries(), own, len(effects))
    return Explanation(strongest_features(names, (by_tree @ effects / len(effects)).tolist()), [])
