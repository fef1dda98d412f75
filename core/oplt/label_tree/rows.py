"""Rows: one feature's weight in every lane of a block.

An exact row is `width` float weights, then their `width` accumulators. A compact row is `width`
16-bit numbers: weights, as multiples of `unit`, and last one accumulator that they share, kept
as the factor by which it has raised the regularization.
"""

from oplt.compiled import simd, table
from oplt.compiled.arrays import Array, Record
from oplt.compiled.jit import i64, inline, step, u64
from oplt.compiled.lanes import LANES, Lanes, everywhere, lowest_bit
from oplt.compiled.table import BUCKET_BYTES, BUCKET_CELLS, FRESH, FULL, SLOTS
from oplt.label_tree.layout import TreeArrays

# Tables this small stay in the processor's cache, where prefetching only costs time.
_CACHED_BUCKETS = 1 << 13


@inline
def load_floats(rows: Array, offset: int, width: int) -> Lanes:
    if width == LANES:
        return simd.load_16_floats(rows, offset)
    return simd.load_4_floats(rows, offset)


@inline
def store_floats(rows: Array, offset: int, width: int, value: Lanes) -> None:
    if width == LANES:
        simd.store_16_floats(rows, offset, value)
    else:
        simd.store_4_floats(rows, offset, value)


@inline
def load_shorts(rows: Array, offset: int, width: int) -> Lanes:
    if width == LANES:
        return simd.load_16_shorts(rows, offset)
    return simd.load_4_shorts(rows, offset)


@inline
def add_shorts(rows: Array, offset: int, width: int, change: Lanes, dither: int) -> None:
    if width == LANES:
        simd.add_16_shorts(rows, offset, change, dither)
    else:
        simd.add_4_shorts(rows, offset, change, dither)


@inline
def weights(tree: TreeArrays, row: int) -> Lanes:
    state = tree.state[0]
    if state.exact:
        return load_floats(tree.rows, row * state.row_bytes, state.width)
    return load_shorts(tree.rows, row * state.row_bytes, state.width) * state.unit


@inline
def find_rows(tree: TreeArrays, block: Record, keys: Array, found: Array) -> None:
    """Fill `found` with each feature's byte offset in the rows; 0 where it has no row."""
    start, size, row_bytes = block.start, max(block.size, 1), tree.state[0].row_bytes
    if tree.state[0].buckets > _CACHED_BUCKETS:
        for key in keys:
            table.prefetch_bucket(tree.buckets, start, size, key)
    # Waiting for each bucket that overflows would take as long as all the other lookups.
    for first in range(0, len(keys), 63):
        late = 0
        for index in range(first, min(first + 63, len(keys))):
            row, is_late = table.look_at_home(tree.buckets, start, size, keys[u64(index)])
            simd.prefetch(tree.rows, row * row_bytes)
            found[u64(index)], late = row * row_bytes, late | i64(is_late) << index - first
        while late:
            at, late = u64(first + lowest_bit(late)), late & late - 1
            found[at] = table.look_up(tree.buckets, start, size, keys[at]) * row_bytes
            simd.prefetch(tree.rows, found[at])


@inline
def margins(tree: TreeArrays, block: Record, keys: Array, values: Array, found: Array) -> Lanes:
    """Σwx in every lane. Leaves `found` as `find_rows` does."""
    find_rows(tree, block, keys, found)
    state = tree.state[0]
    width = state.width
    total = everywhere(0)
    if state.exact:
        for index in range(len(keys)):
            total += load_floats(tree.rows, found[index], width) * values[index]
        return total
    for index in range(len(keys)):
        total += load_shorts(tree.rows, found[index], width) * values[index]
    return total * state.unit


@inline
def rows_allowed(state: Record) -> int:
    """How many more rows the ceiling allows."""
    limit = (state.budget - state.headroom - state.buckets * BUCKET_BYTES) // state.row_bytes
    return state.free_rows + max(0, limit - state.rows)  # type: ignore[no-any-return]


@inline
def buckets_wanted(block: Record, more: int) -> int:
    """The size of the table that the block must move to for `more` rows, or 0."""
    rows = block.rows + more
    return 0 if rows <= block.size * FULL else int(rows / FRESH) + 1


@inline
def buckets_fit(state: Record, more: int) -> bool:
    taken = state.rows * state.row_bytes + (state.buckets + more) * BUCKET_BYTES
    return taken <= state.budget  # type: ignore[no-any-return]


@step
def widen(tree: TreeArrays, block: Record, more: int) -> None:
    """Move the block to a table with room for `more` rows, if the ceiling allows."""
    state = tree.state[0]
    size = buckets_wanted(block, more)
    if size and buckets_fit(state, size):
        old = tree.buckets[block.start * BUCKET_CELLS : (block.start + block.size) * BUCKET_CELLS]
        table.refill(old, tree.buckets, state.buckets, size, 1)
        state.free_buckets += block.size
        block.start, block.size = state.buckets, size
        state.buckets += size


@inline
def rows_open(tree: TreeArrays, block: Record) -> int:
    """How many times `add_row` may be called for the block."""
    return min(int(block.size * FULL) - block.rows, rows_allowed(tree.state[0]))


@inline
def add_row(tree: TreeArrays, block: Record, key: int) -> int:
    """The byte offset of the key's row, which starts as zeros."""
    state = tree.state[0]
    slot = table.slot_for(tree.buckets, block.start, block.size, key)
    row: int = i64(tree.buckets[u64(slot + SLOTS)])
    if row == 0:
        if state.free_rows:
            state.free_rows -= 1
            row = i64(tree.free[state.free_rows])
        else:
            row = state.rows
            state.rows += 1
        # Rows past the end of those in use, and evicted ones, are kept at zero.
        tree.buckets[u64(slot)] = key
        tree.buckets[u64(slot + SLOTS)] = row
        block.rows += 1
    return row * state.row_bytes  # type: ignore[no-any-return]
