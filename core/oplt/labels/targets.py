"""Bookkeeping on the leaves of a run of examples."""

import numpy as np

from oplt.compiled.arrays import Array, Bools, Int64s
from oplt.compiled.jit import kernel
from oplt.compiled.records import NONE


@kernel
def sort(leaves: Int64s, bounds: Int64s) -> int:
    """Sort each example's leaves in place and drop repeats. Returns how many are left."""
    kept, start = 0, 0
    for example in range(1, len(bounds)):
        first = kept
        for leaf in leaves[start : bounds[example]]:
            place = kept
            while place > first and leaves[place - 1] > leaf:
                place -= 1
            if place == first or leaves[place - 1] != leaf:
                for moved in range(kept, place, -1):
                    leaves[moved] = leaves[moved - 1]
                leaves[place], kept = leaf, kept + 1
        start, bounds[example] = bounds[example], kept
    return kept


@kernel
def tally(examples: Int64s, leaves: Int64s, bounds: Int64s) -> None:
    for leaf in leaves[bounds[0] : bounds[-1]]:
        examples[leaf] += 1


@kernel
def choose_samples(seen: int, every: int, always: int, partial: Bools) -> tuple[Array, int]:
    """For each example its row among those to predict first, or NONE; and their number.

    The choice steps by the golden ratio: it is even, and in step with no period of a stream.
    """
    sample, count = np.full(len(partial), NONE, np.int64), 0
    for index in range(len(partial) if every else 0):
        number = seen + index
        turn = number * 0x9E3779B9 & 0xFFFFFFFF
        if not partial[index] and (number < always or turn * every < 1 << 32):
            sample[index], count = count, count + 1
    return sample, count
