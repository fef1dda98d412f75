"""The node learners: one example's update of a block, and what a margin costs in a search.

Both are symmetric: an inner lane that saw the opposite labels holds exactly the negated weights.
Growth depends on that. `active` has a bit for each lane to update, `positive` for each target 1.

`adagrad` is logistic regression, as published. `arow` updates a lane while its margin is under 1,
by the loss over one plus the input's variance. It asks a margin of 1 + 2/n of a leaf's n-th
example, because a rare label has few examples to set against a long history of negatives. A node
scores exp(-h²), where h is the hinge loss with its corner rounded.
"""

import math
from typing import NamedTuple

import numpy as np

from oplt.compiled import simd
from oplt.compiled.arrays import Array, Record
from oplt.compiled.jit import f32, inline, step
from oplt.compiled.lanes import (
    Lanes,
    below,
    count_bits,
    everywhere,
    lane,
    largest_magnitude,
    lowest_bit,
    maximum,
    square_root,
    where,
)
from oplt.compiled.records import NONE
from oplt.label_tree.layout import TOP_BLOCK, TreeArrays
from oplt.label_tree.rows import (
    add_row,
    add_shorts,
    find_rows,
    load_floats,
    margins,
    rows_open,
    store_floats,
    widen,
)


class Learner(NamedTuple):
    regularization: float
    rate: float
    """Those two are what unset settings stand for."""
    unit: float
    """Of a compact weight, which reaches 32,767 units. Stored weights depend on it."""
    least_loss: float
    """Below this loss a feature of typical size gets no row, which saves memory."""
    inner_weight: float
    """The power to which an inner node's score is raised. Such a node stands for many labels and is
    less sure; trusting it less finds more of an input's labels, for a longer search."""


LEARNERS = {
    "arow": Learner(regularization=0.6, rate=0.55, unit=2**-12, least_loss=0.9, inner_weight=0.8),
    "adagrad": Learner(regularization=0.01, rate=1.0, unit=2**-10, least_loss=0.05, inner_weight=1),
}

# A compact row's lanes share one accumulator, which takes this part of the steepest lane's squared
# gradient. More slows the other lanes down; less makes the steepest one overshoot.
_ADAGRAD_SHARE = f32(0.3)
# In compact rows, arow's λ is multiplied by `1 + min(_MOST_NOISE, _NOISE * updates / labels)`. That
# helps frequent labels, and leaves rare ones alone.
_NOISE, _MOST_NOISE = f32(0.005), f32(3.0)
# The hinge is rounded to `(s + √(s² + SMOOTHING)) / 2`, where `s = 1 - margin`.
SMOOTHING = f32(0.01)
# arow asks a margin of `1 + HEAD_START / n` of a leaf's n-th example. More lifts rare labels over
# frequent ones on inputs that are less and less like their own.
HEAD_START = f32(2.0)
_MOST_POSITIVES = 2**31 - 1


@inline
def block_margins(tree: TreeArrays, block: int, keys: Array, values: Array, found: Array) -> Lanes:
    total = margins(tree, tree.blocks[block], keys, values, found)
    # The root starts out sure that some label applies, so arow leaves it empty while one does.
    return total + 1 if block == TOP_BLOCK else total


@inline
def costs(state: Record, margin: Lanes, used: int) -> Lanes:
    """Minus the log of each lane's score."""
    if not state.adagrad:
        # The squared hinge, with its corner rounded so that sure labels do not tie.
        short = 1 - margin
        hinge = (short + square_root(short * short + SMOOTHING)) * 0.5
        return hinge * hinge
    cost = maximum(0 - margin, 0)
    for index in range(used):
        rest = math.log1p(math.exp(-abs(lane(margin, index))))
        cost += where(1 << index, rest, 0)
    return cost


@inline
def update(
    tree: TreeArrays,
    block: int,
    keys: Array,
    values: Array,
    found: Array,
    active: int,
    positive: int,
    weight: float,
    completeness: float,
) -> None:
    """It counts as `weight` examples, and a negative lane's loss is scaled by `completeness`."""
    state, record = tree.state[0], tree.blocks[block]
    sign = where(positive, 1, -1)
    margin = sign * block_margins(tree, block, keys, values, found)
    if state.adagrad:
        loss = everywhere(0)
        for index in range(state.lanes):
            if active >> index & 1:
                loss = where(1 << index, 1 / (1 + math.exp(np.float64(lane(margin, index)))), loss)
        top_loss = largest_magnitude(loss)
    else:
        loss = where(active, maximum(_goals(tree, block, positive) - margin, 0), 0)
        # A head start is no reason for new rows: they would take a quarter more memory.
        top_loss = largest_magnitude(where(active, maximum(1 - margin, 0), 0))
    if below(0, loss):
        gradient = where(positive, loss, loss * -completeness)
        _apply(tree, record, keys, values, found, gradient, active, top_loss, weight)


@inline
def _goals(tree: TreeArrays, block: int, positive: int) -> Lanes:
    """The margin that arow asks of each lane: 1, but more at a leaf's n-th example, by 1/n.

    A leaf starts from a long history of negatives, so with one goal for all, rare labels score
    too low. A leaf that may split is left out, as its lane must pass for an inner node's.
    """
    goals, leaves = everywhere(1), positive & ~tree.blocks[block].inner
    while leaves:
        index = lowest_bit(leaves)
        leaves &= leaves - 1
        leaf = tree.nodes[tree.children[block, index]]
        if leaf.first_block == NONE:
            leaf.positives += leaf.positives < _MOST_POSITIVES
            goals += where(1 << index, HEAD_START / f32(leaf.positives), 0)
    return goals


@step
def lower(
    tree: TreeArrays, block: int, keys: Array, values: Array, found: Array, active: int
) -> None:
    """A negative update as large as for a lane that was undecided."""
    find_rows(tree, tree.blocks[block], keys, found)
    _apply(
        tree, tree.blocks[block], keys, values, found, where(active, -1, 0), active, f32(1), f32(1)
    )


@inline
def _apply(
    tree: TreeArrays,
    block: Record,
    keys: Array,
    values: Array,
    found: Array,
    gradient: Lanes,
    active: int,
    top_loss: np.float32,
    weight: float,
) -> None:
    """`top_loss` decides which features are worth a new compact row."""
    if tree.state[0].exact:
        _update_exact(tree, block, keys, values, found, gradient, weight)
    else:
        _update_compact(tree, block, keys, values, found, gradient, active, top_loss, weight)


@inline
def _add_missing_rows(
    tree: TreeArrays, block: Record, keys: Array, values: Array, found: Array, least: float
) -> None:
    missing = 0
    for index in range(len(keys)):
        missing += (found[index] == 0) & (abs(values[index]) >= least)
    if missing:
        widen(tree, block, missing)
        left = rows_open(tree, block)
        for index in range(len(keys)):
            if (found[index] == 0) & (abs(values[index]) >= least) & (left > 0):
                found[index] = add_row(tree, block, keys[index])
                left -= 1


@inline
def _update_exact(
    tree: TreeArrays,
    block: Record,
    keys: Array,
    values: Array,
    found: Array,
    gradient: Lanes,
    weight: float,
) -> None:
    state, rows = tree.state[0], tree.rows
    width, floor, rate = state.width, state.regularization, state.rate
    half = 4 * width
    _add_missing_rows(tree, block, keys, values, found, 0.0)
    gain, gradient = where(below(0, gradient * gradient), rate * weight, 0), gradient * weight
    if not state.adagrad:
        variance = everywhere(0)
        for index in range(len(keys)):
            square = values[index] * values[index]
            variance += square / (load_floats(rows, found[index] + half, width) + floor)
        gradient = gradient / (1 + variance * weight)
    for index in range(len(keys)):
        offset, value = found[index], values[index]
        if offset:
            seen, change = load_floats(rows, offset + half, width), gradient * value
            if state.adagrad:
                seen += change * change
                change = rate * change / square_root(seen + floor)
            else:
                change = change / (seen + floor)
                seen += gain * (value * value)
            store_floats(rows, offset, width, load_floats(rows, offset, width) + change)
            store_floats(rows, offset + half, width, seen)


@inline
def _update_compact(
    tree: TreeArrays,
    block: Record,
    keys: Array,
    values: Array,
    found: Array,
    gradient: Lanes,
    active: int,
    top_loss: np.float32,
    weight: float,
) -> None:
    state, rows = tree.state[0], tree.rows
    width, floor, adagrad = state.width, state.regularization, state.adagrad
    last = 2 * width - 2
    # The spares are all alike, so they count as one lane.
    counted = active & ((2 << block.used) - 1)
    share = f32(count_bits(below(0, gradient * gradient) & counted)) / f32(block.used + block.spare)
    square, variance = f32(0), f32(0)
    for index in range(len(keys)):
        value = values[index]
        square += value * value
        variance += value * value / simd.load_code(rows, found[index] + last)
    typical = np.sqrt(square / f32(len(keys)))
    _add_missing_rows(tree, block, keys, values, found, state.least_loss * typical / top_loss)
    if adagrad:
        gain = top_loss * top_loss * _ADAGRAD_SHARE / floor * (weight * weight)
        gradient = gradient * (state.rate / np.sqrt(floor) * weight)
    else:
        gain = state.rate * share / floor * weight
        noise = f32(1) + min(_MOST_NOISE, _NOISE * f32(state.updates / (state.leaves + 1)))
        gradient = gradient / (floor * noise / weight + variance)
    gradient = gradient * (f32(256) / state.unit)
    # Rounding up or down by a dither keeps updates that are smaller than a unit from vanishing.
    offsets = state.updates * 0x9E3779B1 >> 8
    for index in range(len(keys)):
        offset, value = found[index], values[index]
        if offset:
            dither = (offsets + index * 157) & 255
            before = simd.load_code(rows, offset + last)
            after = before + gain * value * value
            add_shorts(
                rows,
                offset,
                width,
                gradient * (value / (np.sqrt(after) if adagrad else before)),
                dither,
            )
            simd.store_code(rows, offset + last, after, dither)
