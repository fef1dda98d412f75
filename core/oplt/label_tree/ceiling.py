"""Keeping a tree under its memory ceiling.

Clock eviction passes over the blocks in turn and frees the rows that are worth least; new rows
take their places. Tables and labels grow into a headroom that rows leave free. When that is used
up, the gaps are closed. Every decision reads the tree's own counts alone, so it is the same in
every process. `pause` is called between short steps, when it is safe to read.

A row's worth is its largest weight times the root of its accumulator, so a light weight that is
often used stays. Labels and their names cannot be evicted, so new ones are refused once they need
half of `max_memory`. A model reserves addresses for its whole ceiling at once, which shows as
virtual memory but costs none.
"""

from collections.abc import Callable

import numpy as np

from oplt.compiled.table import BUCKET_BYTES, FULL, buckets_for
from oplt.label_tree import blocks
from oplt.label_tree.storage import BUDGET, HEADROOM, Storage

Pause = Callable[[], None]

# Rows leave this share of the budget to tables and labels. Less saves memory, for time.
_HEADROOM = 1 / 32
# Eviction frees the share `_EVICTED` of the rows that it passes, judged by a sample of `_SAMPLE`,
# until the share `_BATCH` of all rows is free. Larger shares are quicker, and less exact.
_EVICTED, _SAMPLE, _BATCH = 0.1, 2048, 1 / 512


def set_allowance(storage: Storage, allowance: int, pause: Pause) -> None:
    """Give the tree `allowance` bytes in all, and bring it under them."""
    # The stack of evicted rows and the slack of the small arrays take the part kept back.
    budget = max(4096, allowance - allowance // 128 - storage.shape_bytes * 5 // 4)
    storage.counts[BUDGET] = budget
    storage.counts[HEADROOM] = int(budget * _HEADROOM)
    if storage.weight_bytes > budget:
        make_room(storage, 0, 0, pause)


def make_room(storage: Storage, rows: int, buckets: int, pause: Pause) -> None:
    """Make room for this many more rows and buckets, up to 1/8 and 1/4 of the budget."""
    state = storage.state
    budget, headroom, row_bytes = (int(state[n]) for n in ("budget", "headroom", "row_bytes"))
    # One giant example must not flush out everything else.
    wanted_rows = min(rows, budget // 8 // row_bytes)
    table_bytes = min(buckets * BUCKET_BYTES, budget // 4)
    evicted = state["evicted"]
    if storage.weight_bytes + table_bytes > budget:
        _shrink(storage, budget - headroom - table_bytes, pause)
    unclaimed = max(0, budget - headroom - storage.weight_bytes) // row_bytes
    if wanted_rows > unclaimed + state["free_rows"]:
        target = wanted_rows + int(state["rows"] * _BATCH)
        _evict(storage, lambda: state["free_rows"] >= target, pause)
    # Eviction shrinks tables, so more of them may have to grow than were counted.
    storage.reserve(rows, buckets if state["evicted"] == evicted else budget)


def make_room_in(storage: Storage, node: int, rows: int, pause: Pause) -> None:
    """Make room for this many more rows in the block that holds a node's classifier."""
    block = storage.arrays.blocks[storage.arrays.nodes[node]["block"]]
    held = int(block["rows"]) + rows
    make_room(storage, rows, buckets_for(held) if held > block["size"] * FULL else 0, pause)


def _shrink(storage: Storage, target: int, pause: Pause) -> None:
    state = storage.state

    def packed_size_fits() -> bool:
        gaps = state["free_rows"] * state["row_bytes"] + state["free_buckets"] * BUCKET_BYTES
        return bool(storage.weight_bytes - gaps <= target)

    _evict(storage, packed_size_fits, pause)
    pack_tables(storage, pause)
    if storage.weight_bytes > target:
        _pack_rows(storage, pause)
    storage.release()


def _evict(storage: Storage, enough: Callable[[], bool], pause: Pause) -> None:
    state = storage.state
    while not enough() and state["rows"] - 1 > state["free_rows"]:
        worth = blocks.sample_worth(storage.arrays, _SAMPLE)
        worth = np.sort(worth[worth > 0])
        least = float(worth[int(len(worth) * _EVICTED)]) if len(worth) else np.inf
        passed = 0
        for _ in range(state["blocks"]):
            block = int(state["hand"])
            state["hand"] = (block + 1) % state["blocks"]
            held = int(storage.arrays.blocks[block]["rows"])
            if not held:
                continue
            storage.hold("free", int(state["free_rows"]) + held)
            blocks.evict(storage.arrays, block, least)
            passed += held
            if enough():
                return
            if passed > 20_000:
                passed = 0
                pause()


def pack_tables(storage: Storage, pause: Pause) -> None:
    records = storage.arrays.blocks[: storage.state["blocks"]]
    order = np.flatnonzero(records["size"])
    order = order[np.argsort(records["start"][order])]
    done, top = 0, 1
    while done < len(order):
        done, top = blocks.pack_tables(storage.arrays, order, done, top)
        pause()
    storage.state["buckets"], storage.state["free_buckets"] = top, 0


def _pack_rows(storage: Storage, pause: Pause) -> None:
    state = storage.state
    top = int(state["rows"] - state["free_rows"])
    free = storage.arrays.free[: state["free_rows"]]
    low = free[free < top]
    storage.arrays, state["free_rows"] = storage.arrays._replace(free=low), len(low)
    bucket = 1
    while state["free_rows"]:
        bucket = blocks.pack_rows(storage.arrays, bucket, top)
        pause()
    storage.arrays, state["rows"] = storage.arrays._replace(free=low[:0].copy()), top
