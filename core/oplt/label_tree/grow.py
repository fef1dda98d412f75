"""The steps of growth that run for every new label."""

import math

import numpy as np

from oplt.compiled.jit import allocating, kernel, step
from oplt.compiled.lanes import lane
from oplt.compiled.records import NONE, Vectors
from oplt.label_tree.layout import TreeArrays
from oplt.label_tree.learners import block_margins, costs


@kernel
def claim(tree: TreeArrays, parent: int, leaf: int, last_lane: bool) -> int:
    return _claim(tree, parent, leaf, last_lane)


@step
def _claim(tree: TreeArrays, parent: int, leaf: int, last_lane: bool) -> int:
    """Give a new node the parent's next spare lane, and return it.

    Returns NONE, with nothing done, if an array is full, if there is no spare, or if it is the
    block's last and `last_lane` is not set.
    """
    state, above = tree.state[0], tree.nodes[parent]
    if above.last_block == NONE or state.nodes == len(tree.nodes) or leaf >= len(tree.leaves):
        return NONE
    block = tree.blocks[above.last_block]
    if not block.spare or (block.used + 1 == state.lanes and not last_lane):
        return NONE
    node: int = state.nodes
    record = tree.nodes[node]
    record.parent, record.block, record.lane = parent, above.last_block, block.used
    record.first_block = record.last_block = NONE
    record.leaf = record.label = leaf
    record.children = record.leaves = record.positives = 0
    tree.children[record.block, record.lane] = node
    state.nodes += 1
    block.inner |= (leaf == NONE) << block.used
    block.used += 1
    above.children += 1
    if leaf != NONE:
        tree.leaves[leaf] = ancestor = node
        state.leaves += 1
        while ancestor != NONE:
            tree.nodes[ancestor].leaves += 1
            ancestor = tree.nodes[ancestor].parent
    return node


@kernel
def descend_and_add(tree: TreeArrays, inputs: Vectors, index: int, count: int) -> tuple[int, int]:
    """Descend, and add up to `count` leaves there while they fit its block.

    Returns the node and how many it took.
    """
    state, node, added = tree.state[0], _descend(tree, inputs, index), 0
    while added < count and tree.nodes[node].children < state.arity:
        if _claim(tree, node, state.leaves, False) == NONE:
            break
        added += 1
    return node, added


@allocating
def _descend(tree: TreeArrays, inputs: Vectors, index: int) -> int:
    """Follow the inner child with the best (1 - α)·score - α·ln(leaves), while there is one."""
    start, stop = inputs.bounds[index], inputs.bounds[index + 1]
    keys, values = inputs.keys[start:stop], inputs.values[start:stop]
    found = np.empty(stop - start, np.int64)
    state = tree.state[0]
    node: int = state.root
    while True:
        best, best_merit = NONE, -np.inf
        above = tree.nodes[node]
        block = above.first_block if above.leaves > above.children else NONE
        while block != NONE:
            used = tree.blocks[block].used
            own = costs(state, block_margins(tree, block, keys, values, found), used)
            for place in range(used):
                child = tree.nodes[tree.children[block, place]]
                if child.children:
                    score = math.exp(-np.float64(lane(own, place)))
                    merit = (1 - state.balance) * score - state.balance * math.log(child.leaves)
                    if merit > best_merit:
                        best, best_merit = tree.children[block, place], merit
            block = tree.blocks[block].next
        if best == NONE:
            return node
        node = best
