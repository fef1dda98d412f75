"""Learning a run of examples: positive nodes get a positive update, their siblings a negative."""

import numpy as np

from oplt.compiled.arrays import Array, Int64s
from oplt.compiled.jit import f32, i64, inline, kernel, step
from oplt.compiled.records import NONE, Vectors
from oplt.compiled.table import BUCKET_CELLS
from oplt.label_tree.layout import TOP_BLOCK, TreeArrays
from oplt.label_tree.learners import lower, update
from oplt.label_tree.rows import buckets_fit, buckets_wanted, rows_allowed
from oplt.label_tree.search import best_first, new_scratch
from oplt.label_tree.shortlists import sort_reached
from oplt.label_tree.targets import Shortlists, Targets

# Why `learn` returned.
PAUSED, NEW_LABEL, NO_ROOM, TOO_MANY_GAPS = range(4)
# Rows visited in one call. Predictions wait for a call; each call costs a few microseconds.
_WORK = 12_000
# Gaps between tables are closed once they are this share of them. Less saves memory, for time.
_TABLE_GAPS = 0.25


@kernel
def learn(
    tree: TreeArrays,
    workspace: Int64s,
    inputs: Vectors,
    targets: Targets,
    shortlists: Shortlists,
    index: int,
    stop: int,
    force: bool,
) -> tuple[int, int, int, int]:
    """Learn from `index` on. Returns where it stopped and why, and what it needs.

    That is a number of leaves for NEW_LABEL, and of rows and buckets for NO_ROOM.
    The example that it stops at has changed nothing. With `force`, the first example is learned
    even if the ceiling has no room for all of its rows.
    """
    state = tree.state[0]
    # Each feature is at least a unit of work, so this call ends by then.
    last = np.searchsorted(inputs.bounds, inputs.bounds[index] + _WORK)
    scratch = new_scratch(tree, workspace, inputs.bounds[min(last, stop)] - inputs.bounds[index])
    listed = np.empty(state.blocks, np.int64)
    no_penalty = np.empty(0, np.float32)
    work = 0
    while index < stop and work < _WORK:
        keys = inputs.keys[inputs.bounds[index] : inputs.bounds[index + 1]]
        values = inputs.values[inputs.bounds[index] : inputs.bounds[index + 1]]
        leaves = targets.leaves[targets.bounds[index] : targets.bounds[index + 1]]
        sample = targets.sample[index]
        if sample != NONE and not shortlists.done[sample]:
            length, limit = shortlists.labels.shape[1], state.sample_search_limit
            count = best_first(tree, keys, values, length, np.inf, limit, no_penalty, scratch)
            sort_reached(tree, scratch, count, shortlists.labels[sample], shortlists.costs[sample])
            shortlists.done[sample] = True
            work += 16 * len(keys)
        if len(leaves) and leaves[-1] >= state.leaves:
            return index, NEW_LABEL, leaves[-1] + 1 - state.leaves, 0
        if not force and state.free_buckets > _TABLE_GAPS * state.buckets + 4096:
            return index, TOO_MANY_GAPS, 0, 0
        count = _list_blocks(tree, leaves, listed) if targets.weights[index] else 0
        rows, buckets = count * len(keys), 0
        for block in listed[:count]:
            buckets += buckets_wanted(tree.blocks[block], len(keys))
        if not (force or _has_room(tree, rows, buckets)):
            for block in listed[:count]:
                tree.blocks[block].positive = 0
            return index, NO_ROOM, rows, buckets
        weights = f32(targets.weights[index]), f32(targets.completeness[index])
        _update_blocks(tree, listed[:count], keys, values, scratch.found, *weights)
        index, work, force = index + 1, work + rows + 16, False
    return index, PAUSED, 0, 0


@inline
def _has_room(tree: TreeArrays, rows: int, buckets: int) -> bool:
    state = tree.state[0]
    return (
        rows <= rows_allowed(state)
        and buckets_fit(state, buckets)
        and (state.rows + rows) * state.row_bytes <= len(tree.rows)
        and (state.buckets + buckets) * BUCKET_CELLS <= len(tree.buckets)
    )


@step
def _list_blocks(tree: TreeArrays, leaves: Array, listed: Array) -> int:
    """List the blocks of every positive node, and mark the positive lanes in them."""
    listed[0], count = TOP_BLOCK, 1
    for leaf in leaves:
        node = tree.leaves[leaf]
        while node != NONE:
            record = tree.nodes[node]
            own = tree.blocks[record.block]
            if own.positive >> record.lane & 1:
                break
            own.positive |= 1 << record.lane
            block = record.first_block
            while block != NONE:
                listed[count] = block
                count, block = count + 1, tree.blocks[block].next
            node = record.parent
    return count


@step
def _update_blocks(
    tree: TreeArrays,
    listed: Array,
    keys: Array,
    values: Array,
    found: Array,
    weight: float,
    completeness: float,
) -> None:
    state = tree.state[0]
    for block in listed:
        record = tree.blocks[block]
        positive = i64(record.positive)
        record.positive = 0
        lanes = state.lanes if record.spare else record.used
        active = (1 << lanes) - 1 if completeness else positive
        # An empty top block already gives arow the margin that it wants of a positive root.
        settled = block == TOP_BLOCK and positive and record.rows == 0 and not state.adagrad
        if active and not settled:
            state.updates += 1
            update(tree, block, keys, values, found, active, positive, weight, completeness)


@kernel
def reject(tree: TreeArrays, inputs: Vectors, index: int, node: int) -> None:
    """Step one node's own classifier down, however low it is and whatever its parent is."""
    start, stop = inputs.bounds[index], inputs.bounds[index + 1]
    record = tree.nodes[node]
    found = np.empty(stop - start, np.int64)
    tree.state[0].updates += 1
    # The bias comes last, and is left out: it would lower the label for every input.
    keys, values = inputs.keys[start : stop - 1], inputs.values[start : stop - 1]
    lower(tree, i64(record.block), keys, values, found, i64(1) << record.lane)
