"""The shortlists of sampled examples: what the trees predicted just before they learned."""

import math

import numpy as np

from oplt.compiled.arrays import Array, Bools, Float64Matrix, Int64Matrix
from oplt.compiled.jit import kernel, step
from oplt.compiled.records import NONE
from oplt.label_tree.layout import TreeArrays
from oplt.label_tree.search import TreeScratch, node_at
from oplt.label_tree.targets import Shortlists


@step
def sort_reached(
    tree: TreeArrays, scratch: TreeScratch, count: int, labels: Array, costs: Array
) -> None:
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
def average_shortlists(
    labels: Int64Matrix, costs: Float64Matrix, done: Bools, merged: Shortlists
) -> None:
    """Merge the trees' shortlists, which lie side by side.

    Where a tree did not list a label, the label gets half the raw score of that tree's last label.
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
