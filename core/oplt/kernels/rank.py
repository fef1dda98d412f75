"""What a search hands back: finished rankings, and the shortlists of sampled examples."""

import math

import numpy as np

from oplt.kernels.calibrate import score
from oplt.kernels.jit import Array, f32, kernel, step
from oplt.kernels.layout import NONE, Arrays, Shortlists, Vectors
from oplt.kernels.search import Scratch, best_first, new_scratch, node_at

TIED = -2
"""In place of a ranking's first label: two labels score alike, and only their names can tell."""


@step
def sort_reached(tree: Arrays, scratch: Scratch, count: int, labels: Array, costs: Array) -> None:
    """Write the best distinct labels that a search reached, best first, padded with NONE."""
    labels[:], costs[:] = NONE, np.inf
    for place in scratch.reached[:count]:
        label, cost = tree.nodes[node_at(tree, place)].label, scratch.cost[place]
        # The label takes the end of the list, or the entry of its other leaf, and moves up.
        at = 0
        while at < len(labels) - 1 and labels[at] != label and labels[at] != NONE:
            at += 1
        if cost < costs[at]:
            while at and cost < costs[at - 1]:
                labels[at], costs[at] = labels[at - 1], costs[at - 1]
                at -= 1
            labels[at], costs[at] = label, cost


@kernel
def rank(
    tree: Arrays, room: Array, inputs: Vectors, known: Array, k: int, most: float, mapped: Array
) -> tuple[Array, Array]:
    """For each known input its `k` best labels and their scores, then NONE."""
    labels, scores = np.full((len(known), k + 1), NONE), np.empty((len(known), k + 1))
    scratch = new_scratch(tree, room, inputs.bounds[-1])
    no_penalty = np.empty(0, f32)
    for index in np.flatnonzero(known):
        start, stop = inputs.bounds[index], inputs.bounds[index + 1]
        keys, values = inputs.keys[start:stop], inputs.values[start:stop]
        count = best_first(
            tree, keys, values, k, most, tree.state[0].search_limit, no_penalty, scratch
        )
        costs = scores[index]
        sort_reached(tree, scratch, count, labels[index], costs)
        for at in range(min(count, k)):
            if costs[at] == costs[at + 1] < np.inf:
                labels[index, 0] = TIED
            costs[at] = score(mapped, costs[at])
        labels[index, k] = NONE
    return labels, scores


@kernel
def least_under(tree: Arrays, by_leaf: Array) -> Array:
    """For each node, the least of the values of the leaves under it."""
    least = np.full(tree.state[0].nodes, np.inf, f32)
    for leaf in range(tree.state[0].leaves):
        node = tree.leaves[leaf]
        while node != NONE and by_leaf[leaf] < least[node]:
            least[node], node = by_leaf[leaf], tree.nodes[node].parent
    return least


@kernel
def average_shortlists(labels: Array, costs: Array, done: Array, merged: Shortlists) -> None:
    """Merge the trees' shortlists, which lie side by side.

    Where a tree did not list a label, half the raw score of its last one stands in.
    """
    length = merged.labels.shape[1]
    trees = labels.shape[1] // length
    raw = np.empty(labels.shape[1])
    for row in range(len(done)):
        if not done[row]:
            continue
        for place in range(len(raw)):
            raw[place] = -1.0 if labels[row, place] == NONE else 0.0
            for tree in range(trees if raw[place] == 0 else 0):
                score = math.exp(-costs[row, (tree + 1) * length - 1]) / 2
                for other in range(tree * length, (tree + 1) * length):
                    if labels[row, other] == labels[row, place]:
                        score = math.exp(-costs[row, other])
                raw[place] += score / trees
        for rank in range(length):
            best = raw.argmax()
            label = labels[row, best] if raw[best] > 0 else NONE
            merged.labels[row, rank] = label
            merged.costs[row, rank] = np.inf if label == NONE else -math.log(raw[best])
            for place in range(len(raw)):
                if labels[row, place] == label:
                    raw[place] = -1.0
