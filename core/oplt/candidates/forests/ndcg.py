"""FastXML's first step: two sides for a node's examples, each with its own ranking of labels."""

import numpy as np

from oplt.candidates.forests.level import Level
from oplt.candidates.forests.rows import Rows
from oplt.compiled.arrays import Array, Float32s, UInt8s
from oplt.compiled.heap import cost_of, entry, place_of
from oplt.compiled.jit import f32, kernel, step, u64

# Up to this length, sorting by insertion is the quicker.
_SHORT = 40
# Two sides that rank the labels alike would never part. A label's share of a side breaks the tie.
TIE_WEIGHT = 0.01


def discounts(count: int) -> Array:
    """The DCG discount of each rank."""
    return (1 / np.log2(np.arange(count) + 2)).astype(np.float32)


def gains(labels: Rows, weights: Array) -> Rows:
    """Each example's label weights, divided by its ideal DCG."""
    best = Rows.of(labels.columns, weights[labels.columns], labels.bounds).heaviest_first(
        len(weights)
    )
    rows = best.row_of_entries()
    ranks = np.arange(len(rows)) - best.bounds[rows]
    ideal = np.bincount(rows, best.values * discounts(len(weights))[ranks])
    return Rows.of(best.columns, best.values / ideal[rows], best.bounds)


@kernel
def choose_sides(level: Level, gain: Rows, discount: Float32s, rounds: int, sides: UInt8s) -> None:
    """From the given `sides`, alternate: rank each side's labels, and move each example to the
    side whose ranking gives it the higher nDCG."""
    count = len(discount)
    sums, worth = np.zeros((2, count), np.float32), np.zeros((2, count), np.float32)
    present, keys = np.zeros(count, np.int64), np.zeros(2 * count + 256, np.int64)
    seen_in = np.zeros(count, np.int64)
    for node in range(len(level.starts)):
        examples, distinct = level.examples[level.bounds[node] : level.bounds[node + 1]], 0
        for example in examples:
            for at in range(gain.bounds[example], gain.bounds[example + 1]):
                label = gain.columns[u64(at)]
                if seen_in[label] <= node:
                    seen_in[label], present[distinct], distinct = node + 1, label, distinct + 1
        for _ in range(rounds):
            for example in examples:
                side = sides[example]
                for at in range(gain.bounds[example], gain.bounds[example + 1]):
                    sums[side, u64(gain.columns[u64(at)])] += gain.values[u64(at)]
            for ranked in range(2):
                _rank(present[:distinct], sums[ranked], discount, keys, worth[ranked])
            moved = False
            for example in examples:
                lead = f32(0)
                for at in range(gain.bounds[example], gain.bounds[example + 1]):
                    column = u64(gain.columns[u64(at)])
                    lead += gain.values[u64(at)] * (worth[1, column] - worth[0, column])
                if lead and sides[example] != (lead > 0):
                    sides[example], moved = lead > 0, True
            if not moved:
                break


@step
def _rank(labels: Array, sums: Array, discount: Array, keys: Array, worth: Array) -> None:
    """Give each label the discount of its rank, and clear its sum. Those with none come last."""
    count, total = 0, f32(1e-9)
    for label in labels:
        keys[count] = entry(sums[label], label)
        count, total = count + (sums[label] > 0), total + sums[label]
        sums[label], worth[label] = 0, discount[len(labels) - 1]
    _sort(keys, count)
    for rank in range(count):
        key = keys[u64(count - 1 - rank)]
        worth[place_of(key)] = discount[u64(rank)] + cost_of(key) * (TIE_WEIGHT / total)


@step
def _sort(keys: Array, count: int) -> None:
    """A stable radix sort of `keys[:count]` by their upper 32 bits. The rest is scratch space."""
    if count <= _SHORT:
        for end in range(1, count):
            moved, at = keys[u64(end)], end
            while at and keys[u64(at - 1)] >> 32 > moved >> 32:
                keys[u64(at)], at = keys[u64(at - 1)], at - 1
            keys[u64(at)] = moved
        return
    old, new, places = keys[:count], keys[count : 2 * count], keys[2 * count : 2 * count + 256]
    for shift in range(32, 64, 8):
        for digit in range(256):
            places[u64(digit)] = 0
        for key in old:
            places[u64(key >> shift & 255)] += 1
        total = 0
        for digit in range(256):
            places[u64(digit)], total = total, total + places[u64(digit)]
        for key in old:
            new[u64(places[u64(key >> shift & 255)])] = key
            places[u64(key >> shift & 255)] += 1
        old, new = new, old
