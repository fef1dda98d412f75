"""The arrays that carry examples and labels from one stage to the next.

A cost is minus the log of a raw score.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from oplt.compiled.arena import zeros
from oplt.compiled.jit import Array

NONE = -1


class Vectors(NamedTuple):
    """Weighted features. Those of input `i` lie from `bounds[i]` to `bounds[i + 1]`."""

    keys: Array
    values: Array
    bounds: Array

    def part(self, start: int, stop: int) -> "Vectors":
        return Vectors(self.keys, self.values, self.bounds[start : stop + 1])


class Targets(NamedTuple):
    """The leaves that each example is positive for, bounded as in `Vectors`."""

    leaves: Array
    bounds: Array
    partial: Array
    sample: Array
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

    labels: Array
    costs: Array
    bounds: Array


class Shortlists(NamedTuple):
    """The best labels for sampled examples, best first, padded with NONE."""

    labels: Array
    costs: Array
    done: Array


def new_shortlists(count: int, length: int) -> Shortlists:
    shape = (count, length)
    return Shortlists(np.empty(shape, np.int64), np.empty(shape), np.zeros(count, np.bool_))


def new_record(layout: np.dtype[Any], values: Mapping[str, Any]) -> Array:
    """Constants and counts as kernels read them. A field that `values` lacks is 0."""
    record = np.zeros(1, layout)
    for name in values.keys() & set(layout.names or ()):
        record[name] = values[name]
    return record


def lengthened(array: Array, length: int) -> Array:
    """The array if it is this long, or else a longer copy that ends in zeros."""
    if length <= len(array):
        return array
    longer = zeros((length + length // 4 + 16, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
