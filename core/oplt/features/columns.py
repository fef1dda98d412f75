"""Which columns of numbers hold measurements, and the centre and spread of each.

A column is a measurement if it is dense, and has had a value other than 0 and 1. Its centre is the
median of its first `SAMPLE` values, and its spread is their median absolute deviation. Neither
changes afterwards. Running statistics would give a value other features at other times, and in a
stream that is sorted by label, the model would learn the time in place of the value.
"""

from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled import table
from oplt.compiled.arrays import Array, Record, UInt32s
from oplt.compiled.jit import inline, step
from oplt.compiled.records import NONE
from oplt.compiled.table import BUCKET_BYTES, BUCKET_CELLS, SLOTS, buckets_for, new_buckets

SAMPLE = 32
COLUMN = np.dtype(
    [
        ("centre", "<f8"),
        # 0 while all values are equal.
        ("spread", "<f8"),
        # The share of rows in which it was not 0.
        ("density", "<f8"),
        ("size", "<i8"),
        # Its first `size` values, in ascending order.
        ("sample", "<f8", (SAMPLE,)),
    ]
)
COLUMN_BYTES = COLUMN.itemsize + BUCKET_BYTES // 4
# A column is dense if it is in `min(_DENSE, columns / _VOCABULARY)` of the rows. So an optional
# column of a table is, and a word of a document-term matrix is not.
_DENSE, _VOCABULARY = 0.75, 1000
# The standard deviation of a normal distribution, in median absolute deviations.
_NORMAL = 1.4826


class Columns(NamedTuple):
    places: UInt32s
    """A hash table from a column's key to its place among the records, plus one."""
    records: Annotated[Array, COLUMN]

    @classmethod
    def empty(cls, capacity: int) -> "Columns":
        return cls(new_buckets(buckets_for(capacity)), np.zeros(capacity, COLUMN))

    def copy_with(self, capacity: int) -> "Columns":
        """With less capacity, it keeps the oldest columns."""
        copy, index = Columns.empty(capacity), self.places.copy()
        copy.records[: len(self.records)] = self.records[:capacity]
        places = index.reshape(-1, 2, SLOTS)[:, 1]
        places[places > capacity] = 0
        table.rebuild(index, copy.places, 1)
        return copy

    def is_sound(self, used: int) -> bool:
        places, records = self.places.reshape(-1, 2, SLOTS)[:, 1], self.records
        return bool(
            table.count_keys(self.places) == used <= len(records)
            and places.max() <= used
            and ((records["size"] >= 0) & (records["size"] <= SAMPLE)).all()
            and all(np.isfinite(records[name]).all() for name in ("centre", "spread", "sample"))
            and ((records["density"] >= 0) & (records["density"] <= 1)).all()
        )


@inline
def place_of(columns: Columns, key: int) -> int:
    return table.look_up(columns.places, 0, len(columns.places) // BUCKET_CELLS, key) - 1


@inline
def is_dense(state: Record, density: float) -> bool:
    return density >= min(_DENSE, state.columns / _VOCABULARY)


@inline
def is_settled(columns: Columns, place: int) -> bool:
    return place != NONE and columns.records[place].size == SAMPLE


@step
def observe(state: Record, columns: Columns, key: int, value: float, density: float) -> None:
    """Add a value to the sample of a dense column. A full one takes only a first other value."""
    place = place_of(columns, key)
    if place == NONE:
        if state.measurements == len(columns.records):
            return
        place, state.measurements = state.measurements, state.measurements + 1
        table.put(columns.places, 0, len(columns.places) // BUCKET_CELLS, key, place + 1)
    column = columns.records[place]
    if column.size == SAMPLE and (column.spread or value == column.centre):
        return
    at = min(column.size, SAMPLE - 1)
    column.size, column.density = at + 1, density
    while at and column.sample[at - 1] > value:
        column.sample[at], at = column.sample[at - 1], at - 1
    column.sample[at] = value
    column.centre = column.sample[column.size // 2]
    column.spread = _NORMAL * _median_deviation(column)


@inline
def _median_deviation(column: Record) -> float:
    """Of the values that differ from the centre, as most of a column's values may be equal."""
    below, above, deviation = column.size // 2, column.size // 2, 0.0
    while below >= 0 and column.sample[below] == column.centre:
        below -= 1
    while above < column.size and column.sample[above] == column.centre:
        above += 1
    for _ in range((below + 1 + column.size - above + 1) // 2):
        down = column.centre - column.sample[below] if below >= 0 else np.inf
        up = column.sample[above] - column.centre if above < column.size else np.inf
        deviation, below, above = min(down, up), below - (down < up), above + (down >= up)
    return deviation
