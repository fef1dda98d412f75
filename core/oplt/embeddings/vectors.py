"""The mean embedding of each label and a bounded set of examples, and the search of both.

Vectors are integers, so their products are exact, and equal on every processor.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Int64s, Record
from oplt.compiled.jit import i64, inline, kernel, step, u64
from oplt.compiled.records import NONE, holds
from oplt.memory.runs import RUN_FIELDS

# A mean of unit vectors is stored as multiples of one over this.
_SCALE = 16384
# An example keeps this many of its labels.
SLOTS = 12
# `scale` is one over the length of the stored vector, or 0 where there is none.
LABEL = np.dtype([(name, "<f8") for name in ("scale", "weight", *RUN_FIELDS)])
# A label is stored as its number plus one, negated if it was rejected. 0 is a free slot.
ENTRY = np.dtype([("scale", "<f8"), ("id", "<u8"), ("labels", "<i4", (SLOTS,))])
CONSTANTS = np.dtype(
    [(name, "<i8") for name in ("one_label", "near_labels", "near_examples", "shortlist", "rows")]
    + [(name, "<f8") for name in ("name_examples", "mean_memory", "rejection_odds", "run_surprise")]
    + [(name, "<f8") for name in ("label_sharpness", "example_sharpness", "drift_variance")]
    + [(name, "<f8") for name in ("aged_trust", "trust_examples")]
)


class Arrays(NamedTuple):
    means: Annotated[Array, np.int16, 2]
    labels: Annotated[Array, LABEL]
    vectors: Annotated[Array, np.int8, 2]
    entries: Annotated[Array, ENTRY]


class Nearest(NamedTuple):
    """Rows with their cosines, nearest first, padded with NONE."""

    rows: Array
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


@step
def search(matrix: Array, records: Array, vector: Array, nearest: Nearest) -> tuple[float, int]:
    """Fill in `nearest`. Returns the sum of all the cosines, and their number."""
    rows, cosines, scale, total, count = nearest.rows, nearest.cosines, scale_of(vector), 0.0, 0
    for at in range(len(rows)):
        rows[at], cosines[at] = NONE, -2
    for row in range(len(records)):
        if records[row].scale > 0:
            cosine, at = dot(matrix, row, vector) * records[row].scale * scale, len(rows) - 1
            total, count = total + cosine, count + 1
            if cosine >= cosines[at]:
                while at and cosine >= cosines[at - 1]:
                    rows[at], cosines[at], at = rows[at - 1], cosines[at - 1], at - 1
                rows[at], cosines[at] = row, cosine
    return total, count


@step
def move_mean(tuned: Record, arrays: Arrays, label: int, vector: Array, weight: float) -> None:
    """Count a vector into a label's mean. A negative weight takes it out again."""
    if label >= len(arrays.labels):
        return
    own, mean, scale = arrays.labels[label], arrays.means[label], _SCALE * scale_of(vector)
    own.weight = max(0, min(own.weight + weight, tuned.mean_memory))
    for at in range(len(mean)):
        moved = mean[at] + (vector[at] * scale - mean[at]) * weight / max(own.weight, abs(weight))
        mean[at] = np.rint(max(-_SCALE, min(_SCALE, moved))) if own.weight > 1e-6 else 0
    own.scale = scale_of(mean)


@kernel
def add_names(
    constants: Annotated[Array, CONSTANTS],
    arrays: Arrays,
    numbers: Int64s,
    vectors: Annotated[Array, np.int8, 2],
) -> None:
    tuned = constants[0]
    for at in range(len(numbers)):
        move_mean(tuned, arrays, numbers[at], vectors[at], tuned.name_examples)


@step
def remember(
    tuned: Record, arrays: Arrays, row: int, vector: Array, feedback: Array, partial: bool, id: int
) -> bool:
    """Keep an example in this row, or in that of its id; true if the row was used.

    `feedback` has its labels as they are stored. A partial example amends the last one of its id.
    """
    entries, earlier = arrays.entries, NONE
    for other in range(len(entries) if id else 0):
        earlier = other if entries[other].id == id else earlier
    row = row if earlier == NONE else earlier
    slots, count = entries[row].labels, 0
    for at in range(SLOTS):
        word, slots[at] = slots[at], 0
        if earlier != NONE and word:
            if word > 0:
                move_mean(tuned, arrays, word - 1, arrays.vectors[row], -1.0)
            is_ruled_out = tuned.one_label and word > 0 and len(feedback) and feedback[0] > 0
            if partial and not (is_ruled_out or holds(feedback, word) or holds(feedback, -word)):
                slots[count], count = word, count + 1
                if word > 0:
                    move_mean(tuned, arrays, word - 1, vector, 1.0)
    for word in feedback:
        if count < SLOTS:
            slots[count], count = word, count + 1
        if word > 0:
            move_mean(tuned, arrays, word - 1, vector, 1.0)
    for at in range(len(vector)):
        arrays.vectors[row, at] = vector[at]
    entries[row].scale, entries[row].id = scale_of(vector), id
    return earlier == NONE
