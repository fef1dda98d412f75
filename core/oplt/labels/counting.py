"""Bookkeeping on the labels of a run of examples."""

import numpy as np

from oplt.compiled.arrays import Array, Bools, Int64s
from oplt.compiled.jit import kernel


@kernel
def sort(labels: Int64s, bounds: Int64s) -> int:
    """Sort each example's labels in place and drop repeats. Returns how many are left."""
    kept, start = 0, 0
    for example in range(1, len(bounds)):
        first = kept
        for label in labels[start : bounds[example]]:
            place = kept
            while place > first and labels[place - 1] > label:
                place -= 1
            if place == first or labels[place - 1] != label:
                for moved in range(kept, place, -1):
                    labels[moved] = labels[moved - 1]
                labels[place], kept = label, kept + 1
        start, bounds[example] = bounds[example], kept
    return kept


@kernel
def tally(examples: Int64s, labels: Int64s, bounds: Int64s) -> None:
    for label in labels[bounds[0] : bounds[-1]]:
        examples[label] += 1


@kernel
def choose_samples(age: int, every: int, always: int, partial: Bools) -> Array:
    """Which examples to predict first: the first `always`, one in `every`, and all partial ones.

    The choice steps by the golden ratio: it is even, and in step with no period of a stream.
    """
    chosen = np.zeros(len(partial), np.bool_)
    for index in range(len(partial) if every else 0):
        number = age + index
        turn = number * 0x9E3779B9 & 0xFFFFFFFF
        chosen[index] = partial[index] or number < always or turn * every < 1 << 32
    return chosen
