"""The arrays that carry examples and labels from one stage to the next.

A cost is minus the log of a raw score.
"""

from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from oplt.compiled.arena import zeros
from oplt.compiled.arrays import (
    Array,
    Bools,
    Float32s,
    Float64Matrix,
    Float64s,
    Int64Matrix,
    Int64s,
    UInt32s,
)
from oplt.compiled.jit import inline

NONE = -1


class Vectors(NamedTuple):
    """Weighted features. Those of input `i` lie from `bounds[i]` to `bounds[i + 1]`."""

    keys: UInt32s
    values: Float32s
    bounds: Int64s

    def part(self, start: int, stop: int) -> "Vectors":
        return Vectors(self.keys, self.values, self.bounds[start : stop + 1])


class Targets(NamedTuple):
    """The leaves that each example is positive for, bounded as in `Vectors`."""

    leaves: Int64s
    bounds: Int64s
    partial: Bools
    sample: Int64s
    """The example's row in `Shortlists`, or NONE if it is not predicted first."""

    def first(self, count: int) -> "Targets":
        bounds, partial, sample = (
            self.bounds[: count + 1],
            self.partial[:count],
            self.sample[:count],
        )
        return Targets(self.leaves, bounds, partial, sample)


class Candidates(NamedTuple):
    """Distinct labels for each input, in no order, bounded as in `Vectors`."""

    labels: Int64s
    costs: Float64s
    bounds: Int64s


class Shortlists(NamedTuple):
    """The best labels for sampled examples, best first, padded with NONE."""

    labels: Int64Matrix
    costs: Float64Matrix
    done: Bools


def new_shortlists(count: int, length: int) -> Shortlists:
    shape = (count, length)
    return Shortlists(np.empty(shape, np.int64), np.empty(shape), np.zeros(count, np.bool_))


def new_record(layout: np.dtype[Any], values: Mapping[str, Any]) -> Array:
    """Constants and counts as kernels read them. A field that `values` lacks is 0."""
    record = np.zeros(1, layout)
    for name in values.keys() & set(layout.names or ()):
        record[name] = values[name]
    return record


def bounds_from(lengths: Iterable[int]) -> Array:
    """Where each of several runs starts, and where the last one stops.

    >>> bounds_from([2, 0, 3]).tolist()
    [0, 2, 2, 5]
    """
    return np.fromiter(accumulate(lengths, initial=0), np.int64)


def lengthened(array: Array, length: int, most: int = 2**62) -> Array:
    """The array if it is this long, or else a longer copy that ends in zeros, up to `most`."""
    if length <= len(array) or most <= len(array):
        return array
    longer = zeros((min(most, length + length // 4 + 16), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


@inline
def holds(labels: Array, label: int) -> bool:
    """`label in labels`, without a branch."""
    found = False
    for other in labels:
        found |= other == label
    return found
