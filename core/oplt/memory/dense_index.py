"""The embeddings of a bounded number of the store's entries, and an exhaustive search of them.

A row holds only a vector and its entry's serial number. Labels, ids and rejections are the store's,
so an entry that the store has replaced or evicted is gone from here too. Vectors are integers, so
their products are exact, and equal on every processor.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Int64s
from oplt.compiled.jit import i64, inline, step, u64
from oplt.compiled.records import NONE
from oplt.compiled.table import mix
from oplt.memory.entries import StoreArrays, with_serial

# `scale = 1 / |vector|`, or 0 in a row that holds none. `length_share` is that of the entry's text.
ROW = np.dtype([("scale", "<f8"), ("serial", "<i8"), ("length_share", "<f8")])

# In a full index, a new vector tries this many random rows for one whose entry has gone.
_PROBES = 8


class DenseIndex(NamedTuple):
    used: Int64s
    """One number: how many rows are in use."""
    vectors: Annotated[Array, np.int8, 2]
    rows: Annotated[Array, ROW]


class Nearest(NamedTuple):
    """Entries or labels with their cosines, nearest first, padded with NONE and -2."""

    numbers: Array
    cosines: Array


@inline
def dot(matrix: Array, row: int, vector: Array) -> int:
    total = np.int32(0)
    for at in range(len(vector)):
        total = np.int32(total + np.int32(matrix[u64(row), u64(at)]) * np.int32(vector[u64(at)]))
    return i64(total)  # type: ignore[no-any-return]


@inline
def scale_of(vector: Array) -> float:
    square = 0
    for value in vector:
        square += i64(value) * i64(value)
    return 1 / math.sqrt(square) if square else 0.0


@inline
def clear(nearest: Nearest) -> None:
    for at in range(len(nearest.numbers)):
        nearest.numbers[at], nearest.cosines[at] = NONE, -2


@inline
def insert(nearest: Nearest, number: int, cosine: float) -> None:
    """Put a number in its place, before its equals. The farthest drops out."""
    numbers, cosines = nearest
    at = len(numbers) - 1
    while at and cosine >= cosines[at - 1]:
        numbers[at], cosines[at], at = numbers[at - 1], cosines[at - 1], at - 1
    numbers[at], cosines[at] = number, cosine


@step
def find(index: DenseIndex, store: StoreArrays, vector: Array, now: int, nearest: Nearest) -> None:
    """Fill `nearest` with entries, as they were before example `now`."""
    clear(nearest)
    scale = scale_of(vector)
    for row in range(min(index.used[0], len(index.rows))):
        cosine = dot(index.vectors, row, vector) * index.rows[row].scale * scale
        if cosine >= nearest.cosines[-1] and index.rows[row].scale > 0:
            number = with_serial(store, index.rows[row].serial, now)
            if number != NONE:
                insert(nearest, number, cosine)


@step
def row_of(index: DenseIndex, serial: int) -> int:
    for row in range(index.used[0]):
        if index.rows[row].serial == serial:
            return row
    return NONE


@step
def free_row(index: DenseIndex, store: StoreArrays, now: int) -> int:
    """A row for example `now`: the next unused one, or else a random one."""
    row = i64(index.used[0])
    if row < len(index.rows):
        index.used[0] += 1
        return row  # type: ignore[no-any-return]
    for probe in range(_PROBES):
        row = mix(now * _PROBES + probe) * len(index.rows) >> 32
        if with_serial(store, index.rows[row].serial, now) == NONE:
            break
    return row  # type: ignore[no-any-return]


@inline
def put(index: DenseIndex, row: int, vector: Array, serial: int) -> None:
    for at in range(len(vector)):
        index.vectors[row, at] = vector[at]
    index.rows[row].scale, index.rows[row].serial = scale_of(vector), serial
