"""Scoring labels. `cost = -ln(score)`, which is a sum along the path and never falls with depth.

A best-first search therefore finds the exact top k, and breaks ties by label. After `search_limit`
nodes it settles for the best that it has found, which bounds the work on an input unlike any
example.

In haste, it passes over a node that can hold no new best label, and is unlikely to hold one of the
other k, taking the way down to a leaf to cost `descent`. And below the root it reads only the
input's `searched_features` heaviest features.

With several trees, each proposes its best labels, and these are scored in all.
"""

import math
import threading
from typing import NamedTuple

import numpy as np

from oplt.compiled import heap
from oplt.compiled.arrays import Array, Bools, Float32s, Int64s
from oplt.compiled.jit import allocating, f32, i64, inline, kernel, step, u64
from oplt.compiled.lanes import LANES, below, lane, lowest_bit, where
from oplt.compiled.records import NONE, Vectors
from oplt.compiled.simd import load_16_floats, store_16_floats
from oplt.label_tree.layout import TOP_BLOCK, TreeArrays
from oplt.label_tree.learners import block_margins, costs

_BLOCK_BYTES = 4 * LANES


class TreeScratch(NamedTuple):
    """A node's place is `block * LANES + lane`."""

    found: Array
    cost: Array
    """By place: the cost of the path to the node there."""
    queue: Array
    best: Array
    reached: Array
    """The places of the leaves that a search kept."""
    keys: Array
    values: Array
    """The input's heaviest features, by which the nodes below the root are scored."""


_threads = threading.local()


def workspace(tree: TreeArrays) -> Array:
    """This thread's memory for `TreeScratch`. Allocating it would cost more than a search."""
    size = 3 * len(tree.nodes) + LANES // 2 * len(tree.blocks) + 16_384
    room: Array | None = getattr(_threads, "room", None)
    if room is None or len(room) < size:
        room = _threads.room = np.empty(size, np.int64)
    return room


@allocating
def new_scratch(tree: TreeArrays, room: Array, features: int) -> TreeScratch:
    nodes, costs_end = tree.state[0].nodes + 1, tree.state[0].blocks * LANES // 2
    cost, rest = room[:costs_end].view(f32), room[costs_end:]
    found = rest[3 * nodes :] if 3 * nodes + features <= len(rest) else np.empty(features, np.int64)
    queue, best, reached = rest[:nodes], rest[nodes : 2 * nodes], rest[2 * nodes : 3 * nodes]
    keys, values = np.empty(features + 1, np.uint32), np.empty(features + 1, f32)
    return TreeScratch(found, cost, queue, best, reached, keys, values)


@inline
def place_of(tree: TreeArrays, node: int) -> int:
    return tree.nodes[node].block * LANES + tree.nodes[node].lane  # type: ignore[no-any-return]


@inline
def node_at(tree: TreeArrays, place: int) -> int:
    return tree.children[u64(place >> 4), u64(place & 15)]  # type: ignore[no-any-return]


@step
def _score_root(tree: TreeArrays, keys: Array, values: Array, scratch: TreeScratch) -> None:
    state = tree.state[0]
    cost = lane(costs(state, block_margins(tree, TOP_BLOCK, keys, values, scratch.found), 1), 0)
    # With `one_label` the labels share the root's score, which is 1 while the root has no weights.
    scratch.cost[0] = 0 if state.one_label and not tree.blocks[TOP_BLOCK].rows else cost


@step
def _keep_heaviest(keys: Array, values: Array, most: int, scratch: TreeScratch) -> int:
    """Copy about the `most` heaviest features to the scratch, and return their number."""
    low, high, kept = f32(0), f32(1), 0
    for _ in range(8 if len(keys) > most else 0):
        middle, above = (low + high) * f32(0.5), 0
        for at in range(len(values)):
            above += abs(values[at]) >= middle
        low, high = (middle, high) if above >= most else (low, middle)
    for at in range(len(keys)):
        scratch.keys[u64(kept)], scratch.values[u64(kept)] = keys[at], values[at]
        kept += abs(values[at]) >= low
    return kept


@inline
def _score_children(
    tree: TreeArrays, node: int, keys: Array, values: Array, heavy: int, scratch: TreeScratch
) -> None:
    state = tree.state[0]
    if node != state.root:
        keys, values = scratch.keys[:heavy], scratch.values[:heavy]
    base = f32(0) if state.one_label else scratch.cost[place_of(tree, node)]
    block = i64(tree.nodes[node].first_block)
    while block != NONE:
        record = tree.blocks[block]
        if record.used:
            margin = block_margins(tree, block, keys, values, scratch.found)
            own = costs(state, margin, record.used) * where(record.inner, state.inner_weight, 1)
            store_16_floats(scratch.cost, block * _BLOCK_BYTES, own + base)
        block = record.next
    if state.one_label:
        _normalise(tree, node, scratch.cost)


@step
def _normalise(tree: TreeArrays, node: int, cost: Array) -> None:
    """Make the children's scores sum to their parent's."""
    least, total = np.inf, 0.0
    for phase in range(3):
        block = tree.nodes[node].first_block
        while block != NONE:
            for place in range(block * LANES, block * LANES + tree.blocks[block].used):
                if phase == 0:
                    least = min(least, cost[place])
                elif phase == 1:
                    total += math.exp(least - cost[place])
                else:
                    cost[place] = cost[place_of(tree, node)] + (
                        cost[place] - least + math.log(total)
                    )
            block = tree.blocks[block].next


@step
def best_first(
    tree: TreeArrays,
    keys: Array,
    values: Array,
    k: int,
    most: float,
    limit: int,
    penalty: Array,
    scratch: TreeScratch,
) -> int:
    """Put the leaves of the `k` best labels that cost `most` or less in `scratch.reached`.

    Returns their number, which ties and merged labels can take past `k`. `penalty` is empty, or
    holds for each node the least that will be added to the cost of a leaf under it.

    After `limit` nodes the search ends as soon as it has `k` labels. Until then it dives: it opens
    the best child of the last node, and keeps the others for later.
    """
    state, queue, best = tree.state[0], scratch.queue, scratch.best
    _score_root(tree, keys, values, scratch)
    bound, heavy = f32(most), _keep_heaviest(keys, values, state.searched_features, scratch)
    queued, kept, reached, opened, least = 0, 0, 0, 0, bound
    node = i64(state.root)
    while node != NONE:
        _score_children(tree, node, keys, values, heavy, scratch)
        opened += 1
        first = heap.LAST
        block = i64(tree.nodes[node].first_block)
        while block != NONE:
            record = tree.blocks[block]
            over = below(bound, load_16_floats(scratch.cost, block * _BLOCK_BYTES))
            lanes = ((1 << record.used) - 1) & ~over
            while lanes:
                index = lowest_bit(lanes)
                lanes, place = lanes & (lanes - 1), block * LANES + index
                cost = _with_penalty(tree, scratch, penalty, place)
                if cost > bound:
                    continue
                if record.inner >> index & 1:
                    entry = heap.entry(cost, place)
                    first, entry = min(first, entry), max(first, entry)
                    if entry != heap.LAST:
                        queued = heap.push(queue, queued, entry)
                    continue
                leaf = tree.nodes[node_at(tree, place)]
                scratch.reached[reached] = place
                reached += leaf.label != NONE
                # Of a merged label's leaves only one counts, so `best` holds distinct labels.
                if leaf.label == leaf.leaf:
                    least = min(least, cost)
                    if kept < k:
                        kept = heap.push(best, kept, -heap.entry(cost, 0))
                    else:
                        heap.replace_least(best, kept, -heap.entry(cost, 0))
                    if kept == k:
                        bound = heap.cost_of(-best[0])
            block = record.next
        if opened >= limit and kept == k:
            break
        diving = first != heap.LAST and (opened >= limit or kept == 0)
        if queued and not diving and queue[0] < first:
            first, entry = queue[0], first
            queued -= entry == heap.LAST
            heap.replace_least(queue, queued, queue[queued] if entry == heap.LAST else entry)
        worthwhile = max(least, bound - state.descent) if kept == k else bound
        done = first == heap.LAST or (heap.cost_of(first) > worthwhile and not diving)
        node = NONE if done else node_at(tree, heap.place_of(first))
    count = 0
    for place in scratch.reached[:reached]:
        scratch.reached[count] = place
        count += _with_penalty(tree, scratch, penalty, place) <= bound
    return count


@inline
def _with_penalty(tree: TreeArrays, scratch: TreeScratch, penalty: Array, place: int) -> np.float32:
    cost: np.float32 = scratch.cost[u64(place)]
    return cost + penalty[node_at(tree, place)] if len(penalty) else cost


@kernel
def search(
    tree: TreeArrays,
    room: Int64s,
    inputs: Vectors,
    wanted: Bools,
    k: int,
    most: float,
    penalty: Float32s,
) -> tuple[Array, Array, Array]:
    """The labels that `best_first` finds for each `wanted` input, as in `Candidates`."""
    scratch = new_scratch(tree, room, inputs.bounds[-1] - inputs.bounds[0])
    found, bounds = np.empty(8 * len(wanted), np.int64), np.zeros(len(wanted) + 1, np.int64)
    total, limit = 0, tree.state[0].search_limit
    for index in range(len(wanted)):
        start, stop = inputs.bounds[index], inputs.bounds[index + 1]
        keys, values = inputs.keys[start:stop], inputs.values[start:stop]
        count = (
            best_first(tree, keys, values, k, most, limit, penalty, scratch) if wanted[index] else 0
        )
        if total + count > len(found):
            before, found = found, np.empty(2 * (total + count), np.int64)
            for at in range(total):
                found[at] = before[at]
        total += _distinct(tree, scratch, count, found[total:])
        bounds[index + 1] = total
    labels, cost = np.empty(total, np.int64), np.empty(total)
    for at in range(total):
        labels[at], cost[at] = heap.place_of(found[at]), heap.cost_of(found[at])
    return labels, cost, bounds


@step
def _distinct(tree: TreeArrays, scratch: TreeScratch, count: int, found: Array) -> int:
    """List the labels reached, each with its cost. A merged one has that of its best leaf."""
    total = 0
    for is_first_leaf in (True, False):
        for place in scratch.reached[:count]:
            leaf = tree.nodes[node_at(tree, place)]
            if (leaf.label == leaf.leaf) == is_first_leaf:
                entry, at = heap.entry(scratch.cost[place], leaf.label), total * is_first_leaf
                while at < total and heap.place_of(found[at]) != leaf.label:
                    at += 1
                found[at] = entry if at == total else min(entry, found[at])
                total += at == total
    return total


@kernel
def path_costs(
    tree: TreeArrays, room: Int64s, inputs: Vectors, nodes: Int64s, bounds: Int64s
) -> Array:
    """The cost of the path to each input's nodes; infinite for NONE. No block is scored twice."""
    scratch = new_scratch(tree, room, inputs.bounds[-1] - inputs.bounds[0])
    opened_for = np.zeros(tree.state[0].nodes, np.int32)
    cost = np.empty(len(nodes))
    for index in range(1, len(bounds)):
        start, stop = inputs.bounds[index - 1], inputs.bounds[index]
        keys, values = inputs.keys[start:stop], inputs.values[start:stop]
        _score_root(tree, keys, values, scratch)
        heavy = _keep_heaviest(keys, values, tree.state[0].searched_features, scratch)
        for at in range(bounds[index - 1], bounds[index]):
            depth, node = 0, NONE if nodes[at] == NONE else i64(tree.nodes[nodes[at]].parent)
            while node != NONE and opened_for[node] != index:
                scratch.queue[depth] = node
                depth, node = depth + 1, tree.nodes[node].parent
            for level in range(depth - 1, -1, -1):
                _score_children(tree, scratch.queue[level], keys, values, heavy, scratch)
                opened_for[scratch.queue[level]] = index
            cost[at] = np.inf if nodes[at] == NONE else scratch.cost[place_of(tree, nodes[at])]
    return cost


@kernel
def label_costs(
    tree: TreeArrays, room: Int64s, inputs: Vectors, wanted: Bools, leaves: Int64s
) -> tuple[Array, Array, Array]:
    """The same leaves for each `wanted` input, with their costs, as in `Candidates`."""
    bounds = np.zeros(len(wanted) + 1, np.int64)
    for index in range(len(wanted)):
        bounds[index + 1] = bounds[index] + len(leaves) * wanted[index]
    labels, nodes = np.empty(bounds[-1], np.int64), np.empty(bounds[-1], np.int64)
    for at in range(len(labels)):
        labels[at] = leaf = leaves[at % len(leaves)]
        nodes[at] = tree.leaves[leaf] if leaf < tree.state[0].leaves else NONE
    cost = path_costs(tree, room, inputs, nodes, bounds) if len(nodes) else np.empty(0)
    return labels, cost, bounds


@kernel
def least_under(tree: TreeArrays, by_leaf: Float32s) -> Array:
    """For each node, the least of the values of the leaves under it."""
    least = np.full(tree.state[0].nodes, np.inf, f32)
    for leaf in range(tree.state[0].leaves):
        node = tree.leaves[leaf]
        while node != NONE and by_leaf[leaf] < least[node]:
            least[node], node = by_leaf[leaf], tree.nodes[node].parent
    return least


@kernel
def child_scores(tree: TreeArrays, inputs: Vectors, index: int, node: int) -> Array:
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
