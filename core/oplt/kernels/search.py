"""Scoring labels. A cost is minus the log of a score, so a path's product is a sum that only rises."""

import math
from typing import NamedTuple

import numpy as np

from oplt.kernels.jit import Array, inline, kernel, step
from oplt.kernels.lanes import LANES, lane
from oplt.kernels.layout import NONE, TOP_BLOCK, Arrays, Shortlists, Vectors
from oplt.kernels.learners import block_margins, costs

# Past the search limit, each node's children go this far ahead of all that was queued before.
_PLUNGE = 1e6


class Scratch(NamedTuple):
    found: Array
    cost: Array
    """By node: the cost of the path to it."""
    queue: Array
    queue_nodes: Array
    best: Array
    best_nodes: Array
    reached: Array
    """The leaves that a search kept."""


@kernel
def new_scratch(tree: Arrays, features: int) -> Scratch:
    nodes = tree.state[0].nodes + 1
    floats, integers = np.empty(3 * nodes), np.empty(3 * nodes + features, np.int64)
    return Scratch(
        integers[3 * nodes :],
        floats[:nodes],
        floats[nodes : 2 * nodes],
        integers[:nodes],
        floats[2 * nodes :],
        integers[nodes : 2 * nodes],
        integers[2 * nodes : 3 * nodes],
    )


@inline
def _push(heap: Array, nodes: Array, size: int, key: float, node: int) -> None:
    place = size
    while place and heap[(place - 1) >> 1] > key:
        above = (place - 1) >> 1
        heap[place], nodes[place] = heap[above], nodes[above]
        place = above
    heap[place], nodes[place] = key, node


@inline
def _replace_least(heap: Array, nodes: Array, size: int, key: float, node: int) -> None:
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and heap[child + 1] < heap[child]
        if heap[child] >= key:
            break
        heap[place], nodes[place] = heap[child], nodes[child]
        place = child
    heap[place], nodes[place] = key, node


@step
def score_root(tree: Arrays, keys: Array, values: Array, scratch: Scratch) -> None:
    state = tree.state[0]
    cost = lane(costs(state, block_margins(tree, TOP_BLOCK, keys, values, scratch.found), 1), 0)
    scratch.cost[state.root] = 0.0 if state.one_label else cost


@step
def score_children(
    tree: Arrays, node: int, base: float, keys: Array, values: Array, scratch: Scratch
) -> None:
    """Set each child's path cost to `base` plus its own."""
    state, first = tree.state[0], tree.nodes[node].first_block
    least = np.inf
    block = first
    while block != NONE:
        used = tree.blocks[block].used
        if used:
            own = costs(state, block_margins(tree, block, keys, values, scratch.found), used)
            for index in range(used):
                cost = base + lane(own, index)
                scratch.cost[tree.children[block, index]] = cost
                least = min(least, cost)
        block = tree.blocks[block].next
    if state.one_label:
        total = 0.0
        for normalising in range(2):
            block = first
            while block != NONE:
                for child in tree.children[block, : tree.blocks[block].used]:
                    if normalising:
                        scratch.cost[child] = base + (scratch.cost[child] - least + math.log(total))
                    else:
                        total += math.exp(least - scratch.cost[child])
                block = tree.blocks[block].next


@step
def best_first(
    tree: Arrays, keys: Array, values: Array, k: int, bound: float, penalty: Array, scratch: Scratch
) -> int:
    """Put the leaves of the `k` best labels that cost at most `bound` in `scratch.reached`.

    Returns their number, which ties and merged labels can take past `k`. `penalty` is empty, or
    holds for each node the least that will be added to the cost of a leaf under it.
    """
    state = tree.state[0]
    queue, queue_nodes, best, best_nodes = scratch[2:6]
    score_root(tree, keys, values, scratch)
    queue[0], queue_nodes[0] = 0.0, state.root
    queued, kept, reached, opened = 1, 0, 0, 0
    while queued and queue[0] <= bound and (opened < state.search_limit or kept < k):
        node = queue_nodes[0]
        queued -= 1
        _replace_least(queue, queue_nodes, queued, queue[queued], queue_nodes[queued])
        score_children(tree, node, scratch.cost[node], keys, values, scratch)
        opened += 1
        lead = _PLUNGE * max(0, opened - state.search_limit)
        block = tree.nodes[node].first_block
        while block != NONE:
            for child in tree.children[block, : tree.blocks[block].used]:
                cost = scratch.cost[child] + (penalty[child] if len(penalty) else 0.0)
                if cost > bound:
                    continue
                record = tree.nodes[child]
                if record.children:
                    _push(queue, queue_nodes, queued, cost - lead, child)
                    queued += 1
                elif record.label != NONE:
                    scratch.reached[reached] = child
                    reached += 1
                    # Of a merged label's leaves only one counts, so `best` holds distinct labels.
                    if record.label == record.leaf:
                        if kept < k:
                            _push(best, best_nodes, kept, -cost, child)
                            kept += 1
                        else:
                            _replace_least(best, best_nodes, kept, -cost, child)
                        if kept == k:
                            bound = -best[0]
            block = tree.blocks[block].next
    count = 0
    for child in scratch.reached[:reached]:
        if scratch.cost[child] + (penalty[child] if len(penalty) else 0.0) <= bound:
            scratch.reached[count] = child
            count += 1
    return count


@kernel
def search(
    tree: Arrays, inputs: Vectors, index: int, k: int, bound: float, penalty: Array
) -> tuple[Array, Array]:
    """The labels that `best_first` finds for one input, and their costs, in no order."""
    start, stop = inputs.bounds[index], inputs.bounds[index + 1]
    scratch = new_scratch(tree, stop - start)
    keys, values = inputs.keys[start:stop], inputs.values[start:stop]
    count = best_first(tree, keys, values, k, bound, penalty, scratch)
    labels, cost = np.empty(count, np.int64), np.empty(count)
    for place in range(count):
        node = scratch.reached[place]
        labels[place], cost[place] = tree.nodes[node].label, scratch.cost[node]
    return labels, cost


@kernel
def path_costs(tree: Arrays, inputs: Vectors, index: int, nodes: Array) -> Array:
    """The cost of the path to each of the nodes. No block is scored twice."""
    start, stop = inputs.bounds[index], inputs.bounds[index + 1]
    scratch = new_scratch(tree, stop - start)
    keys, values = inputs.keys[start:stop], inputs.values[start:stop]
    opened = np.zeros(tree.state[0].nodes, np.bool_)
    score_root(tree, keys, values, scratch)
    cost = np.empty(len(nodes))
    for place in range(len(nodes)):
        depth, node = 0, tree.nodes[nodes[place]].parent
        while node != NONE and not opened[node]:
            scratch.reached[depth] = node
            depth, node = depth + 1, tree.nodes[node].parent
        for level in range(depth - 1, -1, -1):
            node = scratch.reached[level]
            score_children(tree, node, scratch.cost[node], keys, values, scratch)
            opened[node] = True
        cost[place] = scratch.cost[nodes[place]]
    return cost


@kernel
def child_scores(tree: Arrays, inputs: Vectors, index: int, node: int) -> Array:
    """Each child's own score, in order."""
    start, stop = inputs.bounds[index], inputs.bounds[index + 1]
    keys, values = inputs.keys[start:stop], inputs.values[start:stop]
    found = np.empty(stop - start, np.int64)
    scores = np.empty(tree.nodes[node].children + LANES)
    count, block = 0, tree.nodes[node].first_block
    while block != NONE:
        used = tree.blocks[block].used
        own = costs(tree.state[0], block_margins(tree, block, keys, values, found), used)
        for place in range(used):
            scores[count + place] = math.exp(-lane(own, place))
        count, block = count + used, tree.blocks[block].next
    return scores[:count]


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
