"""Looking into the trees: their shape, their nodes, and the reasons for a score."""

import math

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE, Vectors
from oplt.data.results import TOP_LABELS, Explanation, Node, Shape, strongest_features
from oplt.errors import InputError
from oplt.label_tree import blocks
from oplt.label_tree.ensemble import Ensemble
from oplt.label_tree.tree import Tree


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
        parent, is_leaf = tree.parent(number), tree.is_leaf(number)
        children, leaves = tree.children(number).tolist(), tree.leaves_under(number)
        unused = {tree.node_of(leaf) for leaf in labels.unused.intersection(leaves.tolist())}
    children = [child for child in children if child not in unused]
    owners = np.setdiff1d(labels.owners()[leaves], list(labels.unused))
    top = owners[np.argsort(-labels.counts[owners], kind="stable")[:TOP_LABELS]]
    names = [labels.names[owner] for owner in top.tolist()]
    label = labels.names[labels.owners()[leaves[0]]] if is_leaf else None
    return Node(number, None if parent == NONE else parent, label, len(leaves), children, names)


def explain(
    ensemble: Ensemble, vectors: Vectors, sources: dict[int, str], number: int
) -> Explanation:
    """The path is that of the first tree; what a feature adds is averaged over all."""
    keys, values = vectors.keys[: vectors.bounds[1]], vectors.values[: vectors.bounds[1]]
    leaves = ensemble.labels.leaves_of(number)
    traced = [_trace(tree, vectors, keys, leaves) for tree in ensemble.trees]
    effects = values * np.mean([weights for _, weights in traced], axis=0)
    names = map(sources.get, keys.tolist())
    return Explanation(strongest_features(names, effects.tolist()), traced[0][0])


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
