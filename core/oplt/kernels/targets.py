"""Bookkeeping on the leaves of a run of examples."""

import numpy as np

from oplt.kernels.jit import Array, inline, kernel
from oplt.kernels.layout import NONE

# A young model is sampled at every example, so that it is soon calibrated.
_ALWAYS_SAMPLED = 256


@kernel
def sort(leaves: Array, bounds: Array) -> tuple[Array, Array]:
    """Sort each example's leaves in place and drop repeats, as a set has no order of its own."""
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
    return leaves[:kept], bounds


@kernel
def tally(examples: Array, leaves: Array, bounds: Array) -> None:
    for leaf in leaves[bounds[0] : bounds[-1]]:
        examples[leaf] += 1


def is_sampled(number: int, every: int) -> bool:
    """The choice steps by the golden ratio: it is even, and in step with no period of a stream."""
    turn = number * 0x9E3779B9 & 0xFFFFFFFF
    return every > 0 and (number < _ALWAYS_SAMPLED or turn * every < 1 << 32)


_is_sampled = inline(is_sampled)


@kernel
def choose_samples(seen: int, every: int, partial: Array) -> tuple[Array, int]:
    """For each example its row among those to predict first, or NONE; and their number."""
    sample, count = np.full(len(partial), NONE, np.int64), 0
    for index in range(len(partial)):
        if not partial[index] and _is_sampled(seen + index, every):
            sample[index], count = count, count + 1
    return sample, count
