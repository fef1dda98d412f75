"""Growing one tree, a level at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oplt.candidates.forests.level import Entries, Level, Split, hand_down
from oplt.candidates.forests.rows import Rows
from oplt.compiled.arrays import Array
from oplt.compiled.lanes import LANES
from oplt.compiled.records import NONE, bounds_of

# Splits that part a few examples from the rest could otherwise go on for thousands of levels.
_DEEPEST = 200


class Tree(NamedTuple):
    """Nodes are in order of depth, so each one's children follow those of the node before."""

    children: Array
    """By node: how many."""
    weights: Rows
    """By node, as in `Split`."""
    reached: Array
    """By example: its leaf."""


def root_of(inputs: Any) -> Level:
    """The first level, from a CSR matrix."""
    by_column, count = Rows.from_matrix(inputs.tocsc()), inputs.shape[0]
    entries = Entries(by_column.row_of_entries(), by_column.columns, by_column.values)
    ends = np.array([0, len(entries.values)])
    return Level(
        np.arange(count, dtype=np.int32), np.array([0, count]), entries, ends[:1], ends[1:]
    )


def grow(level: Level, split: Callable[[Level], Split], leaf_size: int, least: float = 0) -> Tree:
    """A node is a leaf if it is small, or if its split sends all its examples the same way.

    `least` is as for `hand_down`. The root's entries are left as they are.
    """
    reached = np.zeros(len(level.examples), np.int32)
    total, numbers, parts = 1, np.zeros(1, np.int64), []
    buffers = [Entries(*map(np.empty_like, level.entries)) for _ in range(2)]
    for depth in range(_DEEPEST if len(reached) > leaf_size else 0):
        choices, weights = split(level)
        nodes = np.repeat(np.arange(len(numbers)), np.diff(level.bounds))
        places = nodes * LANES + choices[level.examples]
        sizes = np.bincount(places, minlength=len(numbers) * LANES).reshape(-1, LANES)
        exists = (sizes > 0) & (np.count_nonzero(sizes, axis=1) > 1)[:, None]
        parts.append((numbers, exists.sum(axis=1), _of_children(weights, exists)))
        new_numbers = total - 1 + exists.cumsum()
        total += int(exists.sum())
        moved = exists.ravel()[places]
        reached[level.examples[moved]] = new_numbers[places[moved]]
        goes_on = (exists & (sizes > leaf_size)).ravel()
        if not goes_on.any():
            break
        numbers, left = new_numbers[goes_on], goes_on[places]
        following = np.where(goes_on, goes_on.cumsum() - 1, NONE).reshape(-1, LANES)
        entries = buffers[depth % 2]
        starts, stops = hand_down(level, choices, following, float(least), entries)
        examples = level.examples[left][np.argsort(places[left], kind="stable")]
        bounds, count = bounds_of(sizes.ravel()[goes_on]), len(numbers)
        level = Level(examples, bounds, entries, starts[:count], stops[:count])
    children, lengths = np.zeros(total, np.uint8), np.zeros(total, np.int64)
    for numbers, counts, weights in parts:
        children[numbers], lengths[numbers] = counts, weights.lengths
    stacked = Rows.stacked([Rows.empty(0), *(weights for _, _, weights in parts)])
    return Tree(children, stacked._replace(bounds=bounds_of(lengths)), reached)


def _of_children(weights: Rows, exists: Array) -> Rows:
    """Drop the weights of the children that no example chose, and number the others anew."""
    choices = weights.columns & (LANES - 1)
    places = weights.row_of_entries() * np.int64(LANES) + choices
    ranks = (exists.cumsum(axis=1, dtype=np.int32) - 1).ravel()
    renumbered = weights._replace(columns=weights.columns - choices + ranks[places])
    return renumbered.where(exists.ravel()[places])
