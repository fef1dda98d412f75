"""The arrays that carry examples and labels from one stage to the next.

A label is its number in the registry. `cost = -ln(raw score)`.
"""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from oplt.compiled.arena import zeros
from oplt.compiled.arrays import Array, Bools, Float32s, Float64s, Int64s, UInt32s
from oplt.compiled.jit import inline

NONE = -1


class Vectors(NamedTuple):
    """Weighted features. Those of input `i` lie from `bounds[i]` to `bounds[i + 1]`."""

    keys: UInt32s
    values: Float32s
    bounds: Int64s

    def part(self, start: int, stop: int) -> "Vectors":
        return Vectors(self.keys, self.values, self.bounds[start : stop + 1])


class Answers(NamedTuple):
    """The labels that apply to each example and those rejected, bounded as in `Vectors`."""

    labels: Int64s
    bounds: Int64s
    rejected: Int64s
    rejected_bounds: Int64s
    partial: Bools
    completeness: Float64s
    """From 0 to 1: how far a label that is not given counts as wrong. 1 unless it is `partial`."""
    weights: Float64s

    @classmethod
    def of(cls, labels: Array, bounds: Array, partial: Array) -> "Answers":
        """Answers of weight 1 that reject nothing."""
        return cls(
            labels, bounds, labels[:0], bounds * 0, partial, 1.0 - partial, np.ones(len(partial))
        )

    def part(self, start: int, stop: int) -> "Answers":
        if stop - start == len(self.partial):
            return self
        bounds, ends = self.bounds[start : stop + 1], self.rejected_bounds[start : stop + 1]
        by_example = (part[start:stop] for part in self[4:])
        return Answers(self.labels, bounds, self.rejected, ends, *by_example)

    def labels_at(self, index: int) -> Array:
        return self.labels[self.bounds[index] : self.bounds[index + 1]]

    def rejected_at(self, index: int) -> Array:
        return self.rejected[self.rejected_bounds[index] : self.rejected_bounds[index + 1]]

    def rejecting(self) -> list[int]:
        """The indexes of the examples that reject a label."""
        if not len(self.rejected):
            return []
        return np.diff(self.rejected_bounds).nonzero()[0].tolist()


class Candidates(NamedTuple):
    """Distinct labels for each input, in no order, bounded as in `Vectors`.

    An entry of infinite cost is padding.
    """

    labels: Int64s
    costs: Float64s
    bounds: Int64s

    @classmethod
    def none(cls, inputs: int) -> "Candidates":
        return cls(np.zeros(0, np.int64), np.zeros(0), np.zeros(inputs + 1, np.int64))

    @classmethod
    def of_rows(cls, labels: Array, costs: Array) -> "Candidates":
        """From two matrices that have a row for each input."""
        rows, length = labels.shape
        return cls(labels.ravel(), costs.ravel(), np.arange(0, rows * length + 1, length))


def new_record(layout: np.dtype[Any], **values: Any) -> Array:
    """Settings and counts as kernels read them. Every field must be given, and no other.

    >>> new_record(np.dtype([("rate", "<f4"), ("floor", "<f4")]), rate=0.5, flor=1)
    Traceback (most recent call last):
    TypeError: missing or unknown fields: floor, flor
    """
    if wrong := values.keys() ^ set(layout.names or ()):
        raise TypeError(f"missing or unknown fields: {', '.join(sorted(wrong))}")
    record = np.zeros(1, layout)
    for name, value in values.items():
        record[name] = value
    return record


def bounds_from(lengths: Iterable[int]) -> Array:
    """Where each of several runs starts, and where the last one stops.

    >>> bounds_from([2, 0, 3]).tolist()
    [0, 2, 2, 5]
    """
    return np.fromiter(accumulate(lengths, initial=0), np.int64)


def bounds_of(lengths: Array) -> Array:
    """As `bounds_from`, for an array."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=bounds[1:])
    return bounds


def ranges(starts: Array, lengths: Array) -> Array:
    """The numbers of several ranges, one after another.

    >>> ranges(np.array([10, 3]), np.array([2, 3])).tolist()
    [10, 11, 3, 4, 5]
    """
    bounds = bounds_of(lengths)
    numbers: Array = np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], lengths)
    return numbers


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


@inline
def occurrences(labels: Array, label: int) -> int:
    count = 0
    for other in labels:
        count += other == label
    return count
