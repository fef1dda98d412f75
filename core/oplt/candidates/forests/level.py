"""The nodes of one depth of a growing tree, which are split together."""

from typing import NamedTuple

import numpy as np

from oplt.candidates.forests.rows import Rows
from oplt.compiled.arrays import Array, Float32s, Int32s, Int64Matrix, Int64s, UInt8s
from oplt.compiled.jit import f32, inline, kernel, u64
from oplt.compiled.lanes import LANES
from oplt.compiled.records import NONE


class Entries(NamedTuple):
    """The features of the examples. A node's are sorted by column, which is how splits read them.

    Handing them down to the children keeps that order, so they are sorted only once.
    """

    columns: Int32s
    examples: Int32s
    values: Float32s


class Level(NamedTuple):
    examples: Int32s
    bounds: Int64s
    """Where each node's examples lie."""
    entries: Entries
    starts: Int64s
    stops: Int64s
    """Where each node's entries lie."""


class Split(NamedTuple):
    """An example goes to the child whose weights score it highest; in a tie, to the first."""

    choices: Array
    """By example: which child of its node."""
    weights: Rows
    """By node, sorted. An entry's column is `feature * LANES + child`."""


@inline
def best_lane(scores: Array, row: int, count: int) -> int:
    """The argmax of a row's first `count` scores; in a tie, the first."""
    best, highest = 0, scores[u64(row), 0]
    for index in range(1, count):
        score = scores[u64(row), u64(index)]
        best, highest = (index if score > highest else best), max(score, highest)
    return best


@inline
def end_of_column(columns: Array, start: int, stop: int) -> int:
    column, end = columns[u64(start)], start + 1
    while end < stop and columns[u64(end)] == column:
        end += 1
    return end


@kernel
def hand_down(
    level: Level, choices: UInt8s, children: Int64Matrix, least: float, new: Entries
) -> tuple[Array, Array]:
    """Copy each node's entries to its children. Returns the children's starts and stops in `new`.

    `children` has, by node and choice, a node of the next level or NONE for a leaf. If `least` is
    set, the split is binary, and a child gets no column whose `Σ|value| <= least`.
    """
    columns, examples, values = level.entries
    starts, stops = np.zeros(children.size, np.int64), np.zeros(children.size, np.int64)
    ends, used = np.zeros(LANES, np.int64), 0
    for node in range(len(level.starts)):
        start, stop = level.starts[node], level.stops[node]
        for choice in range(LANES):
            ends[choice] = 0
        for at in range(start, stop):
            ends[choices[u64(examples[u64(at)])]] += 1
        for choice in range(LANES):
            ends[choice], used = used, used + ends[choice]
            if children[node, choice] != NONE:
                starts[children[node, choice]] = ends[choice]
        while start < stop:
            end = end_of_column(columns, start, stop) if least else stop
            left, right, total, on_right = ends[0], ends[1], f32(0), f32(0)
            for at in range(start, end):
                example, value = examples[u64(at)], values[u64(at)]
                side = choices[u64(example)]
                to = u64(ends[side])
                new.columns[to], new.examples[to], new.values[to] = columns[u64(at)], example, value
                ends[side] += 1
                total, on_right = total + abs(value), on_right + abs(value) * f32(side)
            if least:
                ends[0] = ends[0] if total - on_right > least else left
                ends[1] = ends[1] if on_right > least else right
            start = end
        for choice in range(LANES):
            if children[node, choice] != NONE:
                stops[children[node, choice]] = ends[choice]
    return starts, stops
