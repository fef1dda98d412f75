"""Sparse rows, which hold a forest's inputs, label sets and label vectors."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oplt.compiled.arena import zeros
from oplt.compiled.arrays import Array, Float32s, Int32s, Int64s
from oplt.compiled.jit import i64, inline, u64
from oplt.compiled.records import bounds_of, ranges
from oplt.storage.checks import within


class Rows(NamedTuple):
    """The entries of row `i` lie from `bounds[i]` to `bounds[i + 1]`."""

    columns: Int32s
    values: Float32s
    bounds: Int64s

    @classmethod
    def of(cls, columns: Array, values: Array, bounds: Array) -> "Rows":
        """With the types that kernels are compiled for."""
        kinds = zip((columns, values, bounds), (np.int32, np.float32, np.int64), strict=True)
        return cls(*(np.ascontiguousarray(part, kind) for part, kind in kinds))

    @classmethod
    def ones(cls, columns: Array, bounds: Array) -> "Rows":
        return cls.of(columns, np.ones(len(columns), np.float32), bounds)

    @classmethod
    def empty(cls, rows: int, entries: int = 0) -> "Rows":
        """Zeros, to be filled, or for a model file to be mapped over."""
        return cls(zeros(entries, np.int32), zeros(entries, np.float32), zeros(rows + 1, np.int64))

    @classmethod
    def from_matrix(cls, matrix: Any) -> "Rows":
        matrix.sum_duplicates()
        return cls.of(matrix.indices, matrix.data, matrix.indptr)

    @classmethod
    def stacked(cls, parts: Sequence["Rows"]) -> "Rows":
        columns, values, lengths = zip(*((*part[:2], part.lengths) for part in parts), strict=True)
        bounds = bounds_of(np.concatenate(lengths))
        return cls.of(np.concatenate(columns), np.concatenate(values), bounds)

    @classmethod
    def beside(cls, parts: Sequence["Rows"], offsets: Sequence[int]) -> "Rows":
        """The same rows of several parts, with each part's columns moved by its offset."""
        shifted = zip(parts, offsets, strict=True)
        whole = cls.stacked([part._replace(columns=part.columns + by) for part, by in shifted])
        joined = whole.take(np.arange(len(whole.bounds) - 1).reshape(len(parts), -1).T.ravel())
        return cls.of(joined.columns, joined.values, joined.bounds[:: len(parts)])

    def is_sound(self, width: int) -> bool:
        """Whether kernels can trust rows that came from a file."""
        bounded = self.bounds[0] == 0 and self.bounds[-1] == len(self.values)
        ordered = within(self.bounds, 0, len(self.values)) and within(self.lengths, 0, np.inf)
        sound = within(self.columns, 0, width - 1) and within(self.values, -1e15, 1e15)
        return bool(bounded and ordered and sound)

    @property
    def lengths(self) -> Array:
        return self.bounds[1:] - self.bounds[:-1]

    def row_of_entries(self) -> Array:
        return np.repeat(np.arange(len(self.bounds) - 1, dtype=np.int32), self.lengths)

    def matrix(self, width: int) -> Any:
        from scipy import sparse  # Ranking does without it, and it is slow to import.

        bounds = self.bounds.astype(np.int32) if len(self.values) < 2**31 else self.bounds
        return sparse.csr_array((self.values, self.columns, bounds), (len(bounds) - 1, width))

    def take(self, rows: Array, most: int = 2**62) -> "Rows":
        """These rows, each with its first `most` entries."""
        starts = self.bounds[rows]
        lengths = np.minimum(self.bounds[rows + 1] - starts, most)
        places = ranges(starts, lengths)
        return Rows(self.columns[places], self.values[places], bounds_of(lengths))

    def where(self, kept: Array) -> "Rows":
        """Only the entries for which `kept` holds."""
        (places,) = kept.nonzero()
        return Rows(self.columns[places], self.values[places], places.searchsorted(self.bounds))

    def unit(self) -> "Rows":
        """Each row that is not zero, scaled to norm 1."""
        rows = self.row_of_entries()
        lengths = np.sqrt(np.bincount(rows, np.square(self.values)))
        scales = (1 / np.where(lengths > 0, lengths, 1)).astype(np.float32)
        return self._replace(values=self.values * scales[rows])

    def heaviest_first(self, most: int) -> "Rows":
        """The `most` entries of each row that are largest in magnitude, in that order."""
        # The bits of a positive float sort as its value does.
        sizes, rows = np.abs(self.values).view(np.int32), self.row_of_entries()
        order = np.argsort((rows.astype(np.int64) << 32) - sizes, kind="stable")
        ordered = Rows(self.columns[order], self.values[order], self.bounds)
        return ordered.where(np.arange(len(rows)) - self.bounds[rows] < most)


@inline
def first_at_least(keys: Array, start: int, stop: int, key: int) -> int:
    """Binary search in a sorted part of `keys`, with no branch to mispredict."""
    count = stop - start
    while count > 1:
        half = count >> 1
        start += half * (keys[u64(start + half - 1)] < key)
        count -= half
    return start + i64(count == 1 and keys[u64(start)] < key)  # type: ignore[no-any-return]


@inline
def hashed(column: int, salt: int, dimensions: int) -> tuple[int, int]:
    """CraftML's projection: a column's dimension, and its sign. No dimensions: no projection."""
    if not dimensions:
        return column, 1
    mixed = (u64(column) + (u64(salt) << u64(32))) * u64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> u64(32))) * u64(0xBF58476D1CE4E5B9)
    return i64(((mixed >> u64(32)) * u64(dimensions)) >> u64(32)), (i64(mixed >> u64(30)) & 2) - 1
