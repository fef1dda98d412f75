"""Walks that check a loaded model. The caller has checked that each index is within its array."""

import numpy as np

from oplt.compiled.jit import i64, kernel
from oplt.compiled.records import NONE
from oplt.compiled.table import BUCKET_CELLS, SLOTS, keys_in
from oplt.label_tree.layout import TOP_BLOCK, TreeArrays


@kernel
def rows_add_up(tree: TreeArrays) -> bool:
    """Whether each row but the first is either free or in one table, once."""
    state = tree.state[0]
    seen = np.zeros(state.rows // 8 + 1, np.uint8)
    total = 1
    for index in range(state.blocks + 1):
        if index < state.blocks:
            block = tree.blocks[index]
            start = i64(block.start) * BUCKET_CELLS
            entries = tree.buckets[start : start + block.size * BUCKET_CELLS]
            if keys_in(entries) != block.rows or block.rows < 0:
                return False
        else:
            entries = tree.free[: state.free_rows]
        for cell in range(len(entries)):
            row = i64(entries[cell])
            if index < state.blocks and (cell % BUCKET_CELLS < SLOTS or row == 0):
                continue
            if not 0 < row < state.rows or seen[row >> 3] >> (row & 7) & 1:
                return False
            seen[row >> 3] |= 1 << (row & 7)
            total += 1
    return total == state.rows  # type: ignore[no-any-return]


@kernel
def is_tree(tree: TreeArrays) -> bool:
    """Whether the root reaches each node and each block once, and all their counts agree."""
    state = tree.state[0]
    order, leaves = np.empty(state.nodes, np.int64), np.zeros(state.nodes, np.int64)
    owned = np.zeros(state.blocks, np.bool_)
    owned[TOP_BLOCK], order[0] = True, state.root
    reached, done = 1, 0
    while done < reached:
        node = order[done]
        record, done = tree.nodes[node], done + 1
        block, last, children = record.first_block, NONE, 0
        while block != NONE:
            held = tree.blocks[block]
            if owned[block] or (held.next != NONE and held.used != state.lanes):
                return False
            owned[block] = True
            for lane in range(held.used):
                child = tree.children[block, lane]
                if child == NONE or reached == state.nodes:
                    return False
                below = tree.nodes[child]
                if below.parent != node or below.block != block or below.lane != lane:
                    return False
                if (below.leaf == NONE) != held.inner >> lane & 1:
                    return False
                order[reached], reached = child, reached + 1
            block, last, children = held.next, block, children + held.used
        if last != record.last_block or children != record.children:
            return False
        if (record.leaf != NONE and children) or (record.leaf == NONE and last == NONE):
            return False
    for place in range(reached - 1, -1, -1):
        node = order[place]
        leaves[node] += tree.nodes[node].leaf != NONE
        if leaves[node] != tree.nodes[node].leaves:
            return False
        if place:
            leaves[tree.nodes[node].parent] += leaves[node]
    return bool(reached == state.nodes and owned.all())
