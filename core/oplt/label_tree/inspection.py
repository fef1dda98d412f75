"""Looking into the trees: their shape, their nodes, and the reasons for a score."""

import math
from collections import defaultdict

import numpy as np

from oplt.compiled.jit import Array
from oplt.compiled.records import NONE, Vectors
from oplt.errors import InputError
from oplt.label_tree import blocks
from oplt.label_tree.ensemble import Ensemble
from oplt.label_tree.tree import Tree
from oplt.results import Explanation, Node, Shape

_TOP_LABELS, _TOP_FEATURES = 5, 10


def shape(ensemble: Ensemble) -> Shape:
    counts, depths = np.zeros(5, np.int64), []
    for tree in ensemble.trees:
        with tree.lock.reading:
            state = tree.state
            records = tree.storage.arrays.blocks[: state["blocks"]]
            rows, spares = records["rows"].sum(), records["spare"].sum()
            counts += (state["nodes"], state["blocks"], rows, spares, state["evicted"])
            depths.append(tree.depths())
    nodes, *others = counts.tolist()
    depth = np.concatenate(depths)
    return Shape(nodes, int(depth.max(initial=0)), float(depth.sum() / max(1, len(depth))), *others)


def node(ensemble: Ensemble, number: int | None) -> Node:
    """A node of the first tree."""
    tree, labels = ensemble.trees[0], ensemble.labels
    with tree.lock.reading:
        number = tree.root if number is None else number
        if not 0 <= number < tree.state["nodes"]:
            raise InputError("node", f"must be from 0 to {tree.state['nodes'] - 1}")
        parent, children, leaves = (
            tree.parent(number),
            tree.children(number),
            tree.leaves_under(number),
        )
        listed, is_leaf = children.tolist(), tree.is_leaf(number)
    owners = np.unique(labels.owners()[leaves])
    top = owners[np.argsort(-labels.example_counts()[owners], kind="stable")[:_TOP_LABELS]]
    forms = [labels.forms[owner] for owner in top.tolist()]
    label = forms[0] if is_leaf else None
    return Node(number, None if parent == NONE else parent, label, len(leaves), listed, forms)


def explain(
    ensemble: Ensemble, vectors: Vectors, sources: dict[int, str], number: int
) -> Explanation:
    """The path is that of the first tree; what a feature adds is averaged over all."""
    keys, values = vectors.keys[: vectors.bounds[1]], vectors.values[: vectors.bounds[1]]
    leaves = ensemble.labels.leaves_of(number)
    traced = [_trace(tree, vectors, keys, leaves) for tree in ensemble.trees]
    added: defaultdict[str, float] = defaultdict(float)
    effects = values * np.mean([weights for _, weights in traced], axis=0)
    for key, effect in zip(keys.tolist(), effects.tolist(), strict=True):
        if key in sources:
            added[sources[key]] += effect
    raised = sorted((pair for pair in added.items() if pair[1] > 0), key=lambda pair: -pair[1])
    return Explanation(raised[:_TOP_FEATURES], traced[0][0])


def _trace(
    tree: Tree, vectors: Vectors, keys: Array, leaves: list[int]
) -> tuple[list[tuple[int, float]], Array]:
    """The path to the best of the leaves, and each feature's weight summed along it."""
    with tree.lock.reading:
        arrays = tree.storage.arrays
        nodes = np.array([tree.node_of(leaf) for leaf in leaves if leaf < tree.n_leaves], np.int64)
        if not len(nodes):
            return [], np.zeros(len(keys))
        best = int(nodes[tree.path_costs(vectors, nodes).argmin()])
        path = list(tree.path(best))[::-1]
        costs = np.diff(tree.path_costs(vectors, np.array(path)), prepend=0)
        weights = np.sum([blocks.lane_weights(arrays, step, keys) for step in path], axis=0)
    return [(step, math.exp(-cost)) for step, cost in zip(path, costs, strict=True)], weights
