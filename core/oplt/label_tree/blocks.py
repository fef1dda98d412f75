"""Work on whole blocks: copying a temporary classifier, evicting rows and closing the gaps."""

import numpy as np

from oplt.compiled import simd, table
from oplt.compiled.arrays import Array, Int64s, UInt32s
from oplt.compiled.jit import allocating, i64, inline, kernel, u64
from oplt.compiled.lanes import everywhere, lane, largest_magnitude, square_root, where
from oplt.compiled.table import BUCKET_CELLS, FRESH, SLOTS
from oplt.label_tree.layout import TreeArrays
from oplt.label_tree.rows import (
    add_row,
    add_shorts,
    load_floats,
    load_shorts,
    rows_open,
    store_floats,
    weights,
    widen,
)

# Buckets handled in one call, so that predictions get a turn.
_WORK = 8_000


@allocating
def _table(tree: TreeArrays, block: int) -> Array:
    record = tree.blocks[block]
    return tree.buckets[record.start * BUCKET_CELLS : (record.start + record.size) * BUCKET_CELLS]


@kernel
def copy_lane(tree: TreeArrays, source: int, index: int, target: int, negated: int) -> None:
    """Start every lane of the empty `target` as lane `index` of `source`.

    The lanes with a bit in `negated` get the negated weights, and the same accumulators.
    """
    state, rows, block = tree.state[0], tree.rows, tree.blocks[target]
    width = state.width
    sign = where((1 << state.lanes) - 1, where(negated, -1, 1), 0)
    widen(tree, block, i64(tree.blocks[source].rows))
    left = rows_open(tree, block)
    entries = _table(tree, source)
    for cell in range(0, len(entries), BUCKET_CELLS):
        for slot in range(cell, cell + SLOTS):
            if entries[slot] == 0 or left == 0:
                continue
            old = entries[slot + SLOTS] * state.row_bytes
            if state.exact:
                new, left = add_row(tree, block, entries[slot]), left - 1
                store_floats(rows, new, width, sign * lane(load_floats(rows, old, width), index))
                seen = lane(load_floats(rows, old + 4 * width, width), index)
                store_floats(rows, new + 4 * width, width, sign * sign * seen)
                continue
            weight = lane(load_shorts(rows, old, width), index)
            if weight:
                new, left = add_row(tree, block, entries[slot]), left - 1
                add_shorts(rows, new, width, sign * (weight * 256), 0)
                last = 2 * width - 2
                simd.store_code(rows, new + last, simd.load_code(rows, old + last), 0)


@inline
def _worth(tree: TreeArrays, row: int) -> float:
    """`max(|weight| * sqrt(accumulator))` over a row's lanes. Rows of least worth are evicted."""
    state = tree.state[0]
    start = row * state.row_bytes
    if state.exact:
        used = load_floats(tree.rows, start + 4 * state.width, state.width) + state.regularization
    else:
        used = everywhere(simd.load_code(tree.rows, start + state.row_bytes - 2))
    worth = where((1 << state.lanes) - 1, weights(tree, row) * square_root(used), 0)
    return largest_magnitude(worth)  # type: ignore[no-any-return]


@kernel
def sample_worth(tree: TreeArrays, count: int) -> Array:
    """The worth of rows spread evenly over the storage. Evicted ones have none."""
    rows = tree.state[0].rows
    worth = np.empty(min(count, rows), np.float32)
    for index in range(len(worth)):
        worth[index] = _worth(tree, index * rows // len(worth))
    return worth


@inline
def _move_row(rows: Array, old: int, new: int, size: int) -> None:
    """Leaves zeros behind."""
    for offset in range(size):
        rows[u64(new + offset)] = rows[u64(old + offset)]
        rows[u64(old + offset)] = 0


@kernel
def evict(tree: TreeArrays, block: int, least: float) -> None:
    """Free the block's rows that are worth `least` or less. `free` has room for all of them."""
    state, record = tree.state[0], tree.blocks[block]
    entries = _table(tree, block).copy()
    before = record.rows
    for cell in range(0, len(entries), BUCKET_CELLS):
        ahead = min(cell + 4 * BUCKET_CELLS, len(entries) - BUCKET_CELLS)
        for slot in range(ahead + SLOTS, ahead + BUCKET_CELLS):
            simd.prefetch(tree.rows, entries[slot] * state.row_bytes)
        for slot in range(cell + SLOTS, cell + BUCKET_CELLS):
            row = i64(entries[slot])
            if row and _worth(tree, row) <= least:
                _move_row(tree.rows, row * state.row_bytes, row * state.row_bytes, state.row_bytes)
                tree.free[state.free_rows] = row
                state.free_rows += 1
                entries[slot] = 0
                record.rows -= 1
    if record.rows < before:
        size = min(record.size, int(record.rows / FRESH) + 1) if record.rows else 0
        table.refill(entries, tree.buckets, i64(record.start), size, 1)
        state.free_buckets += record.size - size
        state.evicted += before - record.rows
        record.start, record.size = record.start if size else 0, size


@kernel
def pack_tables(tree: TreeArrays, order: Int64s, done: int, top: int) -> tuple[int, int]:
    """Slide tables down to `top`, taking the blocks in the order of their starts.

    Returns how many are done, and the new top.
    """
    work = 0
    while done < len(order) and work < 4 * _WORK:
        record, entries = tree.blocks[order[done]], _table(tree, order[done])
        if record.start != top:
            for cell in range(len(entries)):
                tree.buckets[u64(top * BUCKET_CELLS + cell)] = entries[cell]
        record.start = top
        done, top, work = done + 1, top + record.size, work + record.size
    return done, top


@kernel
def pack_rows(tree: TreeArrays, bucket: int, top: int) -> int:
    """Move rows from `top` up into the free ones, which are all below it. The tables are packed.

    Returns the bucket to go on from.
    """
    state = tree.state[0]
    stop: int = min(state.buckets, bucket + _WORK)
    for cell in range(bucket * BUCKET_CELLS, stop * BUCKET_CELLS, BUCKET_CELLS):
        for slot in range(cell + SLOTS, cell + BUCKET_CELLS):
            row = i64(tree.buckets[u64(slot)])
            if row >= top:
                state.free_rows -= 1
                new = i64(tree.free[state.free_rows])
                _move_row(tree.rows, row * state.row_bytes, new * state.row_bytes, state.row_bytes)
                tree.buckets[u64(slot)] = new
    return stop


@kernel
def lane_weights(tree: TreeArrays, node: int, keys: UInt32s) -> Array:
    """A node's own weight for each feature."""
    record = tree.nodes[node]
    block = tree.blocks[record.block]
    found = np.empty(len(keys), np.float32)
    for index in range(len(keys)):
        row = table.look_up(tree.buckets, block.start, max(block.size, 1), keys[index])
        found[index] = lane(weights(tree, row), record.lane)
    return found
